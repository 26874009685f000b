// The page's state, how it is kept up to date, and what each key and click does.

import { LiveBackend, ReportBackend, statusOf } from "./backend.js";
import { byId, h, patch, svg } from "./dom.js";
import { fleetView } from "./fleet.js";
import { calendar, clockTime, visible, zoneName } from "./format.js";
import { confirmOrder, tokenField } from "./orders.js";
import { PAGE_SIZE, fleetCards, fleetsOf, headline, notices, period, sourceList, verdictOf } from "./overview.js";
import { address, aside, named, notice } from "./parts.js";
import { patterns } from "./plot.js";
import { drawn, seriesChart } from "./series.js";
import { sourceView } from "./source.js";
import { FLAGGED, troubles } from "./words.js";

const REFRESH_MS = 2000;
const TYPING_MS = 150;

const root = byId("app", HTMLElement);
const embedded = document.getElementById("report");
const backend = embedded ? new ReportBackend(JSON.parse(embedded.textContent)) : new LiveBackend();
const { report } = backend;
if (report) Object.assign(calendar, { utc: true, rowOne: report.timed ? null : report.first_ms });

/**
 * @typedef {any} View An answer of the API, or null until it has come.
 * @typedef {{ source?: string, fleet?: string, stream?: string }} Route
 * @typedef {object} App
 * @property {View} status
 * @property {View} listed
 * @property {Route} route What is on show. While the address names nothing, it is the worst source, or else a fleet.
 * @property {boolean} chosen
 * @property {View} subject
 * @property {{ q: string, state: string, offset: number, fleet?: string, stream?: string }} filter
 * @property {Look} look
 * @property {boolean} allFleets
 * @property {boolean} locked
 * @property {number | null} heardAt
 * @property {boolean} lost
 *
 * @typedef {object} Look How the subject is drawn.
 * @property {number} width
 * @property {string | null} range
 * @property {number[] | null} zoom
 * @property {number | null} cursor
 * @property {View[]} flagged
 * @property {boolean} canAct
 */

/** @type {App} */
const app = {
  status: null,
  listed: null,
  route: {},
  chosen: false,
  subject: null,
  filter: { q: "", state: "", offset: 0, fleet: undefined, stream: undefined },
  look: { width: 800, range: null, zoom: null, cursor: null, flagged: [], canAct: !report },
  allFleets: false,
  locked: false,
  heardAt: null,
  lost: false,
};

function topBar() {
  const logo = svg(
    "svg",
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("circle", { cx: 8, cy: 8, r: 6.5 }),
    svg("circle", { cx: 8, cy: 8, r: 1.2 }),
  );
  const live = app.lost ? "Not connected" : app.heardAt && `Live, ${clockTime(app.heardAt, true)}`;
  const about = report
    ? h("p", null, h("b", null, named(report.title)), ` ${period(report)}`)
    : !app.locked && h("p", { class: app.lost ? "live lost" : "live" }, live);
  return h("header", { class: "top" }, h("a", { class: "brand", href: "#" }, logo, "Sentinel"), about);
}

function signIn() {
  const wrong = backend.token && h("p", { class: "error", role: "alert" }, "That is not this daemon's token.");
  return h(
    "form",
    { id: "sign-in", class: "panel" },
    h("h1", null, "This page needs the token"),
    tokenField(),
    wrong,
    h("button", { class: "primary" }, "Open"),
  );
}

function subjectPanel() {
  const { subject, route, look } = app;
  const unknown = [
    h("h2", { id: "subject", tabindex: -1 }, named(route.source ?? route.fleet)),
    aside(
      report
        ? "This report does not hold it."
        : "It is not known. It may have been forgotten, or may not have sent anything yet.",
    ),
  ];
  const body = subject ? (subject.source === undefined ? fleetView : sourceView)(subject, look) : unknown;
  return h(
    "article",
    { class: "panel detail" },
    h("a", { class: "back", href: "#" }, "← All sources"),
    h("div", { id: "sheet", "data-key": address(subject ?? route) }, body),
  );
}

