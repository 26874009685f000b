// What each key and click does, and the page's start.

import { address } from "./address.js";
import { app, backend, report, root } from "./app.js";
import { filterBy, followAddress, openMatch, showSpan } from "./navigation.js";
import { confirmOrder } from "./orders.js";
import { refresh } from "./refresh.js";
import { lookAt, render } from "./render.js";
import { drawn } from "./series.js";

const TYPING_MS = 150;

const CLICKS = {
  range: ({ range }) => showSpan({ range, zoom: null }),
  zoom({ from, to }) {
    showSpan({ range: null, zoom: [Number(from), Number(to)] });
    document.getElementById("series")?.scrollIntoView({ block: "nearest" });
  },
  async page({ offset }) {
    await filterBy({ offset: Number(offset) });
    document.getElementById("sources")?.scrollTo({ top: 0 });
  },
  everywhere: () => filterBy({ group: undefined, fleet: undefined, stream: undefined }),
  fleets() {
    app.allFleets = !app.allFleets;
    render();
  },
  async order(asked) {
    const view = app.subject;
    if (!view || !(await confirmOrder(backend, asked, view))) return;
    const gone = asked.verb === "forget" || [asked.verb, asked.standing].includes("group");
    // The source stays on show, so that the order's effect is seen, unless the reader has moved on.
    if (app.chosen && (!gone || address(app.route) !== address(view))) refresh();
    else if (!gone) location.hash = address(view);
    else if (app.chosen) location.hash = "";
    else followAddress();
  },
};

root.addEventListener("click", ({ target }) => {
  const button = target instanceof Element && target.closest("[data-do]:not([aria-disabled=true])");
  if (button instanceof HTMLElement || button instanceof SVGElement) CLICKS[button.dataset.do](button.dataset);
});

let typingTimer;
root.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement)) return;
  if (target.id === "state") filterBy({ state: target.value });
  if (target.id !== "search") return;
  Object.assign(app.filter, { q: target.value, offset: 0 });
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => filterBy({}), TYPING_MS);
});

root.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!(event.target instanceof HTMLFormElement)) return;
  backend.token = String(new FormData(event.target).get("token")).trim();
  refresh();
});

/** @param {PointerEvent} event */
function timeUnder({ target, clientX }) {
  const box = target instanceof Element && target.closest("#series")?.getBoundingClientRect();
  const { plot, times } = drawn;
  if (!box || !plot || !times.length) return null;
  const distance = (time) => Math.abs(plot.x(time) - ((clientX - box.left) * plot.width) / box.width);
  return times.reduce((best, time) => (distance(time) < distance(best) ? time : best));
}

function followPointer(event) {
  const cursor = timeUnder(event);
  if (cursor !== app.look.cursor) lookAt({ cursor });
}

root.addEventListener("pointermove", followPointer);
root.addEventListener("pointerdown", followPointer);

const sourceAnchors = () => [...(document.getElementById("sources")?.querySelectorAll("a") ?? [])];

/** Where a key leads among `length` things from the one `at`, or undefined for any other key. */
function stepped(key, at, length, [back, forth]) {
  const to = { [back]: at - 1, [forth]: at + 1, PageUp: at - 10, PageDown: at + 10, Home: 0, End: length - 1 }[key];
  return to === undefined ? undefined : Math.min(Math.max(to, 0), length - 1);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!(target instanceof Element) || event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog"))
    return;
  const links = sourceAnchors();
  let act;
  if (key === "/" && !target.matches("input")) {
    act = () => /** @type {HTMLInputElement | null} */ (document.getElementById("search"))?.select();
  } else if (target instanceof HTMLInputElement && target.id === "search" && !event.isComposing) {
    act = { ArrowDown: () => links[0]?.focus(), Enter: () => openMatch(target.value) }[key];
  } else if (target instanceof HTMLAnchorElement && links.includes(target)) {
    const to = stepped(key, links.indexOf(target), links.length, ["ArrowUp", "ArrowDown"]);
    if (to !== undefined) act = () => links[to].focus();
  } else if (target.id === "series") {
    const times = [...new Set(drawn.times)];
    const at = times.indexOf(app.look.cursor ?? NaN);
    const to = stepped(key, at < 0 ? times.length : at, times.length, ["ArrowLeft", "ArrowRight"]);
    if (to !== undefined) act = () => lookAt({ cursor: times[to] });
  }
  if (act) {
    event.preventDefault();
    act();
  }
});

document.addEventListener("visibilitychange", () => document.hidden || report || refresh());
history.scrollRestoration = "manual";
// Unlike `hashchange`, this also comes between two entries that have one address.
addEventListener("popstate", followAddress);
addEventListener("resize", render);
render();
followAddress();
