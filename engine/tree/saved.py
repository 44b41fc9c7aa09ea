"""A tree's shape as readable JSON, and the settings that impose it on any data.

Format 1 has `format`, `settings` (those that differ from the defaults), `trained_to` and `nodes`.
Each node has its `regime` (0 for the regime tree, or null for every regime), its `node` number and
`split`, which is a steer's action. `rule`, `n` and the R² or IC are there for the reader.
"""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mosaics.engine.data import months
from mosaics.engine.data.panel import Panel
from mosaics.engine.errors import InputError
from mosaics.engine.settings import Settings
from mosaics.engine.tree.grow import grow
from mosaics.engine.tree.regimes import SEARCHED
from mosaics.engine.tree.rules import Split
from mosaics.engine.tree.steer import STOP, action_text
from mosaics.engine.tree.tree import Tree

FORMAT = 1
PAPER_TREE = Path(__file__).with_name("paper.json")
_MOST_BYTES = 2**23
_OF_SEARCH = ("steer", "split_on", "max_leaves", "first_split")


def to_json(tree: Tree) -> str:
    if not isinstance(tree.settings.model, str):
        raise InputError("A tree with a scikit-learn model cannot be saved as JSON.")
    measure, nodes = tree.settings.measure, []
    layer = [tree.regime_nodes.assign(regime=0)] * (tree.settings.regimes in SEARCHED)
    table = pd.concat([*layer, tree.nodes]).sort_values(["regime", "split", "node"])
    for row in table.to_dict("records"):
        split = STOP if row["leaf"] else action_text(Split(row["variable"], row["cut"]))
        value = None if pd.isna(row[measure]) else round(row[measure], 6)
        keys = {"regime": row["regime"], "node": row["node"], "split": split}
        nodes.append(keys | {"rule": row["rule"], "n": row["n"], measure: value})
    settings = tree.settings.without(_OF_SEARCH).changed(depth=1)
    head = {
        "format": FORMAT,
        "settings": settings.model_dump(mode="json", exclude_defaults=True),
        "trained_to": str(tree.training_window[1]),
    }
    lines = [f"  {json.dumps(k)}: {json.dumps(v, ensure_ascii=False)}," for k, v in head.items()]
    listed = ",\n".join(f"    {json.dumps(node, ensure_ascii=False)}" for node in nodes)
    return "\n".join(["{", *lines, '  "nodes": [', listed, "  ]", "}", ""])


def save_tree(tree: Tree, path: str | PathLike[str]) -> None:
    """Write a tree's splits and settings as JSON."""
    Path(path).write_text(to_json(tree), encoding="utf-8")


def apply_tree(path: str | PathLike[str], panel: Panel, **options: Any) -> Tree:
    """A saved tree's splits on these data, with its leaves' models fitted to them.

    The keywords change its settings; a higher `depth` lets the leaves grow on.
    """
    return grow(panel, read_tree(path, panel), **options)


def read_tree(path: str | PathLike[str], panel: Panel) -> Settings:
    with Path(path).open("rb") as file:
        return from_json(file.read(_MOST_BYTES + 1), panel)


def from_json(content: bytes, panel: Panel) -> Settings:
    """Training ends where it did, so that no month that chose a split is out of sample."""
    if len(content) > _MOST_BYTES:
        raise InputError(f"A saved tree can have {_MOST_BYTES // 2**20} MB.")
    try:
        saved = json.loads(content)
        if saved["format"] > FORMAT:
            raise InputError("This tree was saved by a newer Mosaics; upgrade to open it.")
        settings, steers = Settings(**saved.get("settings", {})), []
        for node in saved["nodes"]:
            regime = node.get("regime")
            if not (node["split"] == STOP and settings.depth == 1 and regime != 0):
                place = "" if regime is None else f"R{regime} "
                steers.append(f"{place}N{node['node']}: {node['split']}")
        end = months.ordinal(saved["trained_to"]) if "trained_to" in saved else None
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError("This is not a tree that Mosaics saved.") from error
    if end is not None:
        overlaps = panel.months[0] <= end
        settings = settings.changed(train_end=months.label(end) if overlaps else None)
    return settings.changed(steer=steers)
