"""From files to a stored data set: the one path behind the Data page and `mosaics import`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import mosaics.engine as engine
from mosaics.dashboard import catalog
from mosaics.dashboard.characteristics import papers_choice
from mosaics.engine import InputError, Panel
from mosaics.engine.data import store
from mosaics.engine.data.reading.layouts import Proposal, propose
from mosaics.engine.data.reading.recipe import Recipe
from mosaics.engine.data.reading.roles import Role, propose_roles
from mosaics.engine.data.reading.tables import Table, open_tables

Files = Mapping[str, Sequence[Path]]  # by role
Mode = Literal["new", "replace", "append", "join"]
FETCHED = "french"  # the name of the public data set
SERIES = ("macro", "factors", "recessions")


def roles_of(paths: Sequence[Path], keys: Sequence[str] = ()) -> list[Role]:
    return propose_roles([open_tables(path, keys)[0] for path in paths])


def by_role(paths: Sequence[Path], roles: Sequence[str]) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for path, role in zip(paths, roles, strict=True):
        files.setdefault(role, []).append(path)
    return files


def preview(files: Files, given: Recipe, mode: Mode = "new") -> tuple[Table, Proposal]:
    """The first of the main files, and how it would be read."""
    table = open_tables(files["source"][0], given.key_columns)[0]
    return table, propose(table, given, joined="returns_from" in files or mode == "join")


def of_the_paper(files: Files, given: Recipe) -> tuple[list[str], str]:
    """The Mosaics paper's characteristics in the main file, and a sentence on those it lacks."""
    _, proposal = preview(files, given.without(["characteristics"]))
    cap = [proposal.recipe.cap] if proposal.recipe.cap else []
    chosen, lacking = papers_choice([*cap, *(proposal.recipe.characteristics or ())])
    absent = f"; it lacks {', '.join(lacking)}" if lacking else ""
    return chosen, f"The file has {len(chosen)} of the paper's 51 characteristics{absent}."


def check_name(name: str, replace: bool) -> None:
    if name in catalog.BUILT_IN:
        raise InputError(f"{name!r} is a built-in data set; pick another name.")
    store.check_free(name, replace)


def import_files(files: Files, name: str, mode: Mode, options: dict[str, Any]) -> Panel:
    """Series given without a panel are attached to the stored data set of that name."""
    if "source" not in files:
        if not set(files) <= set(SERIES) or name not in store.names():
            raise InputError(
                "None of these files is a panel or prices. Macro series, factors and recessions "
                "alone can only be attached to a stored data set."
            )
        own: dict[str, Any] = {
            key: options[key] for key in ("factor_unit", "allow") if key in options
        }
        own.update(files)
        panel = engine.attach(engine.load(name), **own)
        engine.save(panel, name, replace=True)
        return panel
    check_name(name, mode != "new")
    if mode == "append":
        if others := set(options) - {"factor_unit"}:
            raise InputError(
                f"New months are read as the data set was, so leave {min(others)} out."
            )
        given: dict[str, Any] = {**options, **files}
        panel = engine.append(engine.load(name), **given)
    elif mode == "join":
        if set(files) != {"source"}:
            raise InputError("Only a file of columns can be joined; attach any others apart.")
        panel = engine.join(engine.load(name), files["source"], **options)
    else:
        panel = engine.read_panel(**files, **options)
    engine.save(panel, name, replace=mode != "new")
    return panel


def fetch(name: str, replace: bool, folder: Path | None = None, refresh: bool = False) -> Panel:
    check_name(name, replace)
    panel = engine.fetch(folder, refresh)
    engine.save(panel, name, replace)
    return panel
