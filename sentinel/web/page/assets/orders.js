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
  real: [
    "Believe",
    "Believing",
    "This change was true. Its readings are learned, and its like raises no alarm again. Another fault still does.",
  ],
  reference: [
    "Vouch for",
    "Vouched for",
    "As a reference instrument, it is believed against a majority that leaves it. It can still be found stuck.",
  ],
  group: [
    "Move",
    "Moved",
    "It leaves this fleet, and is learned anew from its next reading: alone, or among the others in its group.",
  ],
  undo: ["Take back the order for", "Took back the order for", "It is judged as if the order had not been given."],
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
    h(
      "small",
      null,
      "Run ",
      h("code", null, "sentinel token"),
      " where the daemon runs, with the same ",
      h("code", null, "--state"),
      " or ",
      h("code", null, "--config"),
      " if it has one.",
    ),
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
    verb === "relearn" &&
      view.reason === "operator" &&
      h("p", null, "An operator's quarantine stays until you release it."),
    verb === "mute" &&
      h("label", { class: "field" }, "For", h("select", { name: "seconds" }, Object.entries(MUTES).map(length))),
    verb === "group" &&
      h("label", { class: "field" }, "Group, or empty to be alone", h("input", { name: "group", autocomplete: "off" })),
    view.other_fleet_count > 0 &&
      h(
        "label",
        null,
        h("input", { name: "everywhere", type: "checkbox" }),
        " In all its fleets, and not only in ",
        named(view.fleet),
      ),
    h("p", { class: "error", role: "alert" }),
    h("p", { class: "pending", role: "status" }),
    h(
      "div",
      { class: "actions" },
      h("button", { type: "button", name: "cancel" }, "Cancel"),
      h("button", { class: verb === "forget" ? "primary grave" : "primary" }, verb === "undo" ? "Take back" : label),
    ),
  );
}

/** `standing` is the verb of the order that is taken back, and `at` a time within the episode concerned. */
function orderOf({ verb, standing, at }, view, { seconds, everywhere, group }) {
  const order = {
    unmute: { verb: "mute", seconds: 0 },
    undo: { verb: standing, undo: true, at },
  }[verb] ?? {
    verb,
    at,
    seconds: seconds && Number(seconds.value),
    group: group && (group.value.trim() || view.source),
  };
  return { ...order, source: view.source, stream: view.stream, fleet: everywhere?.checked ? null : view.fleet };
}

function refusalText(refusal) {
  if (statusOf(refusal) === 401) return "That is not this daemon's token.";
  // A proxy that gives up on the daemon says so itself.
  const refused = refusal instanceof Refusal && ![502, 504].includes(refusal.status);
  return refused ? `${capital(refusal.message)}.` : "The daemon did not answer, so this may or may not have been done.";
}

/**
 * Resolves to whether the order was carried out, once the dialog has closed and no answer is awaited.
 * An order that is sent cannot be called back, so nothing then offers to cancel it.
 */
export async function confirmOrder(backend, asked, view) {
  const { verb } = asked;
  const dialog = byId("dialog", HTMLDialogElement);
  const form = orderForm(verb, view);
  const error = form.querySelector(".error");
  const askForToken = () => form.elements.token ?? error.before(tokenField());
  const onShow = () => dialog.open && form.isConnected;
  let [outcome, waiting] = [Promise.resolve(false), false];

  function setWaiting(now) {
    waiting = now;
    for (const button of form.querySelectorAll("button")) button.setAttribute("aria-disabled", String(now));
    form.querySelector(".pending").textContent = now ? "The order is sent, and can no longer be cancelled." : "";
  }

  async function send() {
    if (form.elements.token) backend.token = form.elements.token.value.trim();
    error.textContent = "";
    setWaiting(true);
    try {
      await backend.act(orderOf(asked, view, form.elements));
      if (onShow()) dialog.close();
      toast(`${VERBS[verb][1]} ${visible(view.source)}.`);
      return true;
    } catch (refusal) {
      error.textContent = refusalText(refusal);
      // A browser lets a second Escape close any dialog.
      if (!onShow()) toast(`${VERBS[verb][0]} ${visible(view.source)}: ${error.textContent}`);
      if (statusOf(refusal) === 401) {
        askForToken();
        form.elements.token.select();
      }
      return false;
    } finally {
      setWaiting(false);
    }
  }

  if (!backend.token) askForToken();
  form.elements.cancel.addEventListener("click", () => waiting || dialog.close());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!waiting) outcome = send();
  });
  dialog.oncancel = (event) => {
    if (waiting) event.preventDefault();
  };
  dialog.replaceChildren(form);
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (waiting) toast(`${VERBS[verb][0]} ${visible(view.source)}: the order is sent, and is not cancelled.`);
  return outcome;
}
