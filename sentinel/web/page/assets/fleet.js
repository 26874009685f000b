// One fleet: its troubles, and the charts of its kind.

import { crowdSections } from "./crowd.js";
import { h, svg } from "./dom.js";
import {
  SECOND,
  amount,
  capital,
  count,
  counted,
  duration,
  known,
  moment,
  percent,
  visible,
  withUnit,
} from "./format.js";
import {
  aside,
  cutShort,
  figures,
  icon,
  listLink,
  named,
  notice,
  section,
  sourceLink,
  sourceLinks,
  table,
  tally,
  historySection,
} from "./parts.js";
import { Plot, extent, legend, percentTicks } from "./plot.js";
import { ratingsFleet } from "./ratings.js";
import { robustnessCurve } from "./robustness.js";
import { NOUNS, UNCHECKED, awaited, standingsOf, troubles } from "./words.js";

function voteHistogram(fleet, width) {
  const { low, bin_width, shares, overfull } = fleet.histogram;
  const filled = shares.flatMap((share, at) => (share >= 0.0003 || overfull.includes(at) ? [at] : []));
  const edge = (at) => low + at * bin_width;
  // Neighbouring bins are drawn as one where they would be slivers.
  const merged = Math.ceil((filled.at(-1) + 1 - filled[0]) / (width / 9));
  const bars = [];
  for (let at = filled[0] - (filled[0] % merged); at <= filled.at(-1); at += merged) {
    const share = shares.slice(at, at + merged).reduce((a, b) => a + b);
    bars.push({
      x: [edge(at), edge(at + merged)],
      share,
      flagged: overfull.some((bin) => bin >= at && bin < at + merged),
    });
  }
  const x = extent([bars[0].x[0], bars.at(-1).x[1]], 0.03);
  const plot = new Plot({
    width,
    height: 240,
    x,
    y: [0, 1.08 * Math.max(...bars.map((bar) => bar.share))],
    yTicks: percentTicks,
  });
  const { mean, deviation } = fleet.estimate ?? {};
  const marks = [
    known(mean) && plot.box("band", [mean - deviation, mean + deviation]),
    bars.map(({ x, share, flagged }) =>
      plot.box(
        flagged ? "column flagged" : "column",
        x,
        [0, share],
        `${amount(x[0], bin_width)} to ${amount(x[1], bin_width)}: ${percent(share)}`,
      ),
    ),
    shares[0] > 0.005 && plot.label("note", plot.x(edge(merged)), plot.y(bars[0].share) - 4, "or less"),
    shares.at(-1) > 0.005 && plot.label("note", plot.right, plot.y(bars.at(-1).share) - 6, "or more"),
    known(mean) && plot.line("estimate", [plot.yRange.map((y) => [mean, y])]),
    known(mean) &&
      plot.label("flag", plot.x(mean) - 5, plot.top - 7, `Clean mean ${withUnit(amount(mean, deviation), fleet.unit)}`),
  ];
  return [
    plot.draw(`Histogram of recent votes, with ${counted(fleet.overfull_bins.length, "overfull range")}`, marks),
    legend([
      ["area", "column", "Share of recent votes"],
      known(mean) && ["area", "band", "Clean mean ± one deviation"],
      overfull.length > 0 && ["area", "column flagged", "Overfull"],
    ]),
    aside("Each sensor has one vote a round, shown at the fleet's present level."),
  ];
}

function readingsFleet(fleet, { width }) {
  const { estimate } = fleet;
  const number = (value) => withUnit(amount(value, estimate?.deviation), fleet.unit);
  const overfull = (bin) => [
    h("h4", null, `${number(bin.low)} to ${number(bin.high)}: an excess of ${percent(bin.excess_share)} of all votes`),
    sourceLinks(fleet, bin.sources, bin.source_count, bin.group),
  ];
  return [
    estimate &&
      figures([
        ["Clean mean", number(estimate.mean), estimate.assumption_holds ? "from clean batches" : "robust estimate"],
        ["Deviation", number(estimate.deviation), "between sensors"],
        [
          "Votes found corrupt",
          percent(estimate.found_corrupt_votes / estimate.votes),
          `batches bear ${percent(estimate.tolerated_votes / estimate.votes)}`,
        ],
        ["Each round", capital(duration(fleet.tick_seconds * SECOND)), `${count(fleet.ticks)} so far`],
      ]),
    fleet.conditions.includes("batch_assumption") &&
      aside("Too many votes are corrupt for most batches to be clean, so the fleet's level is found another way."),
    section(
      "Where the sensors stand",
      fleet.histogram ? voteHistogram(fleet, width) : aside("The histogram begins after the first few rounds."),
    ),
    fleet.overfull_bins.length > 0 && section("Flagged bins", fleet.overfull_bins.map(overfull)),
  ];
}

