// A source's own chart: what it sent, over what was expected, with the stretches in which it was flagged.

import { h, svg } from "./dom.js";
import {
  DAY,
  HOUR,
  MINUTE,
  SECOND,
  amount,
  calendar,
  capital,
  count,
  counted,
  known,
  moment,
  percent,
  toMs,
  withUnit,
} from "./format.js";
import { aside } from "./parts.js";
import { Plot, extent, legend, percentTicks, timeTicks } from "./plot.js";
import { isSilence, isUnheard, reportedFault, spanOf } from "./words.js";

const SPANS = { "1 h": HOUR, "24 h": DAY, "7 d": 7 * DAY, "30 d": 30 * DAY };
// Before a fault, at least this many points show how the source used to behave.
const POINTS_BEFORE = 30;
const POINTS_AFTER = 20;
const LABELS_A_STEP = 20;

function pointsOf(columns) {
  return columns.time_ms.map((_, at) =>
    Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[at]])),
  );
}

/** Its episodes, the newest first, after a suspicion or a lapse that is none yet. */
function stretchesOf(view, end) {
  const believed = (episode) => episode.outcome === "real";
  const stretches = view.episodes
    .filter((episode) => !believed(episode))
    .map((episode) => ({
      state: isSilence(episode) ? "silent" : "quarantined",
      ...spanOf(episode, end),
      lasts: !episode.end || (view.expired && isSilence(episode) && episode.outcome === "expired"),
    }));
  if (stretches.some((each) => each.lasts)) return stretches;
  if (view.state === "suspect") stretches.unshift({ state: "suspect", from: toMs(view.since), to: end, lasts: true });
  else if (isUnheard(view)) stretches.unshift({ state: "silent", from: toMs(view.last_seen), to: end, lasts: true });
  return stretches;
}

/** A stretch of time with points on both sides where there are any, so that no zoom is empty. */
function around(points, from, to, end) {
  const before = points.filter((point) => point.time_ms < from);
  const start = Math.min(from - (to - from) * 0.7, before.at(-POINTS_BEFORE)?.time_ms ?? points[0].time_ms);
  const after = points.filter((point) => point.time_ms > to).slice(0, POINTS_AFTER);
  const stop = Math.max(to + (to - start) / 2, after.at(-1)?.time_ms ?? to);
  return [Math.max(start, Math.min(points[0].time_ms, from)), Math.min(stop, end)];
}

/** The ranges on offer, by name. The first is the default. */
function rangesOf(view, points, stretches, end) {
  const ranges = {};
  const [reported, lasting] = [reportedFault(view), stretches.filter((each) => each.lasts)];
  // Of a fault and a silence that both last, the fault began first.
  const fault = reported ? spanOf(reported, end) : lasting.at(-1);
  if (fault && view.kind !== "ratings") ranges.Fault = around(points, fault.from, fault.to, end);
  const spans = Object.entries(calendar.rowOne === null ? SPANS : {}).filter(
    ([, span]) => span < end - points[0].time_ms,
  );
  const filled = spans.filter(([, span]) => points.at(-8)?.time_ms > end - span);
  for (const [name, span] of filled) ranges[name] = [end - span, end];
  // A rater may have come for one afternoon, months ago.
  ranges.All = [points[0].time_ms, view.kind === "ratings" ? points.at(-1).time_ms : end];
  return ranges;
}

/** Split at the points that fail `holds`, and where time jumps by much more than it does nearby. */
function runsOf(points, holds) {
  const gap = (at) => (points[at] && points[at - 1] ? points[at].time_ms - points[at - 1].time_ms : 0);
  /** @type {any[][]} */
  const runs = [[]];
  points.forEach((point, at) => {
    const usual = Math.max(gap(at - 2), gap(at - 1), gap(at + 1), gap(at + 2));
    if (!holds(point) || (usual && gap(at) > 6 * usual)) runs.push([]);
    if (holds(point)) runs[runs.length - 1].push(point);
  });
  return runs.filter((run) => run.length);
}

const pairs = (run, y) => run.map((point) => [point.time_ms, y(point)]);
const crosses = (plot, places) =>
  svg("path", {
    class: "cross",
    d: places.map(([x, y]) => `M${plot.x(x) - 3} ${plot.y(y) - 3}l6 6m0-6l-6 6`).join(""),
  });

/** The runs of wholly bad points that are long enough for a line, and all other points with a bad reading. */
function badParts(points) {
  const runs = runsOf(points, (p) => known(p.value) && p.bad === p.count).filter((run) => run.length >= 4);
  const inRuns = new Set(runs.flat());
  return { runs, lone: points.filter((p) => p.bad && !inRuns.has(p)) };
}

