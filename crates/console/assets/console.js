// @ts-check
// Keeps a page live, and runs its form as a job that can be cancelled. The server makes all markup.
// A form's input is kept after the `#` of the address, which has room for any statement.
"use strict";

const REFRESH_MS = 2000;
const PATIENCE_MS = 4000;
const TYPING_MS = 350;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} text */
const parse = (text) => new DOMParser().parseFromString(text, "text/html");

const pause = () => new Promise((resolve) => setTimeout(resolve, REFRESH_MS));

/**
 * @param {string} path
 * @param {URLSearchParams} body
 */
const post = (path, body) => fetch(path, { method: "POST", body, keepalive: path === "/cancel" });

/**
 * @param {string} name
 * @param {Blob} content
 */
function save(name, content) {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Calls `act` when a button that has this `data-` attribute is pressed, whenever that is made.
 * @param {string} name
 * @param {(value: string, button: HTMLElement) => unknown} act
 */
function onPress(name, act) {
  addEventListener("click", ({ target }) => {
    if (target instanceof HTMLElement && name in target.dataset) act(target.dataset[name] ?? "", target);
  });
}

/** Shows the banner while the server is gone or frozen, and says when it is back. */
async function watchServer() {
  for (const lost = byId("lost"); ; await pause()) {
    if (document.hidden) continue;
    const reply = await fetch("/healthz", { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
    lost.hidden = reply !== null;
    if (reply) dispatchEvent(new Event("answered"));
  }
}

/**
 * Swaps in fresh content, and leaves the keyboard and the scroll bars where they were.
 * @param {HTMLElement} live
 * @param {HTMLElement} fresh
 */
function renew(live, fresh) {
  /** @param {Element | null} control */
  const name = (control) => control?.getAttribute("href") ?? control?.getAttribute("data-cancel");
  const focused = name(live.querySelector(":focus"));
  const scrolled = [...live.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  live.replaceChildren(...fresh.childNodes);
  live.querySelectorAll(".scroll").forEach((box, index) => (box.scrollLeft = scrolled[index] ?? 0));
  const controls = [...live.querySelectorAll("a"), ...live.querySelectorAll("button")];
  controls.find((control) => name(control) === focused)?.focus({ preventScroll: true });
}

/** @param {HTMLElement} live */
async function keepLive(live) {
  const button = byId("pause");
  button.hidden = false;
  button.onclick = () => (button.ariaPressed = String(button.ariaPressed !== "true"));
  const isHeld = () => document.hidden || button.ariaPressed === "true" || getSelection()?.type === "Range";
  for (;;) {
    await pause();
    if (isHeld()) continue;
    const text = await fetch(location.href).then((reply) => reply.text()).catch(() => null);
    if (text === null || isHeld() || live.matches(":active")) continue;
    const page = parse(text);
    renew(live, page.getElementById("live") ?? page.querySelector("[role=alert]") ?? page.body);
  }
}

/** @param {HTMLFormElement} form */
function runAsJob(form) {
  const job = crypto.getRandomValues(new Uint32Array(2)).join("-");
  const [outcome, cancel, progress] = ["outcome", "cancel", "progress"].map(byId);
  const isEager = "eager" in form.dataset;
  const input = () => new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  /** The input that the outcome is of. */
  let shown = input();
  /** @type {(() => unknown) | undefined} What waits for the job that is running. */
  let next;
  let [isRunning, hasFailed, typing] = [false, false, 0];

  /**
   * Shows the reply, unless `take` wants it.
   * @param {string} path
   * @param {URLSearchParams} fields
   * @param {(reply: Response) => Promise<string>} [take] Gives what to say.
   */
  async function send(path, fields, take) {
    [isRunning, hasFailed, outcome.ariaBusy, progress.textContent] = [true, false, "true", "Working…"];
    cancel.hidden = path.startsWith("/rekey");
    let said = "";
    try {
      const reply = await post(path, new URLSearchParams([...fields, ["job", job]]));
      if (take && reply.ok) said = await take(reply);
      else {
        const text = await reply.text();
        const isMarkup = reply.headers.get("Content-Type")?.startsWith("text/html");
        outcome.replaceChildren(...(isMarkup ? parse(text).body.childNodes : [text]));
        shown = fields;
      }
    } catch {
      said = "That did not get through.";
      hasFailed = !take;
      if (hasFailed) outcome.replaceChildren();
    }
    [isRunning, cancel.hidden, outcome.ariaBusy, progress.textContent] = [false, true, "false", said];
    const waiting = next;
    next = undefined;
    waiting?.();
  }

  /** @param {boolean} isAsked Only then may it write. */
  function run(isAsked, path = form.action) {
    // A second click on Run must not repeat an INSERT.
    if (isRunning) return void (next = isEager || !isAsked ? () => run(isAsked, path) : undefined);
    const fields = input();
    if (isAsked && location.hash !== `#${fields}`) history[isEager ? "replaceState" : "pushState"](null, "", `#${fields}`);
    if (!isAsked) fields.set("unasked", "1");
    send(path, fields);
  }

  function stop() {
    next = undefined;
    if (isRunning) post("/cancel", new URLSearchParams({ job })).catch(() => null);
  }

  /** Makes the input and the outcome those of the address. */
  function restore() {
    stop();
    form.reset();
    outcome.replaceChildren();
    const kept = new URLSearchParams(location.hash.slice(1));
    let isKept = false;
    for (const field of form.querySelectorAll(":is(input, select, textarea):not([type=hidden])")) {
      const value = kept.get(field.getAttribute("name") ?? "");
      if (value !== null) [/** @type {HTMLInputElement} */ (field).value, isKept] = [value, true];
    }
    if ((isKept || "prompt" in form.dataset) && form.checkValidity()) run(false);
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    run(true);
  };
  form.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    if (event.key === "Escape") stop();
  };
  form.oninput = () => {
    clearTimeout(typing);
    if (isEager) typing = setTimeout(() => form.checkValidity() && run(true), TYPING_MS);
  };
  cancel.onclick = stop;
  onPress("action", (path, button) => (form.contains(button) ? run(true, path) : isRunning || send(path, shown)));
  onPress("csv", (how) => {
    if (isRunning) return;
    send("/csv", shown, async (reply) => {
      if (how === "save") save("result.csv", await reply.blob());
      else await navigator.clipboard.writeText(await reply.text());
      return how === "save" ? "" : "Copied.";
    });
  });
  addEventListener("pagehide", stop);
  addEventListener("popstate", () => location.hash === "#content" || restore());
  addEventListener("answered", () => hasFailed && run(false));
  restore();
}

onPress("cancel", (id) => post("/cancel", new URLSearchParams({ id })).catch(() => null));
onPress("save", (name, button) => save(name, new Blob([button.closest(".file")?.querySelector("pre")?.textContent ?? ""])));
watchServer();
if (byId("live")) keepLive(byId("live"));
if (byId("job")) runAsJob(/** @type {HTMLFormElement} */ (byId("job")));
