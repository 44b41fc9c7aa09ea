/* The address, which holds all that is in view, and the Share menu. */
(() => {
  const dash = (window.dash_clientside = window.dash_clientside || {});
  const SHOW = "show."; // the server reads the rest of the query; these only change the view
  const HEADER = { selected: null, regime: "0", value: "in" };
  const prefix = () => JSON.parse(document.getElementById("_dash-config").textContent).requests_pathname_prefix;
  const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
  let settings = null; // the query of the run in view, as the server writes it
  let shown = {}; // by name: the view's controls that differ from their defaults
  let defaults = {}; // of the page's options
  let wanted = new URLSearchParams(); // what a link asks for, until the controls are there
  let controls = []; // the page's options: each one's id and choices
  let path = location.pathname; // of the page that those are on
  let pushed = 0;

  function tell(text) {
    document.getElementById("notice").textContent = text || "";
  }

  function query(more = {}) {
    const own = new URLSearchParams(wanted);
    for (const [name, value] of Object.entries({ ...shown, ...more })) {
      if (!wanted.has(SHOW + name)) for (const part of [value].flat()) own.append(SHOW + name, part);
    }
    return `?${[settings, own.toString()].filter(Boolean).join("&")}`;
  }

  function write(push) {
    if (settings === null || query() === location.search) return;
    history[push ? "pushState" : "replaceState"](null, "", query());
  }

  function note(name, value, usual) {
    if (same(value ?? null, usual ?? null)) delete shown[name];
    else shown[name] = value ?? "";
  }

  /* Set a control as the link asks, if that is one of its choices. */
  function apply(name, id, like, choices) {
    const parts = wanted.getAll(SHOW + name);
    if (!parts.length) return;
    wanted.delete(SHOW + name);
    const value = Array.isArray(like) ? parts : typeof like === "number" ? Number(parts[0]) : parts[0] || null;
    const sound = typeof like === "number" ? value >= 0 && value <= 100 : !choices?.length || parts.every((part) => choices.includes(part));
    if (sound) dash.set_props(id, { value });
    else tell(`This link's ${name}, ${parts.join(", ")}, is not one of the choices here, so it is left out.`);
  }

  function applyOptions() {
    for (const { id, choices } of controls) apply(id.option, id, defaults[id.option], choices);
  }

  function save(blob, name) {
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  async function copy(text) {
    return navigator.clipboard?.writeText(text).then(() => true, () => false);
  }

  async function share(name) {
    if (name === "link") return tell((await copy(location.href)) ? "The link is copied." : "Copy the link from the address bar.");
    tell("Making the file…");
    const reply = await fetch(`${prefix()}export/${name}${query({ page: document.documentElement.dataset.page })}`);
    if (!reply.ok) return tell(await reply.text());
    const blob = await reply.blob();
    if (name === "run.py" && (await copy(await blob.text()))) return tell("The script is copied.");
    save(blob, reply.headers.get("Content-Disposition").split("filename=")[1]);
    tell("");
  }

  addEventListener("click", ({ target }) => {
    const [item, image] = [target.closest(".share"), target.closest("[data-image]")];
    if (item) share(item.className.match(/share:(\S+)/)[1]).catch(() => tell("The server cannot be reached."));
    if (image) {
      const view = image.closest("[data-view]");
      const format = image.dataset.image;
      window.Plotly.downloadImage(view.querySelector(".js-plotly-plot"), { format, filename: view.dataset.view, scale: format === "png" ? 3 : 1, width: null, height: null });
    }
    if (target.closest("#notice")) tell("");
    if (target.closest("#logout")) fetch(`${prefix()}logout`, { method: "POST", redirect: "manual" }).then(() => location.assign(prefix()));
  });

  dash.links = {
    tell,

    /* Take up the address as it stands. Returns whether its run is another than that in view. */
    read() {
      const all = [...new URLSearchParams(location.search)];
      wanted = new URLSearchParams(all.filter(([name]) => name.startsWith(SHOW)));
      const run = new URLSearchParams(all.filter(([name]) => !name.startsWith(SHOW))).toString();
      const other = settings === null || run !== new URLSearchParams(settings).toString();
      if (other) settings = null;
      if (location.pathname === path) applyOptions();
      return other;
    },

    /* A slider that is being dragged makes one entry in the history, not many. */
    settle(next) {
      const changed = settings !== null && next !== settings;
      settings = next;
      write(changed && Date.now() - pushed > 700);
      if (changed) pushed = Date.now();
    },

    turnPage() {
      path = location.pathname;
      write();
    },

    header(...values) {
      Object.entries(HEADER).forEach(([name, usual], i) => note(name, values[i], usual));
      write();
    },

    /* The header's controls can be set once the tree is known. */
    select(facts) {
      apply("selected", "selected", "", facts.nodes.map((node) => node.value));
      apply("regime", "regime", "", facts.regimes.map((regime) => regime.value));
      apply("value", "value", "", ["in", "out"]);
    },

    options(values, _, data) {
      controls = dash.callback_context.inputs_list[0].map(({ id }, i) => {
        if (!(id.option in defaults)) defaults[id.option] = values[i] ?? null;
        note(id.option, values[i], defaults[id.option]);
        return { id, choices: data[i]?.map((item) => item.value ?? item) };
      });
      const present = new Set([...Object.keys(HEADER), ...controls.map(({ id }) => id.option)]);
      shown = Object.fromEntries(Object.entries(shown).filter(([name]) => present.has(name)));
      applyOptions();
      write();
    },
  };
})();
