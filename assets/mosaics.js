/* The browser's side: it turns controls into requests, and shows what the server answers. */
(() => {
  const dash = (window.dash_clientside = window.dash_clientside || {});
  const set = (id, props) => dash.set_props(id, props);
  const control = (name) => (name === "window" ? name : { control: name });
  const trigger = () => ({ id: dash.callback_context.triggered_id, ...dash.callback_context.triggered[0] });
  const monthLabel = (month) =>
    `${1970 + Math.floor(month / 12)}-${String((((month % 12) + 12) % 12) + 1).padStart(2, "0")}`;
  const flatten = (data) => (data || []).flatMap((item) => item.items || [item]).map((item) => item.value);

  const tab = Math.random().toString(36).slice(2);
  let turn = 0; // counts requests
  let asked = null; // the newest request's content
  let dataset = null; // as chosen
  let opened = null; // the data set that the controls describe
  let values = {};
  let options = {};
  let facts = null; // about the result in view
  let status = { state: "running" };
  let sentences = {};
  let folded = [];
  let page = "mosaic";
  let settle, poll;

  /* Requests */

  function send(extra) {
    clearTimeout(poll);
    set("request", { data: { tab, turn: ++turn, dataset, controls: values, ...extra } });
  }

  /* Properties that change together make one request. */
  function askSoon() {
    clearTimeout(settle);
    settle = setTimeout(() => {
      const content = JSON.stringify([dataset, values]);
      if (opened !== dataset) {
        asked = null;
        if (turn) send({ cancelled: true });
        turn++;
        paint({ state: "running", text: "Opening the data" });
      } else if (content !== asked) {
        asked = content;
        send();
        paint({ state: "running", text: "Starting" });
      }
    }, 15);
  }

  function paint(next) {
    status = next;
    sentences = { ...sentences, ...status.sentence };
    const partial = status.state === "running" && status.sentence;
    const empty = !sentences[page];
    const classes = [status.state, page, partial && "partial", empty && "empty", status.again && "polling"];
    set("main", { className: classes.filter(Boolean).join(" ") });
    const text = status.state === "cancelled" ? "Cancelled. What shows is for earlier settings." : status.text;
    set("stage", { children: status.state === "error" ? "" : text || "" });
    set("problem", { children: status.state === "error" ? text : "" });
    set("progress", { value: String(Math.max(status.fraction || 0, 0.03)) });
    set("sentence", { children: sentences[page] || "" });
  }

  function describeControls() {
    document.querySelector("aside").dataset.regimes = values.regimes;
    const shown = (name) => `${values[name].length} of ${options[name].length} · search…`;
    set(control("characteristics"), { placeholder: shown("characteristics") });
    set(control("states"), { placeholder: options.states.length ? shown("states") : "These data have none" });
    const ols = values.model === "ols";
    set(control("penalty"), { disabled: ols, description: ols ? "OLS has no penalty." : "cv, cv-shared or a number" });
    for (const name of ["depth", "min_leaf"]) set({ readout: name }, { children: values[name] });
  }

  /* Selection */

  function toggleFold(id) {
    folded = folded.includes(id) ? folded.filter((other) => other !== id) : [...folded, id].sort();
    set("folded", { data: folded });
  }

  function choose(id) {
    if (!id) return;
    if (id.startsWith("fold ")) toggleFold(id.slice(5));
    else if (id.startsWith("0-")) set("regime", { value: facts.regimeOf[id] || "0" });
    else set("selected", { value: id });
  }

  const plot = (name) => document.querySelector(`.graph-${name} .js-plotly-plot`);
  const TIME_AXES = ["timeline", "states", "regime-mosaic"];

  dash.mosaics = {
    change(controlValues, chosen, controlData) {
      const names = dash.callback_context.inputs_list[0].map((input) => input.id.control);
      values = Object.fromEntries(names.map((name, i) => [name, controlValues[i] ?? null]));
      options = Object.fromEntries(names.map((name, i) => [name, flatten(controlData[i])]));
      dataset = chosen;
      describeControls();
      askSoon();
    },

    assign() {
      const { value } = trigger();
      for (const [name, props] of Object.entries(value.props)) {
        if ("value" in props && name !== "window") values[name] = props.value;
        set(control(name), props);
      }
      if (value.dataset) {
        opened = value.dataset;
        dataset ??= opened;
        set("selected", { value: null });
        set("folded", { data: (folded = []) });
      }
      askSoon();
    },

    pick() {
      const { id } = trigger();
      set(control(id.pick), { value: id.how === "all" ? options[id.pick] : [] });
    },

    cancel() {
      send({ cancelled: true });
    },

    resume() {
      asked = null;
      askSoon();
    },

    slide(months) {
      if (!facts || String(months) === String(facts.window)) return;
      facts.window = months;
      set(control("train_start"), { value: monthLabel(months[0]) });
      set(control("train_end"), { value: monthLabel(months[1]) });
    },

    show(answer, address) {
      page = address === "/regimes" ? "regimes" : "mosaic";
      document.documentElement.dataset.page = page;
      const current = answer && answer.turn === turn && answer.state !== "superseded";
      paint(current ? answer : status);
      if (current && answer.again) {
        clearTimeout(poll);
        poll = setTimeout(() => set("tick", { data: Date.now() }), answer.again);
      }
    },

    adopt(next, selected, regime, value) {
      facts = next;
      const [first, last] = facts.window.map(monthLabel);
      const nodes = new Set(facts.nodes.map((node) => node.value));
      const several = facts.regimes.length > 1;
      set("about-run", { children: facts.about });
      set("notes", { children: facts.notes.join("\n") });
      set("simulated", { hidden: !facts.planted });
      set("planted", { children: facts.planted || "" });
      set("window", { value: facts.window });
      set(control("train_start"), { placeholder: first });
      set(control("train_end"), { placeholder: last });
      set("selected", { data: facts.nodes, ...(selected && !nodes.has(selected) && { value: null }) });
      set("regime", {
        data: [{ value: "0", label: "All regimes" }, ...facts.regimes],
        display: several ? "block" : "none",
        ...(Number(regime) > (several ? facts.regimes.length : 0) && { value: "0" }),
      });
      set("value", {
        data: [
          { value: "r2", label: "In sample" },
          { value: "r2_oos", label: facts.tested ? "Out of sample" : "No test months", disabled: !facts.tested },
        ],
        ...(!facts.tested && value !== "r2" && { value: "r2" }),
      });
    },

    reveal(shown) {
      set("planted", { hidden: !shown });
    },

    clickGraph() {
      const { id, value } = trigger();
      if (!value) return;
      const point = value.points[0];
      const { meta } = plot(id.graph).data[point.curveNumber];
      set(id, { clickData: null }); // so that the same point can be clicked again
      choose(point.customdata || (Array.isArray(meta) ? meta[plot(id.graph).data[0].y.indexOf(point.y)] : meta));
    },

    clickGrid() {
      const { id, value } = trigger();
      if (value) choose(window.dash_ag_grid.getApi(id).getRowNode(value.rowId).data.id);
    },

    fold(_, selected) {
      toggleFold(selected);
    },

    deselect() {
      set("selected", { value: null });
    },

    highlight(selected) {
      set("inspector", { hidden: !selected });
      const sheet = (document.adoptedStyleSheets[0] ??= new CSSStyleSheet());
      sheet.replaceSync(selected ? `.ag-row.node-${CSS.escape(selected)} { background: var(--selected-row); }` : "");
    },

    zoom() {
      const { id, value } = trigger();
      if (!value || !TIME_AXES.includes(id.graph) || !Object.keys(value).some((key) => key.startsWith("xaxis."))) return;
      const { range } = plot(id.graph).layout.xaxis;
      for (const other of TIME_AXES.map(plot)) {
        if (other?.layout?.xaxis && String(other.layout.xaxis.range) !== String(range)) {
          window.Plotly.relayout(other, { "xaxis.range": [...range] });
        }
      }
    },

    download() {
      const { id, value } = trigger();
      if (value) set("wanted", { data: { table: id.download, at: Date.now() } });
    },
  };

  window.dashMantineFunctions = { monthLabel };
  window.dashAgGridFunctions = { nodeClass: (row) => (row.id ? `node-${row.id}` : "") };
})();