/** A few wild values would flatten all the rest, so those are left at the chart's edge. */
function readingsRange(points) {
  const sorted = (numbers) => numbers.filter(known).sort((a, b) => a - b);
  const core = (numbers, share) => [
    numbers[Math.floor(numbers.length * share)],
    numbers.at(-1 - Math.floor(numbers.length * share)),
  ];
  const values = sorted(points.map((p) => p.value));
  const band = sorted(
    points.filter((p) => known(p.expected)).flatMap((p) => [p.expected - p.tolerance, p.expected + p.tolerance]),
  );
  const usual = extent([...core(values, 0.01), ...core(band, 0.02), points.at(-1)?.value]);
  const whole = extent([
    ...core(values, 0),
    ...core(band, 0),
    ...points.filter((p) => p.bad).flatMap((p) => [p.low, p.high]),
  ]);
  return whole[1] - whole[0] < 2.5 * (usual[1] - usual[0]) ? whole : usual;
}

const READINGS = {
  title: (view) => `Readings${view.unit ? `, in ${view.unit}` : ""}`,
  shown: (points) => points,
  range: readingsRange,
  marks(plot, points) {
    const expected = runsOf(points, (p) => known(p.expected) && known(p.tolerance));
    const band = expected.map((run) => [
      ...pairs(run, (p) => p.expected + p.tolerance),
      ...pairs(run, (p) => p.expected - p.tolerance).reverse(),
    ]);
    const { runs, lone } = badParts(points);
    // A thinned point that stands for some bad readings shows the one that was farthest out.
    const farthest = (p) =>
      Math.abs(p.high - (p.expected ?? p.value)) > Math.abs(p.low - (p.expected ?? p.value)) ? p.high : p.low;
    return [
      plot.line("band", band),
      plot.line(
        "expected",
        expected.map((run) => pairs(run, (p) => p.expected)),
      ),
      plot.line(
        "value",
        runsOf(points, (p) => known(p.value)).map((run) => pairs(run, (p) => p.value)),
      ),
      plot.line(
        "value bad",
        runs.map((run) => pairs(run, (p) => p.value)),
      ),
      plot.line(
        "corrected",
        runsOf(points, (p) => known(p.corrected)).map((run) => pairs(run, (p) => p.corrected)),
      ),
      crosses(
        plot,
        lone.map((p) => [p.time_ms, farthest(p) ?? plot.yRange[0]]),
      ),
    ];
  },
  legend: (points, [low, high], view) => [
    ["line", "value", "Its readings"],
    points.some((p) => known(p.expected)) && [
      "area",
      "band",
      view.peers?.length ? "What its peers expected" : "What was expected",
    ],
    badParts(points).runs.length > 0 && ["line", "value bad", "Judged bad"],
    points.some((p) => known(p.corrected)) && ["line", "corrected", "Corrected"],
    badParts(points).lone.length > 0 && [
      "mark",
      "cross",
      points.some((p) => p.bad && known(p.low) && (p.low < low || p.high > high))
        ? "A bad reading; off the scale if at the edge"
        : "A bad reading",
    ],
  ],
  readout(p, view) {
    const number = (value) => amount(value, p.tolerance ?? Math.abs(p.value) / 1000);
    const expected = known(p.expected) ? `, expected ${number(p.expected)} ± ${amount(p.tolerance)}` : "";
    const several = `; the last of ${count(p.count)}, from ${number(p.low)} to ${number(p.high)}, of which ${count(p.bad)} bad`;
    const verdict = p.count > 1 ? several : p.bad ? "; bad" : "";
    const corrected = known(p.corrected) ? `, corrected to ${number(p.corrected)}` : "";
    return `${known(p.value) ? withUnit(number(p.value), view.unit) : "an error"}${corrected}${expected}${verdict}`;
  },
};

const ITEMS = {
  title: () => "Labels that differ from the prediction",
  shown(points) {
    return points
      .map((point, at) => {
        let [bad, all] = [0, 0];
        for (let back = at; back >= 0 && all < LABELS_A_STEP; back--)
          [bad, all] = [bad + points[back].bad, all + points[back].count];
        return { ...point, value: bad / all, count: all };
      })
      .filter((point) => point.count >= LABELS_A_STEP / 2);
  },
  range: () => [0, 1],
  ticks: percentTicks,
  marks: (plot, points) => plot.line("value", [pairs(points, (p) => p.value)]),
  legend: () => [["line", "value", `Share of its last ${LABELS_A_STEP} labels or so`]],
  readout: (p) => `${percent(p.value)} of ${counted(p.count, "label")}`,
};