function content() {
  const { status } = app;
  const since = app.heardAt ? `What follows is from ${clockTime(app.heardAt, true)}. ` : "";
  const lost =
    app.lost &&
    h(
      "div",
      { role: "alert", "data-key": "lost" },
      notice("quarantined", "The daemon does not answer", `${since}The page keeps trying.`),
    );
  if (app.locked) return signIn();
  if (!status) return lost;
  return [
    lost,
    headline(status, report),
    h("div", { "data-key": "notices" }, notices(status, report)),
    fleetsOf(status).length > 0 && [
      fleetCards(status, app.route, app.allFleets),
      h("div", { class: "split", "data-key": "split" }, sourceList(app, report), subjectPanel()),
    ],
    h("footer", { class: "aside" }, `Sentinel ${status.version}. ${zoneName()}`),
  ];
}

function render() {
  patch(
    root,
    patterns(),
    topBar(),
    h("main", { class: [app.chosen && "chosen", app.lost && "stale"].filter(Boolean).join(" ") }, content()),
  );
  const summary = app.lost ? "Not connected" : app.status && !app.locked && verdictOf(app.status, report)[1];
  document.title = [summary, report && visible(report.title), "Sentinel"].filter(Boolean).join(" · ");
  const width = document.getElementById("sheet")?.clientWidth;
  if (width && Math.abs(width - app.look.width) > 20) {
    app.look.width = width;
    render();
  }
}

/** A flagged source stays on show while it is flagged, so that it cannot change under a reader's eyes. */
function defaultRoute(status, listed) {
  const unfiltered = !app.filter.q && !app.filter.state && !app.filter.offset;
  const worst = listed.sources[0];
  const staying =
    app.subject?.state === "quarantined" || (FLAGGED.includes(app.subject?.state) && worst?.state !== "quarantined");
  if (app.subject && (!unfiltered || (staying && !app.subject.muted))) return app.route;
  const [first] = fleetsOf(status);
  const fleetFirst = first && troubles(first).length > 0 && worst?.state !== "quarantined" && !worst?.past_fault;
  const flagged = worst && !worst.muted && (FLAGGED.includes(worst.state) || worst.past_fault);
  const { source, fleet, stream } = (flagged && !fleetFirst ? worst : first) ?? {};
  // One fake rater is like the next. What they attack is the news.
  return { source: worst?.direction ? undefined : source, fleet, stream };
}

async function load() {
  const [status, listed] = await Promise.all([
    backend.get("status", { brief: 1 }),
    backend.get("sources", { ...app.filter, limit: PAGE_SIZE }),
  ]);
  const route = app.chosen ? app.route : defaultRoute(status, listed);
  const path = route.source !== undefined ? "source" : route.fleet !== undefined && "fleet";
  const subject = path ? await backend.get(path, route) : null;
  const labellers = path === "fleet" && subject?.kind === "items";
  const flagged = labellers
    ? (await backend.get("sources", { ...route, state: "quarantined,suspect", limit: 10 })).sources
    : [];
  return {
    status,
    listed,
    subject,
    flagged,
    route: subject ? { source: subject.source, fleet: subject.fleet, stream: subject.stream } : route,
  };
}

/** Faults grow and shrink, but rows of one state keep their order while somebody is about to choose one. */
function steadied(rows) {
  if (!document.querySelector("#sources:hover, #sources :focus-visible")) return rows;
  const before = app.listed.sources.map(address);
  const group = (row) => rows.findIndex((other) => other.state === row.state && other.muted === row.muted);
  return [...rows].sort((a, b) => group(a) - group(b) || before.indexOf(address(a)) - before.indexOf(address(b)));
}

let latestRefresh = 0;
let refreshTimer;

