// @ts-check
// Keeps a page live, and runs its form as a job that can be cancelled. The server makes all markup.
"use strict";

const REFRESH_MS = 2000;
const TYPING_MS = 350;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} text */
const parse = (text) => new DOMParser().parseFromString(text, "text/html");

/**
 * Swaps in fresh content, and leaves the keyboard and the scroll bars where they were.
 * @param {HTMLElement} live
 * @param {HTMLElement} fresh
 */
function renew(live, fresh) {
  const focused = live.querySelector("a:focus")?.getAttribute("href");
  const scrolled = [...live.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  live.replaceChildren(...fresh.childNodes);
  live.querySelectorAll(".scroll").forEach((box, index) => (box.scrollLeft = scrolled[index] ?? 0));
  [...live.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

/** @param {HTMLElement} live */
async function keepLive(live) {
  const pause = byId("pause");
  pause.hidden = false;
  pause.onclick = () => (pause.ariaPressed = String(pause.ariaPressed !== "true"));
  const isHeld = () => document.hidden || pause.ariaPressed === "true" || getSelection()?.type === "Range";
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (isHeld()) continue;
    const text = await fetch(location.href).then((reply) => reply.text()).catch(() => null);
    byId("lost").hidden = text !== null;
    if (text === null || isHeld()) continue;
    const page = parse(text);
    renew(live, page.getElementById("live") ?? page.querySelector("[role=alert]") ?? page.body);
  }
}

/** @param {HTMLFormElement} form */
function runAsJob(form) {
  const job = crypto.getRandomValues(new Uint32Array(2)).join("-");
  const [outcome, cancel, progress] = ["outcome", "cancel", "progress"].map(byId);
  const isEager = "eager" in form.dataset;
  let [isRunning, isOutdated, typing] = [false, false, 0];

  async function run() {
    // A second click on Run must not repeat an INSERT.
    isOutdated = isRunning && isEager;
    if (isRunning) return;
    const parameters = new URLSearchParams({ job });
    new FormData(form).forEach((value, name) => parameters.set(name, String(value)));
    [isRunning, cancel.hidden, outcome.ariaBusy, progress.textContent] = [true, false, "true", "Working…"];
    const text = await fetch(`${form.action}?${parameters}`, { method: "POST" })
      .then((reply) => reply.text())
      .catch(() => null);
    [isRunning, cancel.hidden, outcome.ariaBusy, progress.textContent] = [false, true, "false", ""];
    byId("lost").hidden = text !== null;
    if (text !== null) outcome.replaceChildren(...parse(text).body.childNodes);
    if (isOutdated) run();
  }

  function stop() {
    isOutdated = false;
    if (isRunning) fetch(`/cancel?job=${job}`, { method: "POST", keepalive: true }).catch(() => null);
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    run();
  };
  form.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    if (event.key === "Escape") stop();
  };
  cancel.onclick = stop;
  addEventListener("pagehide", stop);
  if (!isEager) return;
  form.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => form.checkValidity() && run(), TYPING_MS);
  };
  run();
}

if (byId("live")) keepLive(byId("live"));
if (byId("job")) runAsJob(/** @type {HTMLFormElement} */ (byId("job")));
