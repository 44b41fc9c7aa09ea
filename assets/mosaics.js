/* The browser's side: it turns controls into requests, and shows what the server answers. */
(() => {
  const dash = (window.dash_clientside = window.dash_clientside || {});
  const set = (id, props) => dash.set_props(id, props);
  const known = new Map();
  const update = (id, props) => {
    const [key, value] = [JSON.stringify([id, Object.keys(props)]), JSON.stringify(props)];
    if (known.get(key) !== value) set(id, props);
    known.set(key, value);
  }; // as `set`, for properties that nothing else changes
  // Plain text is written straight to elements that React leaves empty, which saves a render each.
  const element = (id) => document.getElementById(id);
  const write = (id, text) => element(id).textContent === (text || "") || (element(id).textContent = text || "");
  const control = (name) => (name === "window" ? name : { control: name });
  const trigger = () => ({ id: dash.callback_context.triggered_id, ...dash.callback_context.triggered[0] });
  const monthLabel = (month) =>
    `${1970 + Math.floor(month / 12)}-${String((((month % 12) + 12) % 12) + 1).padStart(2, "0")}`;
  const flatten = (data) => (data || []).flatMap((item) => item.items || [item]).map((item) => item.value);

  const OF_TREE = ["mosaic", "regimes"]; // pages that show the one tree, and nothing later
  const tab = Math.random().toString(36).slice(2);
  let turn = 0; // counts requests
  let asked = null; // the newest request's content
  let sent = null; // its data set and controls
  let dataset = null; // as chosen
  let opened = null; // the data set that the controls describe
  let values = {};
  let options = {};
  let facts = null; // about the result in view
  let status = { state: "running", text: "Opening the data" };
  let sentences = {};
  let folded = [];
  let page = "mosaic";
  let runs = {};
  let restoring = null; // controls that wait for their data set to open
  let settle, poll, quiet;

  /* Requests */

  function send(extra) {
    clearTimeout(poll);
    sent = { dataset, controls: values };
    set("request", { data: { tab, turn: ++turn, dataset, page, controls: values, ...extra } });
  }

  /* Properties that change together make one request. */
  function askSoon() {
    clearTimeout(settle);
    settle = setTimeout(() => {
      const content = JSON.stringify([dataset, values, OF_TREE.includes(page) || page]);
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
    const partial = status.sentence?.[page] && ["running", "waiting"].includes(status.state);
    const empty = !sentences[page] || (status.state === "waiting" && !partial);
    const classes = [status.state, `on-${page}`, partial && "partial", empty && "empty"];
    element("main").className = classes.filter(Boolean).join(" ");
    const text = status.state === "cancelled" ? "Cancelled. What shows is for earlier settings." : status.text;
    write("stage", status.state !== "error" && text);
    write("problem", status.state === "error" && text);
    write("sentence", sentences[page]);
    describeRun();
    element("progress").value = Math.max(status.fraction || 0, 0.03);
  }

  function describeRun() {
    const told = OF_TREE.includes(page) ? facts : status.about && status;
    if (!told) return;
    write("about-run", told.about);
    write("notes", told.notes.join("\n"));
  }

  /* Go back to an earlier run. */
  function restore(run) {
    restoring = run.dataset === opened ? null : run;
    if (restoring) set("dataset", { value: run.dataset });
    else for (const [name, value] of Object.entries(run.controls)) if (name in values) set(control(name), { value });
  }

  function describeControls() {
    document.querySelector("aside").dataset.regimes = values.regimes;
    const shown = (name) => `${values[name].length} of ${options[name].length} · search…`;
    update(control("characteristics"), { placeholder: shown("characteristics") });
    update(control("states"), { placeholder: options.states.length ? shown("states") : "These data have none" });
    const ols = values.model === "ols";
    update(control("penalty"), { disabled: ols, description: ols ? "OLS has no penalty." : "cv, cv-shared or a number" });
    for (const name of ["depth", "min_leaf"]) write(`readout-${name}`, String(values[name]));
  }

  /* Views on screen get a new run first, so that drawing the others does not hold them up. */
  function deliver(everywhere) {
    for (const view of document.querySelectorAll("[data-view]")) {
      const run = runs[view.dataset.source];
      const { top, bottom } = view.getBoundingClientRect();
      const due = everywhere === true || (bottom > 0 && top < innerHeight);
      if (run && due && view.dataset.key !== run.key && !view.closest("#inspector[hidden]")) {
        view.dataset.key = run.key;
        set({ due: view.dataset.view }, { data: run });
      }
    }
  }
  addEventListener("scroll", deliver, { passive: true });

  /* Selection */

  function toggleFold(id) {
    folded = folded.includes(id) ? folded.filter((other) => other !== id) : [...folded, id].sort();
    set("folded", { data: folded });
  }

  function choose(id) {
    if (!id) return;
    if (id.startsWith("fold ")) toggleFold(id.slice(5));
    else if (id.startsWith("run ")) restore(dash.history.runs.find((run) => run.key === id.slice(4)));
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
      const all = { ...value.props };
      if (restoring && restoring.dataset === value.dataset) {
        for (const [name, own] of Object.entries(restoring.controls)) if (name in values) all[name] = { ...all[name], value: own };
        restoring = null;
      }
      for (const [name, props] of Object.entries(all)) {
        if ("value" in props && name !== "window") values[name] = props.value;
        set(control(name), props);
      }
      if (value.dataset) {
        opened = value.dataset;
        dataset ??= opened;
        update("simulated", { hidden: !value.simulated });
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
      send({ go: true });
      paint({ state: "running", text: "Starting" });
    },

    useInfluential(_, __, names) {
      const { id, value } = trigger();
      if (!value) return;
      if (id.influential === "refit") return set(control("rivals"), { value: [...new Set([...values.rivals, "influential"])] });
      set(control("characteristics"), { value: names });
      document.querySelector(".to-mosaic").click();
    },

    slide(months) {
      if (!facts || String(months) === String(facts.window)) return;
      facts.window = months;
      set(control("train_start"), { value: monthLabel(months[0]) });
      set(control("train_end"), { value: monthLabel(months[1]) });
    },

    show(answer, address) {
      const before = page;
      page = document.querySelector(`.page-link[href="${CSS.escape(address || "/")}"]`)?.className.split("to-")[1] || "mosaic";
      document.documentElement.dataset.page = page;
      for (const link of document.querySelectorAll(".page-link")) link.ariaCurrent = link.matches(`.to-${page}`) ? "page" : null;
      if (page !== before && turn) askSoon();
      const current = dash.mosaics.answered(answer);
      paint(current ? answer : status);
      if (current && answer.again) {
        clearTimeout(poll);
        poll = setTimeout(() => set("tick", { data: Date.now() }), answer.again);
      }
    },

    /* The request that a status answers, if that is the newest. */
    answered(answer) {
      return answer && answer.turn === turn && answer.state !== "superseded" && sent;
    },

    say(said) {
      sentences = { ...sentences, ...said };
      paint(status);
    },

    adopt(next, selected, regime, value) {
      facts = next;
      const [first, last] = facts.window.map(monthLabel);
      const nodes = new Set(facts.nodes.map((node) => node.value));
      const several = facts.regimes.length > 1;
      describeRun();
      write("planted", facts.planted);
      set("window", { value: facts.window });
      update(control("train_start"), { placeholder: first });
      update(control("train_end"), { placeholder: last });
      update("selected", { data: facts.nodes });
      update("regime", { data: [{ value: "0", label: "All regimes" }, ...facts.regimes], display: several ? "block" : "none" });
      const later = { value: "r2_oos", label: facts.tested ? "Out of sample" : "No test months", disabled: !facts.tested };
      update("value", { data: [{ value: "r2", label: "In sample" }, later] });
      if (selected && !nodes.has(selected)) set("selected", { value: null });
      if (Number(regime) > (several ? facts.regimes.length : 0)) set("regime", { value: "0" });
      if (!facts.tested && value !== "r2") set("value", { value: "r2" });
    },

    receive(run, layer, later) {
      runs = { run, layer, ...later };
      deliver();
      requestAnimationFrame(deliver); // a new page is there by then
      clearTimeout(quiet);
      quiet = setTimeout(deliver, 400, true);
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
      element("inspector").hidden = !selected;
      deliver();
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
      const run = OF_TREE.includes(page) ? runs.run : runs.backtest || runs.study || runs.data;
      if (value && run) set("wanted", { data: { table: id.download, run, at: Date.now() } });
    },
  };

  window.dashMantineFunctions = { monthLabel };
  window.dashAgGridFunctions = { nodeClass: (row) => (row.id ? `node-${row.id}` : "") };
})();
