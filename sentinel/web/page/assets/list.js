// The list of sources, with its search and its filters. A search also finds items.

import { address } from "./address.js";
import { consensusSentence, consensusStanding, isLabelled } from "./crowd.js";
import { h } from "./dom.js";
import { capital, count, counted, spaced, visible } from "./format.js";
import { total } from "./overview.js";
import { aside, cutShort, icon, named } from "./parts.js";
import { itemSentence, itemStanding } from "./ratings.js";
import { STANDINGS, hadFault, sentence, standingName, standingOf } from "./words.js";

export const PAGE_SIZE = 50;
const ITEMS_FOUND = 5;
// A name of more characters than this takes its row's whole width.
const SHORT_NAME = 28;

const ACCUSED = "quarantined,suspect";
export const STATE_CHOICES = ["", ACCUSED, ...STANDINGS];
const QUERIES = { unchecked: { state: "trusted", checked: "false" }, trusted: { state: "trusted", checked: "true" } };

/** The sources and the items that pass a filter, with the filter that they answer. */
export async function fetchList(backend, filter) {
  const asked = JSON.stringify(filter);
  const forItems = filter.q.trim() && !filter.state && !filter.group && !filter.offset;
  const [listed, found] = await Promise.all([
    backend.get("sources", { ...filter, ...QUERIES[filter.state], limit: PAGE_SIZE }),
    forItems
      ? backend.get("items", { q: filter.q, stream: filter.stream, limit: ITEMS_FOUND })
      : { total: 0, items: [] },
  ]);
  return { ...listed, found, asked };
}

function listRow(place, { standing, name, marks, text, muted = false }, selected, tabStop) {
  const link = h(
    "a",
    {
      href: address(place),
      class: [muted && "muted", name.length > SHORT_NAME && "long"].filter(Boolean).join(" ") || null,
      "aria-current": address(place) === selected && "true",
      tabindex: address(place) === tabStop ? 0 : -1,
    },
    icon(standing),
    h("b", null, named(name)),
    h("small", null, marks.filter(Boolean).join(" · ")),
    h("p", null, text),
  );
  return h("li", { "data-key": address(place) }, link);
}

function sourceEntry(row, status) {
  const now = status.streams.find((stream) => stream.stream === row.stream)?.now;
  const manyFleets = status.streams.length > 1 || status.streams[0]?.fleets.length > 1;
  const [past, standing] = [hadFault(row), standingOf(row)];
  return {
    standing: past ? "past" : standing,
    name: row.source,
    marks: [
      past && "had a fault",
      !(past && standing === "trusted") && standingName(standing),
      row.muted && "muted",
      manyFleets && visible(row.fleet),
    ],
    text: capital(sentence(row, now)),
    muted: row.muted,
  };
}

const itemEntry = (item) => ({
  standing: isLabelled(item) ? consensusStanding(item) : itemStanding(item),
  name: item.item,
  marks: [item.attacks?.length ? "item under attack" : "item"],
  text: isLabelled(item) ? consensusSentence(item) : itemSentence(item),
});

function groupName(group) {
  const [kind, ...rest] = group.split(":");
  const name = rest.join(":");
  const names = {
    item: ["the quarantined raters of ", named(name)],
    unchecked: `those not checked (${spaced(visible(name))})`,
    bin: `those that fill overfull range ${visible(name)}`,
    colluders: "one group that moves together",
  };
  return Object.hasOwn(names, kind) ? names[kind] : visible(group);
}

function filters(filter) {
  const label = (state) => (state === ACCUSED ? "Accused" : capital(standingName(state) || "any state"));
  const scope = filter.group ? groupName(filter.group) : filter.fleet !== undefined && ["in ", named(filter.fleet)];
  return [
    h(
      "div",
      { class: "filters", role: "search" },
      h("input", {
        id: "search",
        type: "search",
        placeholder: "Search sources",
        "aria-label": "Search sources",
        "aria-keyshortcuts": "/",
        autocomplete: "off",
        autocapitalize: "off",
        spellcheck: "false",
      }),
      h(
        "select",
        { id: "state", "aria-label": "State" },
        STATE_CHOICES.map((state) => h("option", { value: state }, label(state))),
      ),
    ),
    scope &&
      h(
        "p",
        { class: "scope" },
        h("span", null, "Only ", scope),
        h("button", { class: "link", "data-do": "everywhere" }, filter.group ? "Show all" : "Show all fleets"),
      ),
  ];
}

function listFooter({ status, listed, filter }, report) {
  const pager = (label, offset, possible) =>
    h("button", { "data-do": "page", "data-offset": offset, "aria-disabled": String(!possible) }, label);
  const last = filter.offset + listed.sources.length;
  const paged = listed.total > PAGE_SIZE;
  const unlisted = report && total(status.streams[0].sources) > report.sources.filter((row) => !row.expired).length;
  const counts = [
    listed.found.total > 0 && counted(listed.found.total, "item"),
    paged && `${count(filter.offset + 1)}–${count(last)} of ${count(listed.total)}`,
    !paged && listed.total > 0 && counted(listed.total, "source"),
  ];
  return h(
    "footer",
    null,
    h("span", { id: "total" }, counts.filter(Boolean).join(", ") || "No source matches."),
    paged && [
      pager("Previous", filter.offset - PAGE_SIZE, filter.offset > 0),
      pager("Next", last, last < listed.total),
    ],
    unlisted && aside(`The report holds the worst ${count(report.sources.length)}.`),
  );
}

export function sourceList(app, report) {
  const { status, listed, filter, route } = app;
  const panel = (...body) =>
    h("section", { class: "panel list", "aria-label": "Sources, the worst first" }, filters(filter), body);
  // The rows at hand answer another search, and would pass for this one's.
  if (app.lost && listed.asked !== JSON.stringify(filter))
    return panel(h("footer", null, "This list cannot be fetched while the daemon does not answer."));
  const { items, total: itemCount } = listed.found;
  const selected = address(route);
  const addresses = [...items, ...listed.sources].map((each) => address(each));
  // The list is one stop for Tab, and the arrow keys move within it.
  const tabStop = addresses.includes(selected) ? selected : addresses[0];
  const moreItems = cutShort(items.length, itemCount, "Type more of the item's name.");
  return panel(
    h(
      "ul",
      { id: "sources" },
      items.map((item) => listRow(item, itemEntry(item), selected, tabStop)),
      moreItems && h("li", { class: "more", "data-key": "more" }, moreItems),
      listed.sources.map((row) => listRow(row, sourceEntry(row, status), selected, tabStop)),
    ),
    listFooter(app, report),
  );
}
