// One source: what is wrong, the chart that shows it, why it is believed, and what can be done.

import { address } from "./address.js";
import { report } from "./app.js";
import { workerScores } from "./crowd.js";
import { h } from "./dom.js";
import { episodeSections } from "./episodes.js";
import {
  amount,
  capital,
  count,
  counted,
  duration,
  known,
  moment,
  percent,
  spaced,
  toMs,
  visible,
  withUnit,
} from "./format.js";
import {
  aside,
  badge,
  cutShort,
  figures,
  fleetLink,
  historySection,
  icon,
  itemLink,
  meter,
  named,
  notice,
  section,
  sourceLink,
  sourceLinks,
  table,
} from "./parts.js";
import { seriesChart } from "./series.js";
import {
  CHECKS,
  NOUNS,
  UNCHECKED,
  isAccused,
  hadFault,
  isUnheard,
  reportedFault,
  sentence,
  standingName,
  standingOf,
} from "./words.js";

// A check's evidence stops at this, which is twice what quarantines.
const MOST_EVIDENCE = 2;

function faultAmongOthers(view, fault) {
  const several = `${fault.end ? "the longest" : "the last"} of ${count(view.fault_count)} faults`;
  const hindsight = fault.detected ? "" : " Only hindsight found it.";
  const end = view.expired
    ? "By the end it had stopped reporting, and expired."
    : `At the end it is ${standingName(standingOf(view))}.`;
  return `That was ${view.fault_count > 1 ? several : "its only fault"}.${hindsight} ${end}`;
}

function standing(view) {
  const records = `${NOUNS[view.kind].record}s`;
  if (view.reason === "operator") return `Its ${records} are marked bad until an operator releases it.`;
  const fault = reportedFault(view);
  if (hadFault(view)) return faultAmongOthers(view, fault);
  if (view.expired) return "It was silent for so long that what was learned of it was dropped.";
  if (report && view.state === "quarantined" && !fault)
    return "It is still quarantined at the end, but in hindsight no fault lasts until then.";
  if (view.unchecked in UNCHECKED && !isAccused(view)) return UNCHECKED[view.unchecked][1];
  const lasted = duration(
    toMs(view.now) - toMs(view.state === "silent" ? view.last_seen : (fault?.start ?? view.since)),
  );
  return {
    quarantined: `This has lasted ${lasted}. It has no say in how others are judged.`,
    suspect: "The evidence is not yet enough to quarantine it, and may come to nothing.",
    silent: `Nothing has come for ${lasted}, which is far longer than its usual pause.`,
    learning: `Waiting for more ${records} to learn its ways: ${count(view.records)} so far.`,
  }[view.state];
}

function sensorEvidence(view) {
  // `expected` follows the fleet, and would accuse a source that has stopped sending. Its last point does not.
  const then = view.points?.expected.at(-1) ?? (isUnheard(view) ? null : view.expected);
  const gap = known(view.value) && known(view.expected) && known(then) ? view.value - then : null;
  const within = Math.max(Math.abs(gap ?? 0), Math.min(Math.abs(view.value) / 20, 1)) / 3;
  const number = (value) => withUnit(amount(value, within, true), view.unit);
  const checks = Object.entries(view.checks)
    .filter(([, level]) => level >= 0.05)
    .sort((a, b) => b[1] - a[1]);
  const bar = ([name, level]) =>
    meter(
      CHECKS[name] ?? capital(spaced(name)),
      level / MOST_EVIDENCE,
      level.toFixed(1),
      level >= 1 ? "quarantined" : "suspect",
      1 / MOST_EVIDENCE,
    );
  return [
    figures([
      ["Last read", number(view.value)],
      known(gap) && ["Peers implied", number(then)],
      known(gap) && ["Difference", (gap > 0 ? "+" : "") + number(gap)],
    ]),
    checks.map(bar),
    checks.length > 0
      ? aside("Evidence builds up, and 1.0 quarantines.")
      : aside(view.checked ? "No check holds anything against it." : "It is not being checked just now."),
    view.colluding_with?.length > 0 && [
      h("h4", null, "It moves together with"),
      sourceLinks(view, view.colluding_with, view.colluding_count, view.group),
    ],
  ];
}

function labellerEvidence(view) {
  if (!known(view.disagreement)) return aside("None of its labels has yet been compared with other sources'.");
  return [
    meter(
      "Its labels that others contradict",
      view.disagreement,
      percent(view.disagreement),
      isAccused(view) || view.checked ? view.state : "unchecked",
    ),
    known(view.expected_disagreement) &&
      meter("Usual for items like these", view.expected_disagreement, percent(view.expected_disagreement), "learning"),
    isAccused(view) &&
      view.habit &&
      h(
        "p",
        null,
        "Mostly it says ",
        h("b", null, named(view.habit.says)),
        " where others say ",
        h("b", null, named(view.habit.instead_of)),
        ".",
      ),
    aside(
      `It has labelled ${counted(view.labelled, "item")}. Each is compared with what other labellers said of ${view.quality === undefined ? "similar ones" : "it"}.`,
    ),
    workerScores(view),
  ];
}

