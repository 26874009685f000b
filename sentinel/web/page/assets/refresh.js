// Fetching what is on show, and keeping it up to date.

import { address, pathOf, routeOf } from "./address.js";
import { app, backend, report } from "./app.js";
import { statusOf } from "./backend.js";
import { FINDINGS_A_PAGE, findingsLead } from "./findings.js";
import { fetchHealth } from "./health.js";
import { pageOf } from "./parts.js";
import { fetchList } from "./list.js";
import { fleetsOf, hasLapsed } from "./overview.js";
import { render } from "./render.js";
import { FLAGGED, troubles } from "./words.js";

const REFRESH_MS = 2000;
const LABELLERS_SHOWN = 10;
const ATTACKED_ITEMS = 100;

/** A flagged source stays on show while it is flagged, so that it cannot change under a reader's eyes. */
function defaultRoute(status, listed) {
  const unfiltered = !app.filter.q && !app.filter.state && !app.filter.offset;
  const worst = listed.sources[0];
  const staying =
    app.subject?.state === "quarantined" || (FLAGGED.includes(app.subject?.state) && worst?.state !== "quarantined");
  if (app.subject && (!unfiltered || (staying && !app.subject.muted))) return app.route;
  const [first] = fleetsOf(status);
  if (findingsLead) return { view: "findings" };
  const fleetFirst = first && (troubles(first).length > 0 || hasLapsed(first)) && worst?.state !== "quarantined";
  const flagged = worst && !worst.muted && FLAGGED.includes(worst.state);
  const { source, fleet, stream } = (flagged && !fleetFirst ? worst : first) ?? {};
  // One fake rater is like the next. What they attack is the news.
  return { source: worst?.direction ? undefined : source, fleet, stream };
}

/** The route's subject, and what else its view draws on. */
async function fetchSubject(route, status) {
  const path = pathOf(route);
  if (path === "health") return { subject: { ...(await fetchHealth(backend, route, status)), ...route } };
  if (path === "findings") {
    const page = { limit: FINDINGS_A_PAGE, offset: (pageOf(route) - 1) * FINDINGS_A_PAGE };
    return { subject: { ...(await backend.get(path, page)), ...route } };
  }
  const subject = path ? await backend.get(path, route) : null;
  const place = { fleet: subject?.fleet, stream: subject?.stream };
  const kind = path === "fleet" && subject?.kind;
  if (subject && path === "item") {
    const { events = [], event_count = 0 } = (await backend.get("fleet", place)) ?? {};
    const own = events.filter((event) => event.item === subject.item);
    return { subject: { ...subject, events: own, partial: event_count > events.length } };
  }
  if (kind === "items") {
    const { sources } = await backend.get("sources", {
      ...place,
      state: "quarantined,suspect",
      limit: LABELLERS_SHOWN,
    });
    return { subject, flagged: sources };
  }
  if (kind === "ratings") {
    const { items } = await backend.get("items", { stream: place.stream, limit: ATTACKED_ITEMS });
    return { subject, attacked: items };
  }
  return { subject };
}

async function load() {
  const [status, listed] = await Promise.all([backend.get("status", { brief: 1 }), fetchList(backend, app.filter)]);
  const route = app.chosen ? app.route : defaultRoute(status, listed);
  const { subject, flagged = [], attacked = [] } = await fetchSubject(route, status);
  return { status, listed, subject, route: routeOf(subject ?? route), extras: { flagged, attacked } };
}

/** Faults grow and shrink, but rows of one state keep their order while somebody is about to choose one. */
function steadied(rows) {
  if (!document.querySelector("#sources:hover, #sources :focus-visible")) return rows;
  const before = app.listed.sources.map((row) => address(row));
  const group = (row) =>
    rows.findIndex((other) => ["state", "checked", "muted"].every((key) => other[key] === row[key]));
  return [...rows].sort((a, b) => group(a) - group(b) || before.indexOf(address(a)) - before.indexOf(address(b)));
}

let latestRefresh = 0;
let refreshTimer;

/** Of refreshes that overlap, only the last one begun is shown. */
export async function refresh(routine = false) {
  const number = ++latestRefresh;
  const started = performance.now();
  clearTimeout(refreshTimer);
  try {
    const { extras, ...loaded } = await load();
    if (number !== latestRefresh) return;
    if (app.filter.offset && !loaded.listed.sources.length) {
      app.filter.offset = 0;
      return refresh();
    }
    if (routine && !app.filter.q) loaded.listed.sources = steadied(loaded.listed.sources);
    Object.assign(app, loaded, { lost: false, locked: false, heardAt: Date.now() });
    Object.assign(app.look, extras);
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
