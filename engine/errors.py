"""The error that users see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad settings or data. The message is one sentence that names the cause."""


class RegimeError(InputError):
    """The months cannot be divided as asked, though a tree without regimes may still grow."""


class LookAheadError(InputError):
    """The data seem to know the return. `names` are what to exclude, or to allow."""

    def __init__(self, message: str, names: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.names = list(names)


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    names = list(known)
    by_lower = {candidate.lower(): candidate for candidate in names}
    if close := get_close_matches(str(name).lower(), by_lower, n=1):
        hint = f"; did you mean {by_lower[close[0]]!r}?"
    elif names:
        hint = f"; the choices are {', '.join(names[:8])}{', …' if len(names) > 8 else '.'}"
    else:
        hint = "."
    return InputError(f"There is no {kind} named {name!r}{hint}")