function raterEvidence(view) {
  const odds = view.profile_odds;
  const likeness = odds >= 1000 ? "Far more like a fake's" : odds >= 3 ? "More like a fake's" : "Like a person's";
  return [
    figures([
      view.item && [view.direction === "push" ? "Pushed up" : "Pushed down", itemLink(view, view.item)],
      ["Its profile", likeness, `of ${counted(view.ratings, "rating")}`],
      ["Weight", percent(view.weight), "in predictions"],
      ["Usual offset", (view.offset > 0 ? "+" : "") + amount(view.offset, 1), "from other raters"],
    ]),
  ];
}

const EVIDENCE = { readings: sensorEvidence, items: labellerEvidence, ratings: raterEvidence };

function peers(view) {
  if (!view.peers.length) return aside("None just now, so it is checked only against its own past.");
  if (!view.peers_now.length) return sourceLinks(view, view.peers);
  const scale = Math.min(Math.max(...view.peers_now.map((peer) => Math.abs(peer.value))), 100);
  const reading = (peer) => withUnit(amount(peer.value, scale / 100, true), view.unit);
  const peer = (each) =>
    h("li", null, icon(standingOf(each), true), sourceLink(view, each.source), h("span", null, reading(each)));
  return [h("ul", { class: "peers" }, view.peers_now.map(peer)), aside("Its usual offset from each is allowed for.")];
}

function otherFleets(view) {
  const row = (other) => [
    h("a", { href: address({ ...other, stream: view.stream }) }, named(other.fleet)),
    badge(standingOf(other)),
    amount(other.value),
  ];
  return [
    table(["Fleet", "State", "Last read"], view.other_fleets.map(row), 2),
    cutShort(view.other_fleets.length, view.other_fleet_count, "A search for its name lists them all."),
  ];
}

function actions(view) {
  const button = (verb, label) => h("button", { "data-do": "order", "data-verb": verb, "data-key": label }, label);
  return h(
    "div",
    { class: "actions", role: "group", "aria-label": `Act on ${visible(view.source)}` },
    view.muted ? button("unmute", "Unmute") : button("mute", "Mute"),
    isAccused(view) && button("release", "Release"),
    view.state !== "quarantined" && button("quarantine", "Quarantine"),
    button("relearn", "Relearn"),
    view.kind === "readings" && [
      !view.orders.some((order) => order.verb === "reference") && button("reference", "Reference"),
      button("group", "Judge apart"),
    ],
    button("forget", "Forget"),
  );
}

function standingOrders(view) {
  const entry = ({ verb, summary, start, given }) => {
    const undo = { class: "link", "data-do": "order", "data-verb": "undo", "data-standing": verb, "data-at": start };
    const when = start ? `, from ${moment(toMs(start), view.now)}` : "";
    return h(
      "li",
      null,
      h("span", null, moment(toMs(given), view.now)),
      h("p", null, `${capital(visible(summary))}${when}. `, h("button", undo, "Take back")),
    );
  };
  return view.orders?.length > 0 && section("Standing orders", h("ol", { class: "episodes" }, view.orders.map(entry)));
}

function evidenceColumns(view) {
  const accused = isAccused(view) && view.reason !== "operator";
  return h(
    "div",
    { class: "columns" },
    section(accused ? "Why we believe it" : report ? "Evidence at the end" : "Evidence", EVIDENCE[view.kind](view)),
    view.peers && section("Peers used", peers(view)),
  );
}

export function sourceView(view, look) {
  const first = {
    time_ms: toMs(view.first_seen),
    text: [h("b", null, "First heard"), `; ${counted(view.records, NOUNS[view.kind].record)} since`],
  };
  const tone = hadFault(view) ? "past" : standingOf(view);
  return [
    h(
      "header",
      { class: "subject" },
      h(
        "div",
        null,
        h("p", { class: "kicker" }, `${capital(NOUNS[view.kind].source)} in `, fleetLink(view)),
        h("h2", { id: "subject", tabindex: -1 }, named(view.source), " ", badge(standingOf(view))),
      ),
      look.canAct && actions(view),
    ),
    h(
      "div",
      { class: `finding ${tone}` },
      h("p", { id: "sentence" }, capital(sentence(view, view.now))),
      standing(view) && aside(standing(view)),
    ),
    view.muted &&
      notice("silent", `Muted until ${moment(view.muted_until, view.now)}`, "It is still judged, but raises no alert."),
    view.unchecked in UNCHECKED &&
      (isAccused(view) || hadFault(view)) &&
      notice("unchecked", ...UNCHECKED[view.unchecked]),
    view.bad_clock && notice("suspect", "Its clock is wrong", "Arrival times are used in place of its own."),
    seriesChart(view, look),
    episodeSections(view, look.canAct),
    standingOrders(view),
    !view.expired && evidenceColumns(view),
    view.other_fleets.length > 0 && section("The same source elsewhere", otherFleets(view)),
    historySection(view, view.first_seen ? [first] : []),
  ];
}
