// Axes and marks. A chart is drawn at the width that it has, so its text stays the size of the page's.

import { h, svg } from "./dom.js";
import {
  DAY,
  HOUR,
  MINUTE,
  SECOND,
  amount,
  calendar,
  clockTime,
  count,
  dayOf,
  known,
  percent,
  rowAt,
  yearOf,
  zoneOffset,
} from "./format.js";

const multiples = (low, high, step) =>
  Array.from(
    { length: Math.max(Math.floor(high / step + 1e-9) - Math.ceil(low / step) + 1, 0) },
    (_, at) => (Math.ceil(low / step) + at) * step || 0,
  );

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough * 0.999) ?? 10);
}

/**
 * Ticks are pairs of a value and its label, about `most` of them at most.
 * @returns {[number, string][]}
 */
export function numberTicks(low, high, most, label = amount) {
  const step = roundStep((high - low) / most);
  return multiples(low, high, step).map((value) => [value, label(value, step)]);
}

const TIME_STEPS = [
  ...[1, 5, 15, 30].map((n) => n * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((n) => n * MINUTE),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 4, 7, 14, 28, 56, 91, 182].map((n) => n * DAY),
];

/** @returns {[number, string][]} */
export function timeTicks(low, high, most) {
  const { rowOne } = calendar;
  if (rowOne !== null) {
    const timeOf = (row) => rowOne + (row - 1) * SECOND;
    const rows = numberTicks(rowAt(low), Math.max(rowAt(high), rowAt(low) + most), most, count);
    return rows.filter(([row]) => timeOf(row) <= high).map(([row, label]) => [timeOf(row), label]);
  }
  const rough = (high - low) / most;
  const step = TIME_STEPS.find((each) => each >= rough) ?? Math.ceil(rough / (365 * DAY)) * 365 * DAY;
  return multiples(low + zoneOffset(low), high + zoneOffset(high), step).map((wall) => {
    const ms = wall - zoneOffset(wall - zoneOffset(wall));
    if (step > 56 * DAY) return [ms, `${dayOf(ms).split(" ")[1]} ${yearOf(ms)}`];
    return [ms, wall % DAY === 0 ? dayOf(ms) : clockTime(ms, step < MINUTE)];
  });
}

/** The range of some numbers, with a margin. It is never empty. */
export function extent(numbers, margin = 0.08) {
  const finite = numbers.filter(known);
  const low = finite.length ? Math.min(...finite) : 0;
  const high = finite.length ? Math.max(...finite) : 1;
  const room = Math.max((high - low) * margin, Math.abs(high) * 1e-6, high === low ? Math.abs(high) / 20 || 1 : 0);
  return [low - room, high + room];
}

export class Plot {
  constructor({ width, height, x, y, xTicks = numberTicks, yTicks = numberTicks }) {
    this.width = width;
    this.height = height;
    this.xRange = x;
    this.yRange = y;
    this.top = 22;
    this.bottom = height - 24;
    this.right = width - 2;
    this.yTicks = yTicks(...y, Math.max(height / 36, 2));
    this.left = 12 + 7.2 * Math.max(2, ...this.yTicks.map(([, label]) => label.length));
    this.xTicks = xTicks(...x, Math.max((this.right - this.left) / 75, 2));
  }

  x(value) {
    const [low, high] = this.xRange;
    return Math.round(10 * (this.left + ((value - low) / (high - low)) * (this.right - this.left))) / 10;
  }

  y(value) {
    const [low, high] = this.yRange;
    const along = Math.min(Math.max((value - low) / (high - low), 0), 1);
    return Math.round(10 * (this.bottom - along * (this.bottom - this.top))) / 10;
  }

  /** A run of one point is a dot. */
  trace(pairs) {
    return `M${pairs.map(([x, y]) => `${this.x(x)} ${this.y(y)}`).join("L")}h0`;
  }

  line(kind, runs) {
    return svg("path", {
      class: kind,
      d: runs
        .filter((run) => run.length)
        .map((run) => this.trace(run))
        .join(""),
    });
  }

  box(kind, xs, ys = this.yRange, title = "") {
    const [[x1, x2], [y1, y2]] = [xs, ys];
    const [left, right] = [Math.max(this.x(x1), this.left), Math.min(this.x(x2), this.right)];
    const size = { x: left, y: this.y(y2), width: Math.max(right - left, 1), height: this.y(y1) - this.y(y2) };
    return right >= left && svg("rect", { class: kind, ...size }, title && svg("title", null, title));
  }

  /** Text that begins at `x`, or ends there where it would not fit. */
  label(kind, x, y, text) {
    const fits = x + 7 * text.length < this.right;
    const at = fits ? x + 5 : Math.max(x - 5, 7 * text.length);
    return svg("text", { class: kind, x: at, y, "text-anchor": fits ? "start" : "end" }, text);
  }

  draw(description, marks, attributes = {}) {
    const across = this.yTicks.map(([value, label]) => [
      svg("line", { x1: this.left, x2: this.right, y1: this.y(value), y2: this.y(value) }),
      svg("text", { x: this.left - 8, y: this.y(value) + 4, "text-anchor": "end" }, label),
    ]);
    const along = this.xTicks.map(([value, label]) => [
      svg("line", { x1: this.x(value), x2: this.x(value), y1: this.bottom, y2: this.bottom + 4 }),
      svg(
        "text",
        { x: Math.min(this.x(value), this.width - 3.8 * label.length), y: this.bottom + 18, "text-anchor": "middle" },
        label,
      ),
    ]);
    const floor = svg("line", { x1: this.left, x2: this.right, y1: this.bottom, y2: this.bottom });
    const frame = {
      class: "chart",
      viewBox: `0 0 ${this.width} ${this.height}`,
      role: "img",
      "aria-label": description,
    };
    return svg(
      "svg",
      { ...frame, ...attributes },
      svg("g", { class: "axes" }, across, along, floor),
      svg("g", null, marks),
    );
  }
}

const SAMPLES = { line: "M1 6h18", area: "M1 1h18v10H1z", mark: "M7 3l6 6m0-6l-6 6", dot: "M10 6h0" };

/** Each entry is a shape, the class of the mark that it stands for, and its meaning. */
export function legend(entries) {
  const entry = ([shape, kind, text]) =>
    h(
      "li",
      null,
      svg(
        "svg",
        { class: "chart", viewBox: "0 0 20 12", "aria-hidden": "true" },
        svg("path", { class: kind, d: SAMPLES[shape] }),
      ),
      text,
    );
  return h("ul", { class: "legend" }, entries.filter(Boolean).map(entry));
}

/** Stripes, for the fill of what is flagged. */
export function patterns() {
  const stripes = {
    id: "stripes",
    width: 5,
    height: 5,
    patternUnits: "userSpaceOnUse",
    patternTransform: "rotate(45)",
  };
  return svg(
    "svg",
    { class: "unseen", "aria-hidden": "true" },
    svg("pattern", stripes, svg("rect", { class: "stripe", width: 2.5, height: 5 })),
  );
}

export const percentTicks = (low, high, most) => numberTicks(low, high, most, percent);
