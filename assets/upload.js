/* Sends chosen or dropped files to the server in pieces, so that their size does not matter. */
(() => {
  const PIECE = 2 ** 24;
  const element = (id) => document.getElementById(id);
  const random = () => [...crypto.getRandomValues(new Uint8Array(16))].map((b) => b.toString(16).padStart(2, "0")).join("");
  const address = (id) => `${JSON.parse(element("_dash-config").textContent).requests_pathname_prefix}upload/${id}`;
  let draft = null;
  let sending = null;

  function show(text, fraction) {
    if (!element("upload-status")) return;
    element("upload-status").textContent = text;
    element("upload-progress").value = fraction ?? 0;
    element("drop").classList.toggle("sending", fraction !== undefined);
  }

  function forget() {
    sending?.abort();
    if (draft) fetch(address(draft), { method: "DELETE" });
    draft = null;
    window.dash_clientside.set_props("draft", { data: null });
  }

  async function send(files) {
    if (sending || !files.length) return;
    const { signal } = (sending = new AbortController());
    const total = files.reduce((sum, file) => sum + file.size, 0);
    const id = (draft ??= random());
    let sent = 0;
    try {
      for (const file of files) {
        for (let offset = 0; offset === 0 || offset < file.size; offset += PIECE) {
          show(`Sending ${file.name}: ${Math.round(sent / 1e6)} of ${Math.round(total / 1e6)} MB`, sent / (total || 1));
          const body = file.slice(offset, offset + PIECE);
          const query = new URLSearchParams({ name: file.name, offset, size: file.size });
          const reply = await fetch(`${address(id)}?${query}`, { method: "PUT", body, signal });
          if (!reply.ok) throw new Error(await reply.text());
          sent += body.size;
        }
      }
      show("");
      window.dash_clientside.set_props("draft", { data: { id, at: Date.now() } });
    } catch (error) {
      show(signal.aborted ? "Cancelled." : error.message);
      forget(); // half a file must never be imported
    } finally {
      sending = null;
    }
  }

  addEventListener("click", ({ target }) => {
    if (target.closest("#choose-files")) {
      const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
      input.onchange = () => send([...input.files]);
      input.click();
    } else if (target.closest("#stop-upload, #start-over")) forget();
  });
  for (const kind of ["dragover", "drop"]) {
    addEventListener(kind, (event) => {
      if (!element("drop")) return;
      event.preventDefault();
      if (kind === "drop") send([...event.dataTransfer.files]);
    });
  }
})();
