// One fleet: its troubles, and the charts of its kind.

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
  figures,
  icon,
  named,
  notice,
  section,
  sourceLink,
  sourceLinks,
  table,
  tally,
  timeline,
} from "./parts.js";
import { Plot, extent, legend, numberTicks } from "./plot.js";
import { NOUNS, awaited, caveats, troubles } from "./words.js";

const percentTicks = (low, high, most) => numberTicks(low, high, most, percent);
const EXPOSED_SHOWN = 8;
const ENDED_SHOWN = 3;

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
    sourceLinks(fleet, bin.sources.slice(0, 20), bin.source_count),
  ];
  return [
    estimate &&
      figures([
        ["Clean mean", number(estimate.mean), estimate.assumption_holds ? "from clean batches" : "robust estimate"],
        ["Deviation", number(estimate.deviation), "between sensors"],
        [
          "Corrupt votes",
          percent(estimate.corrupt_votes / estimate.votes),
          `batches bear ${percent(estimate.tolerated_votes / estimate.votes)}`,
        ],
        ["Each round", capital(duration(fleet.tick_seconds * SECOND)), `${count(fleet.ticks)} so far`],
      ]),
    section(
      "Where the sensors stand",
      fleet.histogram ? voteHistogram(fleet, width) : aside("The histogram begins after the first few rounds."),
    ),
    fleet.overfull_bins.length > 0 && section("Flagged bins", fleet.overfull_bins.map(overfull)),
  ];
}

function robustnessCurve({ curve, beta, k, error_budget }, error, width, what) {
  const top = Math.min(Math.max(error_budget * 2, error * 1.2, ...curve.map(([, y]) => y * 1.05)), 1);
  const plot = new Plot({
    width,
    height: 220,
    x: [0, curve.at(-1)[0]],
    y: [0, top],
    xTicks: percentTicks,
    yTicks: percentTicks,
  });
  const today = `Today: ${percent(beta)} ${what}, ${percent(error)} error`;
  const marks = [
    plot.line("limit", [plot.xRange.map((x) => [x, error_budget])]),
    plot.label("note", plot.right, plot.y(error_budget) - 6, `Error budget ${percent(error_budget)}`),
    plot.line("expected strong", [curve]),
    plot.line("cursor", [plot.yRange.map((y) => [beta, y])]),
    plot.line("dot today", [[[beta, error]]]),
    plot.label("flag", plot.x(beta) - 5, plot.top - 7, today),
  ];
  return [
    plot.draw(`Error against the share that is ${what}. ${today}`, marks),
    aside(`The error forecast for a plain vote of ${k} neighbours (up), by the share that is ${what} (across).`),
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
  return [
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
      section(
        "Suspect labellers",
        flagged.length ? table(["Labeller", "Contradicted", "Usual"], flagged.map(labeller)) : aside("None."),
      ),
      section("Suspect features", fleet.suspect_features.length ? fleet.suspect_features.map(feature) : aside("None.")),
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
          : aside("Waiting for about five hundred labels, to estimate their noise."),
      ),
    ),
    fleet.flagged_bins.length > 0 &&
      section("Flagged bins", table(["Feature", "Bin", "Flag", "Share now", "Usual"], fleet.flagged_bins.map(bin), 3)),
  ];
}

function attackHistogram(attack, [low, high], width) {
  const step = (high - low || 1) / (attack.histogram.length - 1);
  const wholeTicks = (from, to, most) => numberTicks(from, to, most).filter(([value]) => Number.isInteger(value));
  const plot = new Plot({
    width,
    height: 150,
    x: [low - step, high + step],
    y: [0, Math.max(...attack.histogram, 1)],
    yTicks: wholeTicks,
  });
  const bars = attack.histogram.map((all, at) => {
    const x = [low + (at - 0.5) * step, low + (at + 0.5) * step];
    const honest = all - attack.fake_histogram[at];
    return [
      honest > 0 && plot.box("column", x, [0, honest]),
      all > honest && plot.box("column flagged", x, [honest, all]),
    ];
  });
  return [
    plot.draw(`Ratings of ${visible(attack.item)}, of which ${percent(attack.beta)} are fake`, bars),
    legend([
      ["area", "column", "Believed"],
      ["area", "column flagged", "By quarantined raters"],
    ]),
  ];
}

function attackSentence({ direction, attackers, since_ns, since_ms, until_ms }, now) {
  const what = `pushed ${direction === "push" ? "up" : "down"} by ${counted(attackers, "rater")}`;
  return until_ms
    ? ` was ${what}, from ${moment(since_ms, now)} to ${moment(until_ms, now)}`
    : ` is ${what} since ${moment(since_ns / 1e6, now)}`;
}

function ratingsFleet(fleet, { width }) {
  const { robustness } = fleet;
  const half = width >= 700 ? (width - 32) / 2 : width;
  const attack = (each) =>
    h(
      "div",
      { class: "columns attack", "data-key": `${each.direction} ${each.item}` },
      h(
        "div",
        null,
        h(
          "h4",
          null,
          icon(each.until_ms ? "suspect" : "quarantined"),
          " ",
          named(each.item),
          attackSentence(each, fleet.now),
        ),
        figures([
          ["With them", amount(each.raw)],
          ["Without", amount(each.purified)],
          ["Fakes", percent(each.beta)],
        ]),
        sourceLinks(fleet, each.raters.slice(0, 8), each.attackers),
      ),
      h("div", null, attackHistogram(each, fleet.scale, half)),
    );
  // Fakes rate popular items too, as cover, and then their number says little. Their target moves most.
  const shift = ({ raw, purified }) => Math.abs(raw - (purified ?? raw));
  const ended = fleet.events.filter((event) => event.kind === "attack_ended").sort((a, b) => shift(b) - shift(a));
  const exposed = (each) => [
    named(each.item),
    count(each.ratings),
    count(each.fakes),
    amount(each.raw),
    amount(each.purified),
    count(each.headroom),
  ];
  return [
    figures([
      ["Raters", count(fleet.raters)],
      ["Items", count(fleet.items)],
      ["Ratings", count(fleet.ratings)],
      ["Under attack", count(fleet.items_under_attack)],
    ]),
    section("Items under attack", fleet.attacks.length ? fleet.attacks.map(attack) : aside("None now.")),
    ended.length > 0 &&
      section("Attacks that have ended, the most harmful first", ended.slice(0, ENDED_SHOWN).map(attack)),
    section(
      "Robustness",
      robustness.item && h("p", null, "For ", named(robustness.item), ", the item that is worst off."),
      robustnessCurve(robustness, robustness.error, width, "fake"),
    ),
    fleet.exposed.length > 0 &&
      section(
        "Most exposed items",
        table(
          ["Item", "Ratings", "Fakes", "Raw", "Purified", "Headroom"],
          fleet.exposed.slice(0, EXPOSED_SHOWN).map(exposed),
        ),
        aside("Headroom is how many more fakes would break the error budget."),
      ),
  ];
}

const FLEET_BODIES = { readings: readingsFleet, items: itemsFleet, ratings: ratingsFleet };

/** `look` holds the width, and the fleet's `flagged` sources. */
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
      tally(fleet.states),
    ),
    troubles(fleet).map(([title, text]) => notice("suspect", title, text)),
    waiting
      ? notice("learning", "Learning", waiting)
      : caveats(fleet).map(([title, text]) => notice("learning", title, text)),
    FLEET_BODIES[fleet.kind](fleet, look),
    fleet.events.length > 0 && section("History", timeline(fleet.events, fleet.now)),
  ];
}
