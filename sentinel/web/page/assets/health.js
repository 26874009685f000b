// The health table: how each source did over a period.

import { address } from "./address.js";
import { report } from "./app.js";
import { h } from "./dom.js";
import { DAY, MINUTE, amount, count, known, moment, percent, spaced, toMs } from "./format.js";
import { aside, named, pageLinks, pageOf, sourceLink, table, viewHeader } from "./parts.js";

const PERIODS = { "24 h": DAY, "7 d": 7 * DAY, "30 d": 30 * DAY, All: 0 };
const MOST_HEALTH_ROWS = 2000;
const HEALTH_ROWS_A_PAGE = 50;

/** Only all and none are 100% and 0%. */
const exactShare = (share) => percent(share > 0 && share < 1 ? Math.min(Math.max(share, 0.001), 0.999) : share);

// A column sorts by `key`, the least first. `cell` is given rows whose field is null too.
const HEALTH_COLUMNS = {
  source: { title: "Source", key: (row) => row.source, cell: (row) => sourceLink(row, row.source) },
  fleet: { title: "Fleet", key: (row) => row.fleet, cell: (row) => named(row.fleet) },
  open_faults: {
    title: "Open faults",
    key: (row) => -row.open_faults.length,
    cell: (row) => row.open_faults.map(spaced).join(", "),
  },
  uptime: { title: "Uptime", key: (row) => row.uptime, cell: (row) => exactShare(row.uptime) },
  bad_share: { title: "Bad", key: (row) => -row.bad_share, cell: (row) => exactShare(row.bad_share) },
  bias: {
    title: "Bias",
    key: (row) => -Math.abs(row.bias),
    cell: (row) => (row.bias > 0 ? "+" : "") + amount(row.bias, 0.1, true),
  },
  records: {
    title: "Records",
    key: (row) => row.records,
    cell: (row) => (known(row.records) ? count(row.records) : "–"),
  },
};
const WORD_COLUMNS = 3;

const MEANINGS = {
  open_faults: "Open faults are those that last at the period's end.",
  uptime: "Uptime is the share of the time in which a source was not silent.",
  bias: "Bias is how far it usually read from the rest of its fleet, in its own unit. That need not be a fault.",
};

const periodOf = (route) => (Object.hasOwn(PERIODS, route.period) ? route.period : "7 d");

let lastHealth = { period: "", at: 0, answer: {} };

/** The daemon reads all its history for this, so one answer serves for a minute. */
export async function fetchHealth(backend, route, status) {
  const period = periodOf(route);
  if (lastHealth.period !== period || Date.now() - lastHealth.at > MINUTE) {
    const now = Math.max(...status.streams.map((stream) => toMs(stream.now) ?? -Infinity));
    const since = PERIODS[period] && known(now) ? new Date(now - PERIODS[period]).toISOString() : undefined;
    lastHealth = { period, at: Date.now(), answer: await backend.get("health", { since, limit: MOST_HEALTH_ROWS }) };
  }
  return lastHealth.answer;
}

/** `sort` names a column, after a minus for the other way round. Rows with no value come last either way. */
function sortedHealth(rows, sort = "") {
  const name = sort.replace(/^-/, "");
  if (!Object.hasOwn(HEALTH_COLUMNS, name)) return rows;
  const { key } = HEALTH_COLUMNS[name];
  const collator = new Intl.Collator("en", { numeric: true });
  const order = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b) * (name === sort ? 1 : -1);
  return [...rows].sort((a, b) => Number(a[name] === null) - Number(b[name] === null) || order(key(a), key(b)));
}

function healthTable(view) {
  const names = Object.keys(HEALTH_COLUMNS).filter((name) => view.rows.some((row) => row[name] !== null));
  const head = (name) => {
    const sort = view.sort === name ? `-${name}` : name;
    const current = [name, `-${name}`].includes(view.sort) && "true";
    const href = address({ ...view, sort, page: undefined });
    return h("a", { href, title: "Sort by this", "aria-current": current }, HEALTH_COLUMNS[name].title);
  };
  const first = (pageOf(view) - 1) * HEALTH_ROWS_A_PAGE;
  const rows = sortedHealth(view.rows, view.sort).slice(first, first + HEALTH_ROWS_A_PAGE);
  const cells = (row) => names.map((name) => HEALTH_COLUMNS[name].cell(row));
  const writes = report ? "--health writes them all." : "“sentinel health --csv” gives them all.";
  return [
    h("div", { id: "health" }, table(names.map(head), rows.map(cells), WORD_COLUMNS)),
    pageLinks(view, HEALTH_ROWS_A_PAGE, view.rows.length),
    view.total > view.rows.length &&
      aside(`These are the worst ${count(view.rows.length)} rows of ${count(view.total)}. ${writes}`),
    aside(names.flatMap((name) => MEANINGS[name] ?? []).join(" ")),
  ];
}

export function healthView(view) {
  const choice = (period) =>
    h(
      "a",
      { href: address({ ...view, period, page: undefined }), "aria-current": period === periodOf(view) && "true" },
      period,
    );
  const choices = !report && h("nav", { class: "choices", "aria-label": "Period" }, Object.keys(PERIODS).map(choice));
  const header = viewHeader("Health", choices);
  if (!view.rows.length)
    return [header, aside(report ? "The period that was asked for lies outside the file." : "Nothing is known yet.")];
  const order = view.sort ? "" : " The worst come first.";
  return [header, aside(`From ${moment(view.since)} to ${moment(view.until)}.${order}`), healthTable(view)];
}
