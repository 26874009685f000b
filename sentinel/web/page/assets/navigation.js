// Moving between views. Each is an entry of the browser's history, which Back and a reload bring up as it was.

import { address, pathOf, readAddress, viewAddress } from "./address.js";
import { app, backend, report } from "./app.js";
import { looseness } from "./backend.js";
import { STATE_CHOICES, fetchList } from "./list.js";
import { refresh } from "./refresh.js";
import { lookAt, render } from "./render.js";

// A subject that takes longer than this to come is shown as awaited, so that the last one's buttons go.
const SLOW_MS = 200;

/** Where the reader was in the list, when a subject took its place. */
let listPlace = { asked: "", top: 0, link: "" };
let latestMove = 0;

/** The entry's state also holds what the address leaves out: the list's fleet and page. */
function remember() {
  const hash = app.chosen ? viewAddress(app.route, app.look, app.filter) : viewAddress({}, app.look, app.filter);
  history.replaceState(
    { filter: app.filter, listFirst: app.listFirst },
    "",
    hash === "#" ? location.pathname + location.search : hash,
  );
}

export function filterBy(changes) {
  Object.assign(app.filter, { offset: 0 }, changes);
  remember();
  return refresh();
}

/** Show another stretch of the source's chart, as a step that Back undoes. */
export function showSpan(span) {
  const hash = viewAddress(app.route, span, app.filter);
  if (hash !== location.hash) history.pushState(null, "", hash);
  Object.assign(app, { chosen: true, listFirst: false });
  lookAt(span);
  remember();
}

/** A link keeps the list's filter, unless it gives its own. A fleet narrows the list to itself. */
function filterAfter({ route, q, state, group }) {
  const path = pathOf(route);
  const scope = { fleet: route.fleet, stream: route.stream };
  if (q || state || group)
    return {
      q: q ?? "",
      state: STATE_CHOICES.find((each) => each === state) ?? "",
      offset: 0,
      group,
      ...(group || path === "fleet" ? scope : { fleet: undefined, stream: undefined }),
    };
  if (path ? path !== "fleet" : app.filter.fleet === undefined) return app.filter;
  return { ...app.filter, offset: 0, group: undefined, ...scope };
}

/** On a phone the list and the subject take turns, and a link that was followed may be gone. */
function placeReader(wasListFirst) {
  const list = document.getElementById("sources");
  if (app.listFirst && !wasListFirst && list?.offsetParent && !document.getElementById("sheet")?.offsetParent) {
    const same = listPlace.asked === app.listed.asked;
    scrollTo(0, same ? listPlace.top : 0);
    if (same)
      [...list.querySelectorAll("a")].find(({ hash }) => hash === listPlace.link)?.focus({ preventScroll: true });
    return;
  }
  const focused = document.activeElement;
  const inSight =
    focused instanceof HTMLElement && focused.offsetParent !== null && focused.closest(".list, .fleets, .top");
  if (app.chosen && !inSight) document.getElementById("subject")?.focus({ preventScroll: true });
  if (!inSight || (document.getElementById("sheet")?.getBoundingClientRect().top ?? 0) < 0) scrollTo(0, 0);
}

export async function followAddress(event) {
  const given = readAddress();
  const [move, wasListFirst, path] = [++latestMove, app.listFirst, pathOf(given.route)];
  if (given.token !== undefined && !report) backend.token = given.token;
  if (wasListFirst && app.listed) listPlace = { asked: app.listed.asked, top: scrollY, link: address(given.route) };
  const same = address(given.route) === address(app.route);
  const narrows = path !== "source" && Boolean(given.group || given.state);
  Object.assign(app, history.state ?? { filter: filterAfter(given), listFirst: !path || narrows });
  Object.assign(app.look, given.span, { cursor: null });
  // With the daemon away, the subject at hand is all that there is to fall back on.
  if (!same && (path || !app.lost)) Object.assign(app, { route: given.route, subject: undefined });
  app.chosen = path !== undefined;
  remember();
  const slow = setTimeout(render, same || app.lost ? 0 : SLOW_MS);
  await refresh();
  clearTimeout(slow);
  if (event && move === latestMove && !(same && wasListFirst === app.listFirst)) placeReader(wasListFirst);
}

/** Open what a search names in full, whatever the filter, or else its first match. */
export async function openMatch(q) {
  const move = ++latestMove;
  filterBy({ q });
  try {
    const lists = await Promise.all([fetchList(backend, app.filter), fetchList(backend, { q, state: "", offset: 0 })]);
    const [listed, anywhere] = lists.map(({ found, sources }) => [...found.items, ...sources]);
    const loose = (view) => looseness(view.source ?? view.item, q);
    const [best] = [...listed, ...anywhere.filter((view) => loose(view) < 2)].sort((a, b) => loose(a) - loose(b));
    if (best && move === latestMove && app.filter.q === q) location.hash = address(best);
  } catch {
    // The refresh says that the daemon does not answer.
  }
}