const RATINGS = {
  title: () => "Its ratings, beside the forecast for each",
  shown: (points) => points,
  range: (points) => extent(points.flatMap((p) => [p.value, p.expected])),
  marks(plot, points) {
    const forecast = points.filter((p) => known(p.expected));
    const dots = (some, y) => pairs(some, y).map((pair) => [pair]);
    return [
      plot.line(
        "stem",
        forecast.map((p) => [
          [p.time_ms, p.expected],
          [p.time_ms, p.value],
        ]),
      ),
      plot.line(
        "dot forecast",
        dots(forecast, (p) => p.expected),
      ),
      plot.line(
        "dot",
        dots(
          points.filter((p) => !p.bad),
          (p) => p.value,
        ),
      ),
      crosses(
        plot,
        pairs(
          points.filter((p) => p.bad),
          (p) => p.value,
        ),
      ),
    ];
  },
  legend: (points) => [
    ["dot", "dot", "Its rating"],
    ["dot", "dot forecast", "Forecast"],
    points.some((p) => p.bad) && ["mark", "cross", "Judged bad"],
  ],
  readout: (p) => `rated ${amount(p.value)}, forecast ${amount(p.expected)}${p.bad ? "; bad" : ""}`,
};

const KINDS = { readings: READINGS, items: ITEMS, ratings: RATINGS };

function stretchMarks(plot, stretches, now) {
  const inView = stretches.filter(({ from, to }) => to >= plot.xRange[0] && from <= plot.xRange[1]);
  const labelled = inView.filter((each) => each.lasts).at(-1) ?? (inView.length === 1 && inView[0]);
  const text =
    labelled &&
    `${labelled.state === "quarantined" ? "Fault" : capital(labelled.state)} from ${moment(labelled.from, now)}`;
  return [
    inView.map(({ state, from, to }) => [
      plot.box(`stretch ${state}`, [from, to]),
      plot.box(`stretch-edge ${state}`, [from, from]),
    ]),
    labelled &&
      plot.label(`flag ${labelled.state}`, Math.max(plot.x(labelled.from), plot.left) - 5, plot.top - 7, text),
  ];
}

/**
 * The chart as it was last drawn, by which a pointer or a key finds a point.
 * @type {{ plot: Plot | null, times: number[] }}
 */
export const drawn = { plot: null, times: [] };

/** `look` holds the width, the `range` chosen by name or as a `zoom`, and the time of the `cursor`. */
export function seriesChart(view, look) {
  const kind = KINDS[view.kind];
  const all = view.points ? kind.shown(pointsOf(view.points)) : [];
  if (!all.length) return aside(view.points ? "There is nothing to chart yet." : "No history is kept of this source.");
  const end = Math.max(toMs(view.now), all.at(-1).time_ms);
  const stretches = stretchesOf(view, end);
  const ranges = rangesOf(view, all, stretches, end);
  const chosen = look.zoom ? null : Object.hasOwn(ranges, look.range) ? look.range : ranges.Fault ? "Fault" : "All";
  let [from, to] = ranges[chosen] ?? around(all, ...look.zoom, end);
  if (view.kind === "ratings") [from, to] = [from - (to - from) / 30 - MINUTE, to + (to - from) / 30 + MINUTE];
  from = Math.min(from, to - 5 * SECOND);
  const points = all.filter((point) => point.time_ms >= from && point.time_ms <= to);
  const height = look.width < 500 ? 220 : 270;
  const plot = new Plot({
    width: look.width,
    height,
    x: [from, to],
    y: kind.range(points),
    xTicks: timeTicks,
    yTicks: kind.ticks,
  });
  Object.assign(drawn, { plot, times: points.map((point) => point.time_ms) });

  const pointed = points.find((point) => point.time_ms === look.cursor);
  const cursor = pointed && [
    plot.line("cursor", [plot.yRange.map((y) => [pointed.time_ms, y])]),
    known(pointed.value) && plot.line("dot", [[[pointed.time_ms, pointed.value]]]),
  ];
  const read = pointed ?? points.at(-1);
  const button = (name) =>
    h(
      "button",
      { "data-do": "range", "data-range": name, "data-key": name, "aria-pressed": String(name === chosen) },
      name,
    );
  const description = `${kind.title(view)}, ${moment(from, view.now)} to ${moment(to, view.now)}. The arrow keys step through the points.`;
  return h(
    "figure",
    null,
    h(
      "figcaption",
      null,
      h("h3", null, kind.title(view)),
      (Object.keys(ranges).length > 1 || !chosen) &&
        h("div", { class: "choices", role: "group", "aria-label": "Time range" }, Object.keys(ranges).map(button)),
    ),
    plot.draw(description, [stretchMarks(plot, stretches, view.now), kind.marks(plot, points, view), cursor], {
      id: "series",
      tabindex: 0,
    }),
    h(
      "div",
      { class: "under" },
      legend(kind.legend(points, plot.yRange, view)),
      h(
        "p",
        { id: "readout", "aria-live": pointed ? "polite" : "off" },
        read && `${capital(moment(read.time_ms, view.now, to - from < 6 * HOUR))}: ${kind.readout(read, view)}`,
      ),
    ),
  );
}
