/* This browser's runs, and the one that is pinned. They are kept in its local storage. */
(() => {
  const dash = (window.dash_clientside = window.dash_clientside || {});
  const KEPT = 30;
  const describe = (settings) => Object.entries(settings).map(([name, value]) => `${name}: ${value}`).join(" · ");

  dash.history = {
    runs: [],

    /* The newest finished run goes first. A page without the backtest keeps that one's figures. */
    record(status, runs) {
      dash.history.runs = runs ??= [];
      if (!dash.mosaics.answered(status) || status.state !== "done" || !status.summary) return dash.no_update;
      const { key, settings } = status.summary;
      const figures = { ...runs.find((run) => run.key === key)?.figures, ...status.summary.figures };
      if (runs[0]?.key === key && JSON.stringify(runs[0].figures) === JSON.stringify(figures)) return dash.no_update;
      const others = runs.filter((run) => run.key !== key);
      return (dash.history.runs = [{ key, settings, figures, link: status.link, at: Date.now() }, ...others].slice(0, KEPT));
    },

    press() {
      const { triggered_id: id, triggered } = dash.callback_context;
      if (!triggered[0]?.value) return;
      if (id.history === "clear") dash.set_props("history", { data: dash.history.runs.slice(0, 1) });
      else dash.set_props("pinned", { data: id.history === "pin" ? dash.history.runs[0] : null });
    },

    rows(runs, pinned) {
      const current = runs?.[0];
      const compared = [["settings", "default"], ["figures", "–"]].flatMap(([part, absent]) =>
        Object.keys({ ...pinned?.[part], ...current?.[part] }).map((what) => {
          const [before, now] = [pinned, current].map((run) => (run ? (run[part][what] ?? absent) : ""));
          return { what, pinned: before, current: now, differs: Boolean(pinned) && before !== now };
        }),
      );
      const listed = (runs || []).map((run) => ({
        id: `run ${run.key}`,
        when: new Date(run.at).toLocaleString([], { dateStyle: "short", timeStyle: "short" }),
        settings: describe(run.settings),
        best: run.figures["Best leaf"],
        fit: run.figures["Its R² in | out of sample"],
      }));
      return [compared, listed];
    },
  };
})();
