// Acting on a source. Each order is confirmed in a dialog that names the source and says what will follow.

import { Refusal, statusOf } from "./backend.js";
import { byId, h } from "./dom.js";
import { capital, visible } from "./format.js";
import { named } from "./parts.js";

// For each: its name, the word for it when done, and what follows.
const VERBS = {
  mute: ["Mute", "Muted", "It raises no alert for a while. It is judged as before, and its bad records stay bad."],
  unmute: ["Unmute", "Unmuted", "It raises alerts again."],
  quarantine: [
    "Quarantine",
    "Quarantined",
    "Its records are bad until you release it, and no other source is judged against it.",
  ],
  release: [
    "Release",
    "Released",
    "The suspicion is dropped. What was learned about it is kept, so a fault that goes on is found again.",
  ],
  relearn: [
    "Relearn",
    "Relearning",
    "For a source that was recalibrated or moved. What was learned about it is dropped, and it earns trust anew.",
  ],
  forget: [
    "Forget",
    "Forgot",
    "It is removed with its history, which cannot be undone. If it sends again, it is a newcomer.",
  ],
};
const MUTES = { "1 hour": 3600, "8 hours": 8 * 3600, "24 hours": 86400, "7 days": 7 * 86400, "30 days": 30 * 86400 };
const TOAST_MS = 6000;
let toastTimer;

function toast(text) {
  const element = byId("toast", HTMLElement);
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), TOAST_MS);
}

export function tokenField() {
  return h(
    "label",
    { class: "field" },
    "Token",
    h("input", { name: "token", type: "password", required: true, autocomplete: "current-password" }),
    h("small", null, "Run ", h("code", null, "sentinel token"), " where the daemon runs."),
  );
}

function orderForm(verb, view) {
  const [label, , consequence] = VERBS[verb];
  const length = ([name, seconds]) => h("option", { value: seconds, selected: seconds === 86400 }, name);
  return h(
    "form",
    null,
    h("h2", { id: "dialog-title" }, `${label} `, named(view.source), "?"),
    h("p", null, consequence),
    verb === "mute" &&
      h("label", { class: "field" }, "For", h("select", { name: "seconds" }, Object.entries(MUTES).map(length))),
    view.other_fleets.length > 0 &&
      h(
        "label",
        null,
        h("input", { name: "everywhere", type: "checkbox" }),
        " In all its fleets, and not only in ",
        named(view.fleet),
      ),
    h("p", { class: "error", role: "alert" }),
    h(
      "div",
      { class: "actions" },
      h("button", { type: "button", name: "cancel" }, "Cancel"),
      h("button", { class: verb === "forget" ? "primary grave" : "primary" }, label),
    ),
  );
}

/** Resolves when the dialog closes, to whether the order was carried out. */
export function confirmOrder(backend, verb, view) {
  const dialog = byId("dialog", HTMLDialogElement);
  const form = orderForm(verb, view);
  const error = form.querySelector(".error");
  const askForToken = () => form.elements.token ?? error.before(tokenField());
  let [done, waiting] = [false, false];
  if (!backend.token) askForToken();
  form.elements.cancel.addEventListener("click", () => dialog.close());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (waiting) return;
    const { token, seconds, everywhere } = form.elements;
    if (token) backend.token = token.value.trim();
    const order =
      verb === "unmute" ? { verb: "mute", seconds: 0 } : { verb, seconds: seconds && Number(seconds.value) };
    try {
      waiting = true;
      await backend.act({
        ...order,
        source: view.source,
        stream: view.stream,
        fleet: everywhere?.checked ? null : view.fleet,
      });
      done = true;
      dialog.close();
      toast(`${VERBS[verb][1]} ${visible(view.source)}.`);
    } catch (refusal) {
      error.textContent =
        refusal instanceof Refusal
          ? `${capital(refusal.message)}.`
          : "The daemon did not answer, so this may not have been done.";
      if (statusOf(refusal) === 401) {
        error.textContent = "That is not this daemon's token.";
        askForToken();
        form.elements.token.select();
      }
    } finally {
      waiting = false;
    }
  });
  dialog.replaceChildren(form);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(done), { once: true }));
}
