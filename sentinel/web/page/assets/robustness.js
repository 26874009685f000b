// The forecast error of a plain k-NN, against the share of its data that is fake.

import { percent } from "./format.js";
import { aside } from "./parts.js";
import { Plot, percentTicks } from "./plot.js";

export function robustnessCurve({ curve, beta, k, error_budget }, error, width, what) {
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
