// Pieces that several views use.

import { address, routeOf } from "./address.js";
import { h, svg } from "./dom.js";
import { SECOND, capital, count, duration, moment, spaced, visible } from "./format.js";
import { STANDINGS, standingName } from "./words.js";

// Each state has a shape of its own, so that none depends on colour.
const SHAPES = {
  quarantined: ["M5.1 1h5.8L15 5.1v5.8L10.9 15H5.1L1 10.9V5.1z", "M5.5 5.5l5 5m0-5l-5 5"],
  past: ["M5.4 1.7h5.2l3.7 3.7v5.2l-3.7 3.7H5.4l-3.7-3.7V5.4z", "M5.8 5.8l4.4 4.4m0-4.4l-4.4 4.4"],
  suspect: ["M8 1l7.6 13.6H.4z", "M8 6v3.6m0 2.6v.1"],
  silent: ["M2 2h12v12H2z", "M5 8h6"],
  unchecked: [
    "M8 1.7a6.3 6.3 0 100 12.6A6.3 6.3 0 008 1.7z",
    "M6.2 6.4a1.8 1.8 0 112.7 1.6c-.6.3-.9.6-.9 1.2M8 11.4v.1",
  ],
  trusted: ["M8 1a7 7 0 100 14A7 7 0 008 1z", "M4.8 8.2l2.2 2.2 4.2-4.6"],
  learning: ["M8 .5L15.5 8 8 15.5.5 8z", "M5 8h.1M8 8h.1M11 8h.1"],
};

export function icon(state, labelled = false) {
  const [body, mark] = SHAPES[state];
  const role = labelled ? { role: "img", "aria-label": standingName(state) } : { "aria-hidden": "true" };
  return svg(
    "svg",
    { class: `icon ${state}`, viewBox: "0 0 16 16", ...role },
    svg("path", { d: body }),
    svg("path", { d: mark }),
  );
}

export const badge = (state) => h("span", { class: `badge ${state}` }, icon(state), capital(standingName(state)));
export const named = (text) => h("bdi", { class: "name" }, visible(text));

export const sourceLink = (place, source) => h("a", { href: address({ ...place, source }) }, named(source));
export const itemLink = ({ fleet, stream }, item) => h("a", { href: address({ item, fleet, stream }) }, named(item));
export const fleetLink = ({ fleet, stream }) => h("a", { href: address({ fleet, stream }) }, named(fleet));

/** Leads to the list, narrowed to some of a fleet's sources. The subject stays, unless it is one source. */
export const listLink = (place, filter, text) =>
  h("a", { href: address({ ...routeOf(place), source: undefined }, filter) }, text);

const NAMES_SHOWN = 12;

/** The first few of `total` sources, and a link to the whole `group` if they are not all. */
export function sourceLinks(place, sources, total = sources.length, group = "") {
  const shown = group ? sources.slice(0, NAMES_SHOWN) : sources;
  const rest = total - shown.length;
  return h(
    "ul",
    { class: "inline" },
    shown.map((source) => h("li", null, sourceLink(place, source))),
    rest > 0 && h("li", null, listLink(place, { group }, `and ${count(rest)} more`)),
  );
}

/** Says so if a list holds fewer than there are. */
export const cutShort = (shown, total, ...advice) =>
  total > shown && aside(`These are ${count(shown)} of ${count(total)}. `, advice);

export const pageOf = (route) => (/^[1-9]\d{0,8}$/.test(route.page) ? Number(route.page) : 1);

/** Links to the pages before and after that of a table's route, where it has `total` rows. */
export function pageLinks(route, size, total) {
  const page = pageOf(route);
  const last = Math.max(Math.ceil(total / size), 1);
  const link = (label, to) => h("a", { href: address({ ...route, page: String(to) }) }, label);
  return (
    (last > 1 || page > 1) &&
    h(
      "nav",
      { class: "pages", "aria-label": "Pages" },
      page <= last &&
        h("span", null, `${count((page - 1) * size + 1)}–${count(Math.min(page * size, total))} of ${count(total)}`),
      page > 1 && link("Previous", Math.min(page - 1, last)),
      page < last && link("Next", page + 1),
    )
  );
}

