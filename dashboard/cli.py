"""The `mosaics` command."""

import inspect
import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

import mosaics.engine as engine
from mosaics.dashboard import batch, catalog, export, importing
from mosaics.dashboard.config import Config
from mosaics.dashboard.evidence import Trading
from mosaics.dashboard.run import Run
from mosaics.engine import InputError, Settings
from mosaics.engine.checked import Checked
from mosaics.engine.data import store
from mosaics.engine.data.reading.recipe import Recipe
from mosaics.engine.evaluate.performance import DEFAULT_COST
from mosaics.engine.tree.saved import read_tree

cli = typer.Typer(
    help="Which stocks are predictable, and when.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_LISTS = {
    "predictors",
    "split_on",
    "cuts",
    "periods",
    "characteristics",
    "exclude",
    "allow",
    "rivals",
}
_MANY = " Repeat the option, or separate values with commas."


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console that lacks ≤ must not end the command
    try:
        cli()
    except InputError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename or 'The command failed'}: {error.strerror or error}.")


@contextmanager
def _progress() -> Iterator[None]:
    """A bar on a terminal; in a log, a line for each stage, or each tenth of one that counts."""
    console, seen = Console(stderr=True), set()
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1.001)

        def watch(stage: str, fraction: float) -> None:
            bar.update(task, description=stage, completed=fraction)
            kind = re.sub(r"\d+", "", stage), int(10 * fraction) * bool(re.search(r"\d", stage))
            if not console.is_terminal and kind not in seen:
                seen.add(kind)
                console.print(stage)

        with engine.watched_by(watch):
            yield


def _split(values: list[str] | None) -> list[str] | None:
    return values and [
        part.strip() for value in values for part in value.split(",") if part.strip()
    ]


def _with_fields(model: type[Checked]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command one option for each of the model's fields, which checks their values."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = list(inspect.signature(command).parameters.values())[:-1]
        for name, field in model.model_fields.items():
            many = name in _LISTS or name in ("where", "steer")
            kind: Any = list[str] if many else bool if field.annotation is bool else str
            default = ",".join(map(str, field.default or ())) if many else field.default
            text = f"{field.description}{f' Default: {default}.' if default else ''}"
            spellings = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
            option = typer.Option(*spellings, help=text + _MANY * (name in _LISTS), metavar="VALUE")
            annotation = Annotated[kind | None, option]
            keyword = inspect.Parameter.KEYWORD_ONLY
            own.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))
            command.__annotations__[name] = annotation
        command.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
        return command

    return decorate


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {k: _split(v) if k in _LISTS else v for k, v in options.items() if v is not None}


def _flag(name: str, text: str) -> Any:
    return typer.Option(f"--{name}", help=text)


@cli.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8050,
    host: Annotated[
        str, typer.Option(help="Any other needs a password or public mode.")
    ] = "127.0.0.1",
) -> None:
    """Serve the dashboard."""
    from mosaics.dashboard import server  # Dash is slow to import, and few commands need it

    server.serve(server.create_server(), port, host)


@cli.command()
def warm() -> None:
    """Compile every kernel and compute the presets, so that no visitor waits for them."""
    from mosaics.dashboard.warm import warm

    warm(Config.from_environment())


@cli.command()
def worker(concurrency: Annotated[int, typer.Option(min=1, help="Tasks at once.")] = 4) -> None:
    """Run the dashboard's jobs, from the Redis server that MOSAICS_BROKER names."""
    from mosaics.dashboard.workers import serve_tasks

    if not (broker := Config.from_environment().broker):
        raise InputError("A worker needs MOSAICS_BROKER, such as redis://localhost:6379/0.")
    serve_tasks(broker, concurrency)


@cli.command()
def publish(
    name: str, undo: Annotated[bool, _flag("undo", "Make it private again.")] = False
) -> None:
    """Mark a stored data set as one that public mode may show."""
    store.publish(name, not undo)


_Paths = list[Path] | None


@cli.command("import")
@_with_fields(Recipe)
def import_(
    files: Annotated[
        _Paths, typer.Argument(help="Files or folders. Each one's part is told from its columns.")
    ] = None,
    *,
    name: Annotated[str, typer.Option(help="What to call the data set.")],
    returns_from: Annotated[
        _Paths, typer.Option("--returns-from", "--returns_from", help="A file of returns to join.")
    ] = None,
    delistings: Annotated[_Paths, typer.Option(help="A file of delisting returns.")] = None,
    macro: Annotated[_Paths, typer.Option(help="A file of macro levels. Repeat for more.")] = None,
    factors: Annotated[_Paths, typer.Option(help="A file of factors. Repeat for more.")] = None,
    recessions: Annotated[_Paths, typer.Option(help="A monthly series of 0 and 1.")] = None,
    paper: Annotated[bool, _flag("paper", "Take the Mosaics paper's characteristics.")] = False,
    replace: Annotated[bool, _flag("replace", "Overwrite a data set.")] = False,
    append: Annotated[
        bool, _flag("append", "Add the files' later months to the data set.")
    ] = False,
    join: Annotated[bool, _flag("join", "Add the file's columns to the data set.")] = False,
    **options: Any,
) -> None:
    """Store files as a data set, or add to one. Series given alone are attached to a stored one."""
    modes: dict[importing.Mode, bool] = {"replace": replace, "append": append, "join": join}
    if sum(modes.values()) > 1:
        raise InputError("Give only one of --replace, --append and --join.")
    mode: importing.Mode = next((mode for mode, chosen in modes.items() if chosen), "new")
    given, paths = _given(options), files or []
    recipe = Recipe(**given)
    roles = (
        ["source"]
        if len(paths) == 1 and (recipe.key_columns or join)
        else importing.roles_of(paths, recipe.key_columns)
    )
    found = importing.by_role(paths, roles)
    stated = {"returns_from": returns_from, "delistings": delistings, "macro": macro}
    for role, own in (stated | {"factors": factors, "recessions": recessions}).items():
        if own:
            found[role] = [*found.get(role, ()), *own]
    if paper and "source" in found:
        given["characteristics"], lacking = importing.of_the_paper(found, recipe)
        typer.echo(lacking)
    with _progress():
        panel = importing.import_files(found, name, mode, given)
    _stored(name, panel)


