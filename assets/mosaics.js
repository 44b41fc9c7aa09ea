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
  let trading = ""; // the Portfolios page's options, which reach its views as a run does
  let openings = 0; // counts the requests to open a data set
  let expected = null; // a data set that is being shown as chosen, and needs no opening
  let trained = null; // the training window on the slider
  let heard = 0; // when the server last answered, or was last asked something new
  let settle, poll, quiet;

  /* Requests */

  function send(extra) {
    clearTimeout(poll);
    heard = Date.now();
    set("request", { data: { tab, turn: ++turn, dataset, page, controls: values, ...extra } });
  }

  /* A poll that fails gets no answer, so it is sent again until the server is back. */
  setInterval(() => {
    if (status.state !== "running" || !asked || Date.now() - heard < 8000) return;
    paint({ ...status, text: "The server is not answering. Trying again; reload if you were logged out." });
    set("tick", { data: Date.now() });
  }, 4000);

  /* Properties that change together make one request. */
  function askSoon() {
    clearTimeout(settle);
    settle = setTimeout(() => {
      const content = JSON.stringify([dataset, values, OF_TREE.includes(page) || page]);
      if (!opened) {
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

  /* Ask the server for the controls of a data set, or of the run that a query names. */
  function open(wanted) {
    opened = null;
    set("opening", { data: { ...wanted, number: ++openings } });
    askSoon();
  }
  addEventListener("popstate", () => dash.links.read() && open({ query: location.search }));

  function showWindow(months) {
    if (String(months) !== String(trained)) set("window", { value: (trained = months) });
    update(control("train_start"), { placeholder: monthLabel(months[0]) });
    update(control("train_end"), { placeholder: monthLabel(months[1]) });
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
      const key = run?.key + (view.dataset.steady === "true" ? "" : trading);
      if (run && due && view.dataset.key !== key && !view.closest("#inspector[hidden]")) {
        view.dataset.key = key;
        set({ due: view.dataset.view }, { data: run });
      }
    }
  }
  addEventListener("scroll", deliver, { passive: true });

  function deliverInTurn() {
    deliver();
    requestAnimationFrame(deliver); // a new page is there by then
    clearTimeout(quiet);
    quiet = setTimeout(deliver, 400, true);
  }

  /* The toggle reports its own clicks, but not a change of the system's theme, as at dusk. */
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
    setTimeout(() => set("theme", { computedColorScheme: document.documentElement.dataset.mantineColorScheme }), 50),
  );

  /* Selection */

  function toggleFold(id) {
    folded = folded.includes(id) ? folded.filter((other) => other !== id) : [...folded, id].sort();
    set("folded", { data: folded });
  }

  function choose(id) {
    if (!id) return;
    if (id.startsWith("fold ")) toggleFold(id.slice(5));
    else if (id.startsWith("split ")) set("split-on", { value: id.slice(6) });
    else if (id.startsWith("run ")) open({ query: dash.history.runs.find((run) => run.key === id.slice(4)).link });
    else if (id.startsWith("0-")) set("regime", { value: facts.regimeOf[id] || "0" });
    else set("selected", { value: id });
  }

  const plot = (name) => document.querySelector(`.graph-${name} .js-plotly-plot`);
  const TIME_AXES = ["timeline", "states", "regime-mosaic"];

  dash.mosaics = {
    change(controlValues, controlData) {
      const names = dash.callback_context.inputs_list[0].map((input) => input.id.control);
      const signal = values.signal;
      values = Object.fromEntries(names.map((name, i) => [name, controlValues[i] ?? null]));
      options = Object.fromEntries(names.map((name, i) => [name, flatten(controlData[i])]));
      // A signal need not be in a return's units, so picking one brings the criterion that suits any.
      if (opened && !signal !== !values.signal) set(control("criterion"), { value: (values.criterion = values.signal ? "ic" : "r2") });
      describeControls();
      askSoon();
    },

    /* At the start it is the address that says what to open. */
    chooseDataset(chosen) {
      if (!openings) dash.links.read() && open({ query: location.search });
      else if (chosen !== expected) open({ dataset: chosen });
      [dataset, expected] = [chosen, null];
    },

    assign() {
      const { value } = trigger();
      if (value.number && value.number !== openings) return;
      for (const [name, props] of Object.entries(value.props)) {
        if ("value" in props) values[name] = props.value;
        set(control(name), props);
      }
      if (value.dataset) {
        if (value.dataset !== dataset) set("dataset", { value: (expected = value.dataset) });
        [opened, dataset, trained] = [value.dataset, value.dataset, null];
        dash.links.tell(value.notice);
        update("simulated", { hidden: !value.simulated });
        set("selected", { value: null });
        set("folded", { data: (folded = []) });
      }
      askSoon();
    },

    notice({ text }) {
      dash.links.tell(text);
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
      if (!trained || String(months) === String(trained)) return;
      trained = months;
      set(control("train_start"), { value: monthLabel(months[0]) });
      set(control("train_end"), { value: monthLabel(months[1]) });
    },

    show(answer, address) {
      const before = page;
      page = document.querySelector(`.page-link[href="${CSS.escape(address || "/")}"]`)?.className.split("to-")[1] || "mosaic";
      document.documentElement.dataset.page = page;
      for (const link of document.querySelectorAll(".page-link")) link.ariaCurrent = link.matches(`.to-${page}`) ? "page" : null;
      if (page !== before && turn) askSoon();
      if (trigger().id === "address") dash.links.turnPage();
      const current = dash.mosaics.answered(answer);
      if (current) heard = Date.now();
      paint(current ? answer : status);
      if (current && answer.link) dash.links.settle(answer.link);
      if (current && answer.window) showWindow(answer.window);
      if (current && answer.again) {
        clearTimeout(poll);
        poll = setTimeout(() => set("tick", { data: Date.now() }), answer.again);
      }
    },

    /* Whether a status answers the newest request. */
    answered(answer) {
      return answer && answer.turn === turn && answer.state !== "superseded";
    },

    say(said) {
      sentences = { ...sentences, ...said };
      paint(status);
    },

    adopt(next, selected, regime, value) {
      facts = next;
      const nodes = new Set(facts.nodes.map((node) => node.value));
      const several = facts.regimes.length > 1;
      describeRun();
      write("planted", facts.planted);
      showWindow(facts.window);
      update("selected", { data: facts.nodes });
      update("regime", { data: [{ value: "0", label: "All regimes" }, ...facts.regimes], display: several ? "block" : "none" });
      const later = { value: "out", label: facts.tested ? "Out of sample" : "No test months", disabled: !facts.tested };
      update("value", { data: [{ value: "in", label: "In sample" }, later] });
      if (selected && !nodes.has(selected)) set("selected", { value: null });
      if (Number(regime) > (several ? facts.regimes.length : 0)) set("regime", { value: "0" });
      if (!facts.tested && value !== "in") set("value", { value: "in" });
      dash.links.select(facts);
    },

    receive(run, layer, later) {
      runs = { run, layer, ...later };
      deliverInTurn();
    },

    trade(values) {
      trading = page === "portfolios" ? JSON.stringify(values) : "";
      deliverInTurn();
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
      const run = OF_TREE.includes(page) ? runs.run : runs.backtest || runs.skill || runs.study || runs.data;
      if (value && run) set("wanted", { data: { table: id.download, format: id.format, run, at: Date.now() } });
    },
  };

  window.dashMantineFunctions = { monthLabel };
  window.dashAgGridFunctions = { nodeClass: (row) => (row.id ? `node-${row.id.split(" ")[0]}` : "") };
})();