function accuracyCurve(curve, width) {
  const y = [Math.min(...curve.map((point) => point.accuracy)) - 0.03, 1];
  const plot = new Plot({
    width,
    height: 220,
    x: [0, 1],
    y: [Math.max(y[0], 0), 1],
    xTicks: percentTicks,
    yTicks: percentTicks,
  });
  const run = curve.map((point) => [point.answered, point.accuracy]);
  const dot = (point, at) =>
    svg(
      "g",
      null,
      svg("title", null, `Certainty from ${percent(point.certainty)}: ${percent(point.accuracy)} right`),
      plot.line("dot", [[run[at]]]),
    );
  return [
    plot.draw("Accuracy against the share of items answered", [plot.line("value", [run]), curve.map(dot)]),
    aside("Accuracy (up) when only the most certain share of items is answered (across)."),
  ];
}

function binName(bin) {
  if (bin.category !== null) return visible(bin.category);
  if (bin.above === null) return bin.up_to === null ? "other" : `up to ${amount(bin.up_to)}`;
  return bin.up_to === null ? `above ${amount(bin.above)}` : `${amount(bin.above)} to ${amount(bin.up_to)}`;
}

function itemsFleet(fleet, { width, flagged }) {
  const { robustness } = fleet;
  const half = width >= 700 ? (width - 32) / 2 : width;
  const accused = fleet.states.quarantined + fleet.states.suspect;
  const labeller = (row) => [
    [icon(row.state, true), " ", sourceLink(row, row.source)],
    percent(row.disagreement),
    percent(row.expected_disagreement),
  ];
  const bin = (each) => [named(each.feature), binName(each), each.flag, percent(each.share), percent(each.usual_share)];
  const feature = (each) =>
    h(
      "p",
      null,
      icon("suspect"),
      " ",
      h("b", null, named(each.feature)),
      ` has not told the label as it used to since ${moment(each.since_ns / 1e6, fleet.now)}, and is ignored.`,
    );
  const labellers = section(
    "Suspect labellers",
    flagged.length ? table(["Labeller", "Contradicted", "Usual"], flagged.map(labeller)) : aside("None."),
    cutShort(flagged.length, accused, listLink(fleet, { state: "quarantined,suspect" }, "List them all")),
  );
  const crowd = fleet.crowd?.labels > fleet.crowd?.items && crowdSections(fleet);
  if (crowd && !fleet.features) return [crowd, labellers];
  return [
    crowd,
    figures([
      ["Accuracy", percent(fleet.accuracy), "on recent believed labels"],
      ["Certainty", percent(fleet.certainty), "on average"],
      ["Taught", count(fleet.taught), `${counted(fleet.features, "feature")}, ${count(fleet.classes)} classes`],
      robustness && [
        "Headroom",
        robustness.headroom === null ? "Unlimited" : count(robustness.headroom),
        "more fake labels",
      ],
    ]),
    h(
      "div",
      { class: "columns" },
      labellers,
      section(
        "Suspect features",
        fleet.suspect_features.length ? fleet.suspect_features.map(feature) : aside("None."),
        cutShort(fleet.suspect_features.length, fleet.suspect_feature_count),
      ),
      section(
        "Accuracy and certainty",
        fleet.accuracy_by_certainty.length
          ? accuracyCurve(fleet.accuracy_by_certainty, half)
          : aside("Waiting for labelled items."),
      ),
      section(
        "Robustness",
        robustness
          ? robustnessCurve(robustness, robustness.forecast_error, half, "noise")
          : aside("Estimating noise takes about five hundred labels, and features that tell them apart."),
        robustness &&
          aside(
            "Noise is measured by how often similar items have different labels. Wherever classes overlap, " +
              "honest labellers give some too, so it is no sign of lying.",
          ),
      ),
    ),
    fleet.flagged_bins.length > 0 &&
      section(
        "Flagged bins",
        table(["Feature", "Bin", "Flag", "Share now", "Usual"], fleet.flagged_bins.map(bin), 3),
        cutShort(fleet.flagged_bins.length, fleet.flagged_bin_count),
      ),
  ];
}

const FLEET_BODIES = { readings: readingsFleet, items: itemsFleet, ratings: ratingsFleet };

function uncheckedSection(fleet, { reason, sources, source_count, group }) {
  const [title, advice] = UNCHECKED[reason];
  return section(
    `${title}: ${counted(source_count, NOUNS[fleet.kind].source)} not checked`,
    sourceLinks(fleet, sources, source_count, group),
    aside(advice),
  );
}

/** `look` holds the width, and the fleet's `flagged` labellers or `attacked` items. */
export function fleetView(fleet, look) {
  const waiting = awaited(fleet, fleet.kind);
  return [
    h(
      "header",
      { class: "subject" },
      h(
        "div",
        null,
        h("p", { class: "kicker" }, `Fleet of ${NOUNS[fleet.kind].source}s`),
        h("h2", { id: "subject", tabindex: -1 }, named(fleet.fleet)),
      ),
      tally(standingsOf(fleet)),
    ),
    troubles(fleet).map(([title, text]) => notice("suspect", title, text)),
    waiting && notice("learning", "Learning", waiting),
    fleet.unchecked.map((group) => uncheckedSection(fleet, group)),
    FLEET_BODIES[fleet.kind](fleet, look),
    historySection(fleet),
  ];
}
