"""Frozen, validated options, whose errors are one sentence."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from mosaics.engine.errors import InputError, unknown


def listed(value: Any) -> Any:
    """Lets one value stand for a list of one."""
    return [value] if isinstance(value, str | float) else value


class Checked(BaseModel):
    """A bad value raises `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise _explain(error, type(self).model_fields) from None

    def changed(self, **values: Any) -> Self:
        return type(self)(**dict(self) | values)

    def without(self, names: Iterable[str]) -> Self:
        """With these fields back at their defaults."""
        return self.changed(**{name: type(self).model_fields[name].default for name in names})


def _explain(error: ValidationError, fields: Iterable[str]) -> InputError:
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not problem["loc"]:
        return InputError(message)
    name = problem["loc"][0]
    if problem["type"] == "extra_forbidden":
        return unknown("setting", name, fields)
    return InputError(f"{name} {message}, not {problem['input']!r}.")
