// The page's address holds the view: the subject, the chart's range and the list's filter.

/**
 * @typedef {object} Route
 * @property {string} [source]
 * @property {string} [item]
 * @property {string} [fleet]
 * @property {string} [stream]
 * @property {string} [view] One of `TABLES`, which alone have the next three.
 * @property {string} [period]
 * @property {string} [sort]
 * @property {string} [page]
 *
 * @typedef {{ range: string | null, zoom: number[] | null }} Span A range by its name, or the times to zoom to.
 *
 * @typedef {object} Filter
 * @property {string} q
 * @property {string} state
 * @property {number} offset
 * @property {string} [group] Some sources of one fleet, such as the fakes who rated an item.
 * @property {string} [fleet]
 * @property {string} [stream]
 */

const ROUTE_NAMES = ["source", "item", "fleet", "stream", "view", "period", "sort", "page"];
const TABLES = ["findings", "health"];
// No date lies further from 1970.
const LAST_MS = 8e15;

/**
 * @param {Route} place Or any view that has a route's names among its own.
 * @returns {Route}
 */
export function routeOf(place) {
  const { source, item, fleet, stream, view, period, sort, page } = place;
  // A rater's `item` is its target.
  if (typeof source === "string") return { source, fleet, stream };
  return view && TABLES.includes(view) ? { view, period, sort, page } : { item, fleet, stream };
}

/** Of a source, an item, a fleet or a table, with `more` to say of the chart and the list. */
export function address(place, more = {}) {
  const fields = [
    ...Object.entries(routeOf(place)).filter(([, name]) => typeof name === "string"),
    ...Object.entries(more).filter(([, value]) => value),
  ];
  return `#${new URLSearchParams(fields)}`;
}

/**
 * @param {Route} route
 * @param {Span} span
 * @param {Filter} filter
 */
export function viewAddress(route, { range, zoom }, { q, state, group }) {
  return address(route, { range, zoom: zoom?.join("_"), q, state, group });
}

export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const text = (name) => given.get(name) ?? undefined;
  const times = text("zoom")?.split("_").map(Number) ?? [];
  const sound = times.length === 2 && times[0] <= times[1] && times.every((ms) => Math.abs(ms) < LAST_MS);
  return {
    route: routeOf(Object.fromEntries(ROUTE_NAMES.map((name) => [name, text(name)]))),
    span: { range: given.get("range"), zoom: sound ? times : null },
    q: text("q"),
    state: text("state"),
    group: text("group"),
    token: text("token"),
  };
}

/** The path of the API that describes a route's subject, if it names one. */
export const pathOf = (route) => route.view ?? ["source", "item", "fleet"].find((name) => route[name] !== undefined);
