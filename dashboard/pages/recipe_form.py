"""The Data page's preview of a file, and the controls that say how to read it."""

from typing import Any

import dash_mantine_components as dmc
from dash import html

from mosaics.dashboard import importing
from mosaics.dashboard.widgets import choices
from mosaics.engine.data.reading import cells, layouts, returns
from mosaics.engine.data.reading.layouts import Proposal
from mosaics.engine.data.reading.recipe import Recipe
from mosaics.engine.data.reading.tables import Table

_FIELDS = Recipe.model_fields
_ROWS, _COLUMNS = 5, 40
# For a row dated March: the words, when the characteristics are known, and the return's month.
_TIMINGS = {
    "aligned": (
        "March's return, and characteristics that were known by the end of February",
        "Feb",
        "Mar",
    ),
    "same-month": ("March's return, and characteristics as of the end of March", "Mar", "Mar"),
    "lead": ("April's return, and characteristics as of the end of March", "Mar", "Apr"),
}
_OF_COLUMNS = {
    "aligned": ("Values that were known by the end of February", "Feb", "Mar"),
    "same-month": ("Values as of the end of March", "Mar", "Apr"),
}
_UNITS = {"decimal": "Decimal (0.02)", "percent": "Percent (2)", "gross": "Gross (1.02)"}
_CLOSES = {
    "adjusted": "Adjusted for splits and dividends",
    "split-adjusted": "Adjusted for splits only",
    "unadjusted": "As traded at the time",
}


def _control(kind: Any, name: str, group: str = "recipe", **props: Any) -> Any:
    label = html.Span(_FIELDS[name].title, title=_FIELDS[name].description, className="term")
    return kind(id={group: name}, label=label, size="xs", **{"w": 170} | props)


def _select(name: str, data: Any, value: str | None, group: str = "recipe", **props: Any) -> Any:
    options = choices(data) if isinstance(data, dict) else data
    return _control(
        dmc.Select, name, group, data=options, value=value, searchable=True, clearable=True, **props
    )


def columns(files: importing.Files, mode: importing.Mode) -> Any:
    """The first rows, and which columns are the asset, the date and the return."""
    if "source" not in files:
        return html.P("These series will be attached to the stored data set named below.")
    if mode == "append":
        return html.P("These files will be read as those of the data set named below were.")
    table, proposal = importing.preview(files, Recipe(), mode)
    known = (
        f"Recognised: {proposal.title}."
        if proposal.title
        else "The layout is not one that Mosaics knows, so check each choice."
    )
    if proposal.kind == "french":
        return html.P(f"{known} Each portfolio becomes an asset, with its value-weighted return.")
    head = table.head.iloc[:_ROWS, :_COLUMNS].astype("str").fillna("")
    body = [html.Tr([html.Td(cell[:24]) for cell in row]) for row in head.to_numpy()]
    shown = html.Table([html.Thead(html.Tr(list(map(html.Th, head.columns)))), html.Tbody(body)])
    joined = "returns_from" in files or mode == "join"
    roles = [
        "asset",
        "month",
        *["ret"] * (not joined),
        *["price"] * (not proposal.recipe.ret and not joined),
    ]
    selects = [
        _select(role, table.columns[:2000], getattr(proposal.recipe, role), "column")
        for role in roles
    ]
    return [
        html.P(f"{table.name} has {len(table.columns):,} columns. {known}"),
        html.Div(shown, className="preview"),
        html.Div(selects, className="fields"),
    ]


def details(files: importing.Files, given: Recipe, mode: importing.Mode) -> list[Any]:
    fields, above, below = [], [], []
    if "source" in files and mode == "join":
        table, proposal = importing.preview(files, given, mode)
        above, below = [_timing(proposal, _OF_COLUMNS)], _characteristics(table, proposal)[:1]
    elif "source" in files and mode != "append":
        table, proposal = importing.preview(files, given)
        if proposal.kind == "panel":
            if not proposal.title and (cap := table.first_of(*layouts.CAP_NAMES)):
                _, proposal = importing.preview(files, given.changed(cap=cap))
            above, fields, below = (
                [_timing(proposal, _TIMINGS)],
                _of_panel(table, proposal),
                _characteristics(table, proposal),
            )
        elif proposal.kind != "french":
            fields = [_select("close", _CLOSES, None, placeholder="As the layout suggests", w=230)]
        fields.append(
            _control(
                dmc.NumberInput, "max_return", min=1, suffix="%", placeholder="Keep all", w=140
            )
        )
    if "factors" in files:
        units = {unit: _UNITS[unit] for unit in ("percent", "decimal")}
        fields.append(_select("factor_unit", units, None, placeholder="As published"))
    if mode != "append":
        fields.append(
            _control(dmc.TagsInput, "allow", value=[], placeholder="Nothing", splitChars=[])
        )
    return [*above, html.Div(fields, className="fields"), *below]


def _timing(proposal: Proposal, timings: dict[str, tuple[str, str, str]]) -> Any:
    def choice(value: str, words: str, known: str, earned: str) -> Any:
        months = [
            html.Span(
                [
                    html.I("return" * (month == earned)),
                    html.Span(month),
                    html.B("▲ known" * (month == known)),
                ],
                className="earned" * (month == earned) + " dated" * (month == "Mar"),
            )
            for month in ("Feb", "Mar", "Apr")
        ]
        return dmc.Radio(
            value=value, label=[words, html.Div(months, className="months")], size="xs"
        )

    return dmc.RadioGroup(
        html.Div([choice(value, *told) for value, told in timings.items()], className="timings"),
        id={"recipe": "timing"},
        value=proposal.recipe.timing,
        label="What does a row dated March hold?",
        size="xs",
        mt="xs",
    )


def _of_panel(table: Table, proposal: Proposal) -> list[Any]:
    recipe, unit = proposal.recipe, None
    if recipe.ret and cells.holds_numbers(table.head[recipe.ret]):
        unit = returns.likely_unit(cells.numbers(table.head[recipe.ret], table.decimal, True))
    kinds = {"raw": "Raw", "excess": "Excess"}
    yes_no = {"false": "No", "true": "Yes"}
    return [
        _select(
            "cap",
            table.columns,
            recipe.cap,
            placeholder="None",
        ),
        _select("unit", _UNITS, unit if unit in _UNITS else None, placeholder="Check them"),
        _select("returns", kinds, recipe.returns, placeholder="Not stated"),
        _select("past_returns", yes_no, "false", w=220),
    ]


def _characteristics(table: Table, proposal: Proposal) -> list[Any]:
    recipe = proposal.recipe
    others = [name for name in table.columns if name not in recipe.key_columns]
    links = [
        html.Button(word, id={"choose": how}, className="link")
        for how, word in (
            ("proposed", "as proposed"),
            ("none", "none"),
            ("paper", "the paper's 51"),
        )
    ]
    picker = _control(
        dmc.MultiSelect,
        "characteristics",
        data=others,
        value=list(recipe.characteristics or ()),
        searchable=True,
        hidePickedOptions=True,
        className="many",
        w="100%",
    )
    return [
        picker,
        html.Div([*links, html.Span(id="paper-note", className="about")], className="tools"),
    ]
