// What the page says about states, faults and fleets.

import { report } from "./app.js";
import { SECOND, count, counted, duration, moment, spaced, toMs, visible } from "./format.js";

export const STATES = ["quarantined", "suspect", "silent", "trusted", "learning"];
export const FLAGGED = STATES.slice(0, 3);
/** How a source is shown: by its state, except that a trusted one that is not being checked stands apart. */
export const STANDINGS = [...FLAGGED, "unchecked", "trusted", "learning"];

export const standingOf = (row) => (row.state === "trusted" && !row.checked ? "unchecked" : row.state);
export const standingName = (standing) => (standing === "unchecked" ? "not checked" : standing);

/** A fleet's sources by standing. With `unmuted`, the muted are left out. */
export function standingsOf(fleet, unmuted = false) {
  const counts = Object.fromEntries(
    STATES.map((state) => [state, fleet.states[state] - (unmuted ? fleet.muted[state] : 0)]),
  );
  const unchecked = fleet.unchecked.reduce((sum, each) => sum + each.source_count - (unmuted ? each.muted : 0), 0);
  return { ...counts, unchecked, trusted: counts.trusted - unchecked };
}

export const NOUNS = {
  readings: { source: "sensor", device: "device", record: "reading" },
  items: { source: "labeller", device: "labeller", record: "label" },
  ratings: { source: "rater", device: "rater", record: "rating" },
};

export const CHECKS = {
  "lasting fault": "Reading after reading looks faulty",
  "single readings": "Sends bad readings among good ones",
  "overfull bin": "Crowds a narrow range with many others",
};

// For each reason why a source is not being checked: a title, and what to do about it.
export const UNCHECKED = {
  too_few_peers: [
    "Too few peers",
    "It takes three sound sensors, or two labellers, to compare. Until then a source can be wrong by any amount unnoticed, though a sensor that sticks, spikes or turns noisy is still found.",
  ],
  unknown_range: ["Range not known", "Checks go on once its values have been seen to move."],
  late: ["Late readings", "Its peers have moved on by the time that its readings arrive."],
  fleet_frozen: ["Frozen together", "The readings may be old copies. Look at the gateway that these sensors share."],
  fleet_split: ["Fleet split", "Relearn or quarantine the side that moved, or wait until the sides agree."],
  fleet_silent: ["Silent together", "Look at the gateway or the power that these sensors share."],
  gateway_offline: ["Gateway offline", "The gateway has said so itself, and no reading has come through it since."],
  unreadable: ["Unreadable messages", "The command “sentinel decode” shows what is wrong with them."],
};

const CONDITIONS = {
  split: [
    "Fleet split",
    "Many sensors parted from the rest at once. There is no telling which side is right, so neither is blamed.",
  ],
  frozen: ["Fleet frozen", "Many sensors stopped changing together."],
  silent: ["Fleet silent", "Many sensors fell silent together."],
  overfull: ["Overfull bin", "More votes crowd a narrow range than an honest fleet would put there."],
};

// These change how a fleet is judged, and are no trouble in themselves: a home may never own three barometers.
const CAVEATS = ["too_few_peers", "batch_assumption"];

export const isAccused = (row) => row.state === "quarantined" || row.state === "suspect";
export const isSilence = (episode) => episode.reason === "silent";
export const spanOf = (episode, now) => ({ from: toMs(episode.start), to: toMs(episode.end ?? now) });

/** In a report, the fault that a source is known by: one that lasts, or the longest unless it is accused anew. */
export function reportedFault(row) {
  const faults = report ? row.episodes.filter((episode) => !isSilence(episode)) : [];
  const length = (fault) => toMs(fault.end) - toMs(fault.start);
  const lasting = faults.find((fault) => !fault.end);
  return lasting || isAccused(row) ? lasting : faults.sort((a, b) => length(b) - length(a))[0];
}

/** In a report: it had a fault, which its state at the end does not show. */
export const hadFault = (row) => !isAccused(row) && Boolean(reportedFault(row));

export const isUnheard = (row) => ["silent", "fleet_silent", "gateway_offline", "unreadable"].includes(row.unchecked);

/** Such as "2.4 °C above its peers since 03:10". */
export function sentence(row, now) {
  const fault = reportedFault(row);
  const summary = visible((fault ?? row).summary);
  if (fault?.end) return `${summary}, from ${moment(fault.start, now)} to ${moment(fault.end, now)}`;
  if (fault || isAccused(row)) {
    const link = row.direction ? "; flagged" : summary.includes(", ") ? "," : "";
    return `${summary}${link} since ${moment(fault?.start ?? row.since, now)}`;
  }
  return isUnheard(row) && row.last_seen ? `${summary}, last heard at ${moment(row.last_seen, now)}` : summary;
}

/** What is wrong with a fleet as a whole, each as a title and an explanation. */
export function troubles(fleet) {
  const conditions = (fleet.conditions ?? []).filter((name) => !CAVEATS.includes(name));
  const found = conditions.map((name) => CONDITIONS[name] ?? [spaced(name), ""]);
  if (fleet.items_under_attack) {
    found.push([
      `${counted(fleet.items_under_attack, "item")} under attack`,
      "Ratings by quarantined raters no longer count.",
    ]);
  }
  if (fleet.suspect_features?.length) {
    const names = fleet.suspect_features.map((each) => visible(each.feature)).join(", ");
    const more = fleet.suspect_feature_count - fleet.suspect_features.length;
    found.push([
      counted(fleet.suspect_feature_count, "suspect feature"),
      `Ignored for as long as this lasts: ${names}${more ? ` and ${count(more)} more` : ""}.`,
    ]);
  }
  if (fleet.robustness?.headroom_low) {
    found.push(["Low headroom", "Few more fake labels would take a plain k-NN past its error budget."]);
  }
  return found;
}

/** What a fleet in which nobody is trusted yet is waiting for, or else null. */
export function awaited(fleet, kind) {
  const { learning, trusted } = fleet.states;
  if (trusted || !learning) return null;
  if (kind === "items")
    return `Waiting for more labels, to compare labellers on similar items. ${count(Math.max(fleet.taught, fleet.crowd?.labels ?? 0))} so far.`;
  if (kind === "ratings")
    return `Waiting for more ratings, to learn what is usual for each item. ${count(fleet.ratings)} so far.`;
  if (learning < 3)
    return `Waiting for a third sensor, since two cannot outvote each other. ${count(learning)} so far.`;
  if (!fleet.ticks || !fleet.tick_seconds)
    return "Waiting for each sensor to report again, to learn how often they do.";
  const pace = duration(fleet.tick_seconds * SECOND);
  return `Waiting for twenty or more rounds of readings, to learn how the sensors relate. ${count(fleet.ticks)} so far, and each takes ${pace}.`;
}
