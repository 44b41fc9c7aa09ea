"""Getting ready for the first visitor: every kernel compiled, and the presets in the cache."""

from mosaics.dashboard import catalog, controls
from mosaics.dashboard.config import Config
from mosaics.dashboard.result import skill_tables
from mosaics.dashboard.run import Run
from mosaics.dashboard.service import Service
from mosaics.engine import Settings, grow, read_panel, simulate, study


def warm(config: Config) -> None:
    """The work is done here even with a broker, since no worker may have started yet."""
    tasks, panel = Service(config).tasks, catalog.open_panel(catalog.DEFAULT)
    default = Run(catalog.DEFAULT, Settings())
    if not tasks.cached_evidence(default):
        tasks.test(default)
    for name in controls.PRESETS:
        tasks.grow(Run(catalog.DEFAULT, Settings(**controls.preset(panel, name))))
    small = read_panel(simulate(80, 24).to_frame(), timing="aligned", cap="cap")
    grow(small, criterion="sharpe", min_leaf=5, depth=2)
    skill_tables(grow(small, criterion="ic", min_leaf=5, depth=2))
    found = study(small, cache=False, rivals=(), n_trees=5, sweeps=10, min_leaf=5, depth=2)
    found.performance()
