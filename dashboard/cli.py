"""The `mosaics` command."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

import mosaics.engine as engine
from mosaics.dashboard import catalog, words
from mosaics.dashboard.evidence import Evidence, Trading
from mosaics.dashboard.export import to_csv
from mosaics.dashboard.result import Result
from mosaics.dashboard.slow import stability_tables
from mosaics.dashboard.verdicts import evidence_sentence, portfolios_sentence
from mosaics.engine import InputError, Settings
from mosaics.engine.data import store
from mosaics.engine.evaluate.chance import layers_of
from mosaics.engine.evaluate.models import compare_models
from mosaics.engine.evaluate.performance import DEFAULT_COST

cli = typer.Typer(
    help="Which stocks are predictable, and when.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_LISTS = {"predictors", "split_on", "cuts", "periods", "where"}
_MANY = " Repeat the option, or separate values with commas."


def main() -> None:
    try:
        cli()
    except InputError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename or 'The command failed'}: {error.strerror or error}.")


@contextmanager
def _progress() -> Iterator[None]:
    """A bar on a terminal; in a log, a line for each stage."""
    console, seen = Console(stderr=True), set()
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1.001)

        def watch(stage: str, fraction: float) -> None:
            bar.update(task, description=stage, completed=fraction)
            if not console.is_terminal and stage not in seen:
                seen.add(stage)
                console.print(stage)

        with engine.watched_by(watch):
            yield


def _split(values: list[str] | None) -> list[str] | None:
    return values and [
        part.strip() for value in values for part in value.split(",") if part.strip()
    ]


def _with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command one option for each field of Settings, which checks their values."""
    own = list(inspect.signature(command).parameters.values())[:-1]
    for name, field in Settings.model_fields.items():
        kind: Any = list[str] if name in _LISTS else bool if field.annotation is bool else str
        default = ",".join(map(str, field.default or ())) if name in _LISTS else field.default
        text = f"{field.description}{f' Default: {default}.' if default else ''}"
        spellings = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
        option = typer.Option(
            *spellings, help=text + _MANY * (name in _LISTS - {"where"}), metavar="VALUE"
        )
        annotation = Annotated[kind | None, option]
        keyword = inspect.Parameter.KEYWORD_ONLY
        own.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))
        command.__annotations__[name] = annotation
    command.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    return command


@cli.command()
def serve(port: Annotated[int, typer.Option(min=0, max=65535)] = 8050) -> None:
    """Serve the dashboard to this machine."""
    from mosaics.dashboard import server  # Dash is slow to import, and only this command needs it

    server.serve(server.create_app(), port)


@cli.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="CSV or Parquet, one row per asset and month.")],
    name: Annotated[str, typer.Option(help="What to call the data set.")],
    timing: Annotated[
        str | None,
        typer.Option(
            help="Required. aligned: the date is the return's, and the other columns are lagged. "
            "same-month: it is that of all columns. lead: the return is the next month's."
        ),
    ] = None,
    asset: Annotated[str, typer.Option(help="The column that names the asset.")] = "asset",
    month: Annotated[str, typer.Option(help="The column of dates.")] = "month",
    ret: Annotated[str, typer.Option(help="The column of simple monthly returns.")] = "ret",
    cap: Annotated[str | None, typer.Option(help="The column of market caps.")] = None,
    unit: Annotated[str, typer.Option(help="Of returns: decimal or percent.")] = "decimal",
    returns: Annotated[
        str | None,
        typer.Option(help="excess, or raw to subtract the Goyal-Welch file's risk-free rate."),
    ] = None,
    characteristics: Annotated[
        list[str] | None, typer.Option(help="Default: every other numeric column." + _MANY)
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="Columns that are not characteristics." + _MANY)
    ] = None,
    macro: Annotated[
        list[Path] | None, typer.Option(help="A file of monthly macro levels. Repeat for more.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a data set.")] = False,
) -> None:
    """Store a file as a data set, for the dashboard and `run`."""
    if name in catalog.BUILT_IN:
        raise InputError(f"{name!r} is a built-in data set; pick another name.")
    store.check_free(name, replace)
    choices: dict[str, Any] = {"timing": timing, "unit": unit, "returns": returns}
    with _progress():
        panel = engine.read_panel(
            file,
            asset=asset,
            month=month,
            ret=ret,
            cap=cap,
            characteristics=_split(characteristics),
            exclude=_split(exclude) or (),
            macro=engine.read_macro(*macro) if macro else None,
            **choices,
        )
        engine.save(panel, name, replace)
    typer.echo(f"Stored {name}: {panel}.\nCharacteristics: {', '.join(panel.characteristics)}.")


@cli.command()
@_with_settings
def run(
    name: Annotated[
        str, typer.Argument(help=f"A stored data set, or {', '.join(catalog.BUILT_IN)}.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the tables.")],
    draws: Annotated[int, typer.Option(min=0, help="Draws for the chance level.")] = 0,
    backtest: Annotated[
        bool,
        typer.Option("--backtest", help="Add the tables of the Evidence and Portfolios pages."),
    ] = False,
    stability: Annotated[
        bool, typer.Option("--stability", help="Add the stability check.")
    ] = False,
    cost: Annotated[
        float, typer.Option(min=0, max=10_000, help="Basis points of the value traded.")
    ] = DEFAULT_COST,
    flat: Annotated[
        bool, typer.Option("--flat", help="Charge the cost for each leg and month instead.")
    ] = False,
    **options: Any,
) -> None:
    """Grow a tree and write its tables as CSV."""
    given = {
        k: _split(v) if k in _LISTS - {"where"} else v for k, v in options.items() if v is not None
    }
    settings = Settings(**given)
    with _progress():
        tree = engine.grow(catalog.open_panel(name), settings)
        result = Result.of(tree)
        tables = result.tables()
        if result.has_regimes:
            tables["models"] = compare_models(tree)
        said = []
        if backtest:
            test = engine.backtest(tree.panel, settings)
            evidence = Evidence.of(result, test)
            tables |= evidence.tables(cost, flat) | {"forecasts": test.forecasts}
            trading = Trading(cost=cost, charge="flat" if flat else "traded")
            said = [repr(test), evidence_sentence(evidence), portfolios_sentence(evidence, trading)]
        if stability:
            tables |= stability_tables(engine.stability(tree))
        chances = {
            layer: engine.chance(tree, draws, 0, layer) for layer in layers_of(tree) if draws
        }
    if chances:
        rows = [(c.layer, c.observed, c.level, c.p_value, len(c.draws)) for c in chances.values()]
        tables["chance"] = pd.DataFrame(rows, columns=["layer", "r2", "level", "p_value", "draws"])
    out.mkdir(parents=True, exist_ok=True)
    for title, table in tables.items():
        (out / f"{title}.csv").write_text(to_csv(table), encoding="utf-8")
    summary = [repr(tree), words.mosaic_sentence(result, chances), *map(repr, chances.values())]
    typer.echo("\n".join([*summary, *said, f"Wrote {len(tables)} tables to {out}."]))
