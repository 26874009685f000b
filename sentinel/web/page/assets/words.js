// What the page says about states, faults and fleets.

import { SECOND, count, counted, duration, moment, spaced, visible } from "./format.js";

export const STATES = ["quarantined", "suspect", "silent", "trusted", "learning"];
export const FLAGGED = STATES.slice(0, 3);

export const NOUNS = {
  readings: { source: "sensor", record: "reading" },
  items: { source: "labeller", record: "item" },
  ratings: { source: "rater", record: "rating" },
};

export const CHECKS = {
  impossible: "Sends errors or impossible values",
  repeats: "Repeats one value for too long",
  mirroring: "Moves against its peers",
  roughness: "Is noisier than it used to be",
  departure: "Has left the band that its peers imply",
  isolation: "Stands apart from the whole fleet",
  creep: "Creeps away from where it used to be",
  crowding: "Sits in an overfull bin",
  outliers: "Sends lone wild values",
};

const CONDITIONS = {
  split: [
    "Fleet split",
    "Many sensors parted from the rest at once. There is no telling which side is right, so neither is blamed.",
  ],
  frozen: ["Fleet frozen", "Many sensors stopped changing together. Look at the gateway that they share."],
  silent: ["Fleet silent", "Many sensors fell silent together. Look at the gateway or the power that they share."],
  overfull: ["Overfull bin", "More votes crowd a narrow range than an honest fleet would put there."],
};

// These change how a fleet is judged, and are no trouble in themselves: a home may never own three barometers.
const CAVEATS = {
  too_few_peers: ["Too few peers", "With fewer than three trusted sensors, each is checked only against its own past."],
  batch_assumption: [
    "Robust estimate in use",
    "Too many votes are corrupt for most batches to be clean, so the fleet's level is found another way.",
  ],
};

export const caveats = (fleet) =>
  (fleet.conditions ?? []).filter((name) => name in CAVEATS).map((name) => CAVEATS[name]);
export const isAccused = (row) => row.state === "quarantined" || row.state === "suspect";
/** In a report: it was quarantined, and is no longer accused at the end. */
export const hasRecovered = (row) => Boolean(row.past_fault) && !isAccused(row);

/** Such as "2.4 °C above its peers since 03:10". */
export function sentence(row, now) {
  const summary = visible(row.summary);
  if (hasRecovered(row)) {
    const { summary: past, since_ms, until_ms } = row.past_fault;
    return `${visible(past)}, from ${moment(since_ms, now)} to ${moment(until_ms, now)}`;
  }
  if (row.state === "silent") return `${summary}, last heard at ${moment(row.last_seen, now)}`;
  if (isAccused(row) && row.direction) return `${summary}; flagged since ${moment(row.since, now)}`;
  if (isAccused(row)) return `${summary}${summary.includes(", ") ? "," : ""} since ${moment(row.since, now)}`;
  return summary;
}

/** What is wrong with a fleet as a whole, each as a title and an explanation. */
export function troubles(fleet) {
  const conditions = (fleet.conditions ?? []).filter((name) => !(name in CAVEATS));
  const found = conditions.map((name) => CONDITIONS[name] ?? [spaced(name), ""]);
  if (fleet.items_under_attack) {
    found.push([
      `${counted(fleet.items_under_attack, "item")} under attack`,
      "Ratings by quarantined raters no longer count.",
    ]);
  }
  if (fleet.suspect_features?.length) {
    const names = fleet.suspect_features.map((each) => visible(each.feature)).join(", ");
    found.push([
      counted(fleet.suspect_features.length, "suspect feature"),
      `Ignored for as long as this lasts: ${names}.`,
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
    return `Waiting for more labels, to compare labellers on similar items. ${count(fleet.taught)} so far.`;
  if (kind === "ratings")
    return `Waiting for more ratings, to learn what is usual for each item. ${count(fleet.ratings)} so far.`;
  if (learning < 3)
    return `Waiting for a third sensor, since two cannot outvote each other. ${count(learning)} so far.`;
  if (!fleet.ticks || !fleet.tick_seconds)
    return "Waiting for each sensor to report again, to learn how often they do.";
  const pace = duration(fleet.tick_seconds * SECOND);
  return `Waiting for twenty or more rounds of readings, to learn how the sensors relate. ${count(fleet.ticks)} so far, and each takes ${pace}.`;
}
