// Items that several workers label: a fleet's disputed ones, one item's labels, and a worker's scores.

import { h } from "./dom.js";
import { count, counted, known, percent, visible } from "./format.js";
import { aside, cutShort, figures, fleetLink, itemLink, named, section, sourceLink, table } from "./parts.js";

export const isLabelled = (item) => item.given !== undefined;
export const consensusStanding = (item) => (item.settled ? "trusted" : "learning");

export function consensusSentence(item) {
  if (item.label === null) return "Only quarantined labellers have labelled it";
  const agreed = `${count(item.agreeing)} of ${counted(item.labels, "label")}, ${percent(item.certainty)} certain`;
  return `${item.settled ? "Settled as" : "Not settled. Most likely"} ${visible(item.label)}: ${agreed}`;
}

/** Such as "cat 3, dog 2", of the labels that are believed. */
function believedLabels({ given }) {
  const counts = new Map();
  for (const { label } of given.filter((each) => each.believed)) counts.set(label, (counts.get(label) ?? 0) + 1);
  const commonest = [...counts].sort((a, b) => b[1] - a[1]);
  return commonest.map(([label, times], at) => [at > 0 && ", ", named(label), `\u00a0×${count(times)}`]);
}

export function crowdSections(fleet) {
  const { items, labels, settled, disputed, disputed_count } = fleet.crowd;
  // A fourth column would not fit on a phone.
  const consensus = (item) => [named(item.label), `, ${percent(item.certainty)} certain`];
  const row = (item) => [itemLink(fleet, item.item), consensus(item), believedLabels(item)];
  return [
    figures([
      ["Items", count(items), `from ${counted(labels, "label")}`],
      ["Settled", percent(settled / items), `${count(items - settled)} need another label`],
    ]),
    section(
      "Disputed items",
      disputed.length ? table(["Item", "Consensus", "Believed labels"], disputed.map(row), 3) : aside("None."),
      cutShort(disputed.length, disputed_count, "The least certain come first."),
    ),
  ];
}

export function workerScores({ quality, confusions }) {
  if (!known(quality)) return null;
  const row = ({ says, instead_of, share }) => [named(instead_of), named(says), percent(share)];
  return [
    figures([["Quality", quality.toFixed(2), "1 is always right, 0 is guessing, and below 0 avoids the truth"]]),
    confusions?.length > 0 && [
      h("h4", null, "Its commonest confusions"),
      table(["When the consensus is", "It says", "How often"], confusions.map(row), 2),
    ],
  ];
}

export function labelledItemView(item) {
  const row = ({ source, label, believed }) => [
    source === null ? "A forgotten labeller" : sourceLink({ fleet: item.fleet, stream: item.stream }, source),
    named(label),
    believed ? "Yes" : "No",
  ];
  const title = h("h2", { id: "subject", tabindex: -1 }, named(item.item));
  return [
    h("header", { class: "subject" }, h("div", null, h("p", { class: "kicker" }, "Item in ", fleetLink(item)), title)),
    h("div", { class: `finding ${consensusStanding(item)}` }, h("p", { id: "sentence" }, consensusSentence(item))),
    section(
      "Its labels",
      table(["Labeller", "Label", "Believed"], item.given.map(row), 3),
      cutShort(item.given.length, item.labels),
      aside("Each label counts by its labeller's record, so the consensus may differ from the majority."),
    ),
  ];
}