@cli.command()
def fetch(
    name: Annotated[str, typer.Option(help="What to call the data set.")] = importing.FETCHED,
    folder: Annotated[Path | None, typer.Option(help="Take the files from here instead.")] = None,
    refresh: Annotated[bool, _flag("refresh", "Download even what is cached.")] = False,
    replace: Annotated[bool, _flag("replace", "Overwrite a data set.")] = False,
) -> None:
    """Download Kenneth French's portfolios, with macro series and factors, as a data set."""
    with _progress():
        panel = importing.fetch(name, replace, folder, refresh)
    _stored(name, panel)


def _stored(name: str, panel: engine.Panel) -> None:
    typer.echo(f"Stored {name}: {panel}.\nCharacteristics: {', '.join(panel.characteristics)}.")
    typer.echo(repr(panel.report))


@cli.command("list")
def list_() -> None:
    """List the stored data sets."""
    for name in store.names():
        try:
            typer.echo(f"{name}: {engine.load(name)}")
        except InputError as error:
            typer.echo(f"{name}: {error}")


@cli.command()
def rename(name: str, new_name: str) -> None:
    """Rename a stored data set."""
    importing.check_name(new_name, False)
    store.rename(name, new_name)


@cli.command()
def delete(name: str, yes: Annotated[bool, _flag("yes", "Do not ask.")] = False) -> None:
    """Delete a stored data set."""
    if yes or typer.confirm(f"Delete {store.path_of(name)}?", abort=True):
        store.delete(name)


@cli.command()
@_with_fields(Settings)
def run(
    name: Annotated[
        str | None, typer.Argument(help=f"A stored data set, or {', '.join(catalog.BUILT_IN)}.")
    ] = None,
    *,
    out: Annotated[Path, typer.Option(help="The folder for the tables.")],
    settings: Annotated[
        Path | None, typer.Option(help="A TOML file of settings, which options override.")
    ] = None,
    tree: Annotated[
        str | None,
        typer.Option(help="A saved tree to apply, or 'paper' for the top of the paper's."),
    ] = None,
    stock: Annotated[str | None, typer.Option(help="An asset to look up.")] = None,
    double_sort: Annotated[
        list[str] | None, typer.Option(help=f"Two characteristics, for a baseline.{_MANY}")
    ] = None,
    draws: Annotated[int, typer.Option(min=0, help="Draws for the chance level.")] = 0,
    skill: Annotated[bool, _flag("skill", "Add rank ICs, their decay, and tradability.")] = False,
    backtest: Annotated[bool, _flag("backtest", "Add the backtest and its portfolios.")] = False,
    stability: Annotated[bool, _flag("stability", "Add the stability check.")] = False,
    study: Annotated[bool, _flag("study", "Add the BART study.")] = False,
    cost: Annotated[
        float, typer.Option(min=0, max=10_000, help="Basis points of the value traded.")
    ] = DEFAULT_COST,
    flat: Annotated[bool, _flag("flat", "Charge the cost for each leg and month.")] = False,
    also: Annotated[
        list[str] | None,
        typer.Option(help=f"Write more than CSV: {', '.join(batch.FORMATS)}.{_MANY}"),
    ] = None,
    **options: Any,
) -> None:
    """Grow a tree and write its tables."""
    named, fingerprint, saved = export.read_toml(settings) if settings else (None, None, {})
    if not (name := name or named):
        raise InputError("Name a data set, here or as dataset in the settings file.")
    panel = catalog.open_panel(name)
    if name == named and fingerprint not in (None, panel.fingerprint):
        typer.echo(f"The data set {name} has changed since these settings were saved.", err=True)
    if tree:
        shape = read_tree(engine.PAPER_TREE if tree == "paper" else tree, panel)
        saved = saved | shape.model_dump(exclude_defaults=True)
    suited = {"min_leaf": panel.about["min_leaf"]} if panel.about.get("min_leaf") else {}
    wanted = batch.Wanted(
        draws,
        skill,
        backtest,
        stability,
        study,
        stock,
        _split(double_sort) or [],
        _split(also) or [],
    )
    trading = Trading(cost=cost, charge="flat" if flat else "traded")
    with _progress():
        said = batch.write(
            Run(name, Settings(**suited | saved | _given(options))), wanted, trading, out
        )
    typer.echo("\n".join(said))
