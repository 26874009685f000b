// The page's state, and where its views come from.

import { LiveBackend, ReportBackend } from "./backend.js";
import { byId } from "./dom.js";
import { calendar } from "./format.js";

export const root = byId("app", HTMLElement);
const embedded = document.getElementById("report");
export const backend = embedded ? new ReportBackend(JSON.parse(embedded.textContent)) : new LiveBackend();
export const { report } = backend;
if (report) Object.assign(calendar, { utc: true, rowOne: report.timed ? null : report.first_ms });

/**
 * @typedef {any} View An answer of the API, or null until it has come.
 * @typedef {object} App
 * @property {View} status
 * @property {View} listed
 * @property {import("./address.js").Route} route While the address names nothing, the worst source or else a fleet.
 * @property {boolean} chosen The address names the route.
 * @property {boolean} listFirst Where only one fits, the list is shown and not the subject.
 * @property {View} subject Always that of the route. Null if it is not known, and undefined until that is heard.
 * @property {import("./address.js").Filter} filter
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
 * @property {View[]} attacked
 * @property {boolean} canAct
 */

/** @type {App} */
export const app = {
  status: null,
  listed: null,
  route: {},
  chosen: false,
  listFirst: true,
  subject: undefined,
  filter: { q: "", state: "", offset: 0, group: undefined, fleet: undefined, stream: undefined },
  look: { width: 800, range: null, zoom: null, cursor: null, flagged: [], attacked: [], canAct: !report },
  allFleets: false,
  locked: false,
  heardAt: null,
  lost: false,
};