/** Of refreshes that overlap, only the last one begun is shown. */
async function refresh(routine = false) {
  const number = ++latestRefresh;
  const started = performance.now();
  clearTimeout(refreshTimer);
  try {
    const { flagged, ...loaded } = await load();
    if (number !== latestRefresh) return;
    if (app.filter.offset && !loaded.listed.sources.length) return filterBy({});
    if (routine) loaded.listed.sources = steadied(loaded.listed.sources);
    Object.assign(app, loaded, { lost: false, locked: false, heardAt: Date.now() });
    app.look.flagged = flagged;
  } catch (error) {
    if (number !== latestRefresh) return;
    Object.assign(app, { locked: statusOf(error) === 401, lost: statusOf(error) !== 401 });
  }
  // A slow daemon is asked less often, and a hidden tab asks only to keep its title true.
  const wait = Math.max(
    document.hidden ? 15 * REFRESH_MS : REFRESH_MS,
    Math.min(4 * (performance.now() - started), 5 * REFRESH_MS),
  );
  if (!report && !app.locked) refreshTimer = setTimeout(refresh, wait, true);
  render();
}

function filterBy(changes) {
  Object.assign(app.filter, { offset: 0 }, changes);
  return refresh();
}

async function followAddress(event) {
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has("token") && !report) {
    backend.token = given.get("token") ?? "";
    given.delete("token");
    history.replaceState(null, "", `#${given}`);
  }
  const [source, fleet, stream] = ["source", "fleet", "stream"].map((name) => given.get(name) ?? undefined);
  Object.assign(app, { route: { source, fleet, stream }, chosen: (source ?? fleet) !== undefined });
  Object.assign(app.look, { range: null, zoom: null, cursor: null });
  if (!app.chosen) app.subject = null;
  if (source === undefined && (fleet !== undefined || app.filter.fleet !== undefined))
    Object.assign(app.filter, { fleet, stream, offset: 0 });
  await refresh();
  if (!event) return;
  // On a phone the subject takes the list's place, and a link that was followed may be gone.
  const focused = document.activeElement;
  const inSight =
    focused instanceof HTMLElement && focused.offsetParent !== null && focused.closest(".list, .fleets, .top");
  if (app.chosen && !inSight) document.getElementById("subject")?.focus({ preventScroll: true });
  if (!inSight || (document.getElementById("sheet")?.getBoundingClientRect().top ?? 0) < 0) scrollTo(0, 0);
}

function lookAt(changes) {
  Object.assign(app.look, changes);
  const figure = document.getElementById("series")?.parentNode;
  if (figure) patch(figure, ...seriesChart(app.subject, app.look).childNodes);
}

const CLICKS = {
  range: ({ range }) => lookAt({ range, zoom: null }),
  zoom({ from, to }) {
    lookAt({ zoom: [Number(from), Number(to)] });
    document.getElementById("series")?.scrollIntoView({ block: "nearest" });
  },
  async page({ offset }) {
    await filterBy({ offset: Number(offset) });
    document.getElementById("sources")?.scrollTo({ top: 0 });
  },
  everywhere: () => filterBy({ fleet: undefined, stream: undefined }),
  fleets() {
    app.allFleets = !app.allFleets;
    render();
  },
  async order({ verb }) {
    const view = app.subject;
    if (!(await confirmOrder(backend, verb, view))) return;
    // The source stays on show, so that the order's effect is seen.
    const next = verb === "forget" ? "" : address(view);
    if (location.hash === next) refresh();
    else location.hash = next;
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
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => filterBy({ q: target.value }), TYPING_MS);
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
  } else if (target instanceof HTMLInputElement && target.id === "search" && links.length) {
    act = {
      ArrowDown: () => links[0].focus(),
      Enter: () => filterBy({ q: target.value }).then(() => sourceAnchors()[0]?.click()),
    }[key];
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
addEventListener("hashchange", followAddress);
addEventListener("resize", render);
render();
followAddress();
