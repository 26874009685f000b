// The whole page, drawn from its state.

import { address, pathOf } from "./address.js";
import { app, backend, report, root } from "./app.js";
import { isLabelled, labelledItemView } from "./crowd.js";
import { h, patch, svg } from "./dom.js";
import { findingsLead, findingsView } from "./findings.js";
import { healthView } from "./health.js";
import { fleetView } from "./fleet.js";
import { clockTime, visible, zoneName } from "./format.js";
import { sourceList } from "./list.js";
import { tokenField } from "./orders.js";
import { fleetCards, fleetsOf, headline, notices, period, verdictOf } from "./overview.js";
import { aside, named, notice } from "./parts.js";
import { patterns } from "./plot.js";
import { itemView } from "./ratings.js";
import { seriesChart } from "./series.js";
import { sourceView } from "./source.js";

const SUBJECT_VIEWS = {
  source: sourceView,
  item: (item, look) => (isLabelled(item) ? labelledItemView(item) : itemView(item, look)),
  fleet: fleetView,
  findings: findingsView,
  health: healthView,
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
    ? h("p", null, h("b", null, named(report.title)), ` ${period()}`)
    : !app.locked && h("p", { class: app.lost ? "live lost" : "live" }, live);
  const link = (view, title) =>
    h("a", { href: address({ view }), "aria-current": app.route.view === view && "true" }, title);
  const tables =
    app.status &&
    !app.locked &&
    fleetsOf(app.status).length > 0 &&
    h("nav", { "aria-label": "Tables" }, link("findings", "Findings"), link("health", "Health"));
  return h("header", { class: "top" }, h("a", { class: "brand", href: "#" }, logo, "Sentinel"), tables, about);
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

function absence() {
  if (app.subject === undefined)
    return app.lost ? "It cannot be fetched while the daemon does not answer." : "Fetching it…";
  return report
    ? "This report does not hold it."
    : "It is not known. It may have been forgotten, or may not have sent anything yet.";
}

function subjectPanel() {
  const { subject, route, look } = app;
  const path = pathOf(route) ?? "fleet";
  const body = subject
    ? SUBJECT_VIEWS[path](subject, look)
    : [
        h(
          "header",
          { class: "subject" },
          h("div", null, h("h2", { id: "subject", tabindex: -1 }, named(route[path] ?? ""))),
        ),
        aside(absence()),
      ];
  return h(
    "article",
    { class: "panel detail" },
    h("a", { class: "back", href: "#" }, findingsLead ? "← Findings and sources" : "← All sources"),
    h("div", { id: "sheet", "data-key": address(route) }, body),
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
    headline(status),
    h("div", { "data-key": "notices" }, notices(status)),
    fleetsOf(status).length > 0 && [
      fleetCards(status, app.route, app.allFleets),
      h("div", { class: "split", "data-key": "split" }, sourceList(app, report), subjectPanel()),
    ],
    h("footer", { class: "aside" }, `Sentinel ${status.version}. ${zoneName()}`),
  ];
}

function mainClass() {
  return [!app.listFirst && "chosen", findingsLead && "leads", app.lost && "stale"].filter(Boolean).join(" ");
}

export function render() {
  patch(root, patterns(), topBar(), h("main", { class: mainClass() }, content()));
  showFilter();
  const summary = app.lost ? "Not connected" : app.status && !app.locked && verdictOf(app.status)[1];
  document.title = [summary, report && visible(report.title), "Sentinel"].filter(Boolean).join(" · ");
  const width = document.getElementById("sheet")?.clientWidth;
  if (width && Math.abs(width - app.look.width) > 20) {
    app.look.width = width;
    render();
  }
}

/** An attribute sets only a field's first value, and Back changes the filter under it. */
function showFilter() {
  for (const [id, value] of Object.entries({ search: app.filter.q, state: app.filter.state })) {
    const field = document.getElementById(id);
    if ((field instanceof HTMLInputElement || field instanceof HTMLSelectElement) && field.value !== value)
      field.value = value;
  }
}

/** Draw the source's chart alone, which is quick enough to follow a pointer. */
export function lookAt(changes) {
  Object.assign(app.look, changes);
  const figure = document.getElementById("series")?.parentNode;
  if (figure && app.subject) patch(figure, ...seriesChart(app.subject, app.look).childNodes);
}