/** The first `most` of a list, and the rest behind a line that counts them. `draw` takes a part of the list. */
export function folded(list, most, draw, word = "more") {
  const rest = list.slice(most);
  return [
    draw(list.slice(0, most)),
    rest.length > 0 && h("details", null, h("summary", null, `${count(rest.length)} ${word}`), draw(rest)),
  ];
}

export function tally(states) {
  const present = STANDINGS.filter((state) => states[state]);
  return h(
    "ul",
    { class: "tally" },
    present.map((state) => h("li", null, icon(state), h("b", null, count(states[state])), ` ${standingName(state)}`)),
  );
}

export const section = (title, ...body) => h("section", { "data-key": title }, h("h3", null, title), body);
export const viewHeader = (title, ...beside) =>
  h("header", { class: "subject" }, h("h2", { id: "subject", tabindex: -1 }, title), beside);
export const aside = (...text) => h("p", { class: "aside" }, text);
export const notice = (state, title, ...text) =>
  h("div", { class: `notice ${state}` }, icon(state), h("p", null, h("b", null, `${title}. `), text));

/** Each figure is a label, a value and perhaps a remark. */
export function figures(list) {
  const one = ([label, value, remark]) =>
    h("div", null, h("dt", null, label), h("dd", null, value, remark && h("small", null, remark)));
  return h("dl", { class: "figures" }, list.filter(Boolean).map(one));
}

/** Every column after the first `words` holds numbers. */
export function table(heads, rows, words = 1) {
  const cells = (tag, row) =>
    h(
      "tr",
      null,
      row.map((cell, at) => h(tag, { class: at >= words && "number" }, cell)),
    );
  return h(
    "div",
    { class: "scrolls" },
    h(
      "table",
      null,
      h("thead", null, cells("th", heads)),
      h(
        "tbody",
        null,
        rows.map((row) => cells("td", row)),
      ),
    ),
  );
}

/** @param {number | null} threshold */
export function meter(label, share, text, state, threshold = null) {
  const along = (part) => `${100 * Math.min(Math.max(part, 0), 1)}%`;
  const bar = svg(
    "svg",
    { class: `bar ${state}`, "aria-hidden": "true" },
    svg("rect", { class: "track", y: 3, width: "100%", height: 6, rx: 3 }),
    svg("rect", { y: 3, width: along(share), height: 6, rx: 3 }),
    threshold !== null && svg("line", { x1: along(threshold), x2: along(threshold), y2: 12 }),
  );
  return h("div", { class: "meter" }, h("span", null, label), h("b", null, text), bar);
}

const ORDERS = {
  quarantine: "Quarantined",
  release: "Released",
  relearn: "Told to relearn",
  real: "Believed",
  reference: "Made a reference instrument",
  group: "Moved",
};

function eventText(event) {
  if (event.kind === "action") {
    const mute = event.seconds ? `Muted for ${duration(event.seconds * SECOND)}` : "Unmuted";
    return [h("b", null, event.undo ? "An order was taken back" : (ORDERS[event.verb] ?? mute)), " by an operator"];
  }
  const title = { source: event.state, diagnosis: "new diagnosis" }[event.kind] ?? spaced(event.kind);
  return [event.kind === "source" && icon(event.state), h("b", null, capital(title)), `: ${visible(event.summary)}`];
}

const EVENTS_AT_FIRST = 6;

/** Newest first. With `zooms`, a time is a button that shows the chart around it. */
function timeline(events, now, zooms) {
  const entry = (event) => {
    const when = moment(event.time_ms, now);
    const button = {
      class: "link",
      "data-do": "zoom",
      "data-from": event.since_ms ?? event.time_ms,
      "data-to": event.time_ms,
      title: "Show in the chart",
    };
    return h(
      "li",
      null,
      zooms ? h("button", button, when) : h("span", null, when),
      h("p", null, event.text ?? eventText(event)),
    );
  };
  return folded(events, EVENTS_AT_FIRST, (part) => h("ol", { class: "timeline" }, part.map(entry)), "earlier");
}

/** A view's `events`, and after them any `oldest` entries of its own. */
export function historySection(view, oldest = []) {
  const events = [...view.events, ...oldest];
  return (
    events.length > 0 &&
    section(
      "History",
      timeline(events, view.now, Boolean(view.points)),
      view.event_count > view.events.length &&
        aside(`The latest ${count(view.events.length)} of ${count(view.event_count)} events are shown.`),
    )
  );
}
