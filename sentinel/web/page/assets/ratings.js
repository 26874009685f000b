// A fleet of raters, and one rated item: the attacks, and what they do to a rating.

import { h } from "./dom.js";
import { amount, capital, count, counted, moment, percent, visible } from "./format.js";
import {
  aside,
  cutShort,
  figures,
  fleetLink,
  folded,
  icon,
  itemLink,
  listLink,
  named,
  section,
  sourceLinks,
  table,
  historySection,
} from "./parts.js";
import { Plot, legend, numberTicks } from "./plot.js";
import { robustnessCurve } from "./robustness.js";

const EXPOSED_AT_FIRST = 8;
const ENDED_AT_FIRST = 3;
const RATERS_SHOWN = 8;

function ratingHistogram(item, [low, high], width) {
  const step = (high - low || 1) / (item.histogram.length - 1);
  const wholeTicks = (from, to, most) => numberTicks(from, to, most).filter(([value]) => Number.isInteger(value));
  const plot = new Plot({
    width,
    height: 150,
    x: [low - step, high + step],
    y: [0, Math.max(...item.histogram, 1)],
    yTicks: wholeTicks,
  });
  const bars = item.histogram.map((all, at) => {
    const x = [low + (at - 0.5) * step, low + (at + 0.5) * step];
    const honest = all - item.fake_histogram[at];
    return [
      honest > 0 && plot.box("column", x, [0, honest]),
      all > honest && plot.box("column flagged", x, [honest, all]),
    ];
  });
  return [
    plot.draw(`Ratings of ${visible(item.item)}, of which ${percent(item.beta)} are fake`, bars),
    legend([
      ["area", "column", "Believed"],
      ["area", "column flagged", "By quarantined raters"],
    ]),
  ];
}

function attackSentence({ direction, attackers, since_ns, since_ms, until_ms }, now) {
  const what = `pushed ${direction === "push" ? "up" : "down"} by ${counted(attackers, "rater")}`;
  return until_ms
    ? `was ${what}, from ${moment(since_ms, now)} to ${moment(until_ms, now)}`
    : `is ${what} since ${moment(since_ns / 1e6, now)}`;
}

export const itemStanding = (item) =>
  item.attacks.length ? "quarantined" : item.group && item.fakes ? "past" : "trusted";

export function itemSentence(item) {
  const attacks = item.attacks.map((attack) => attackSentence(attack, item.now));
  const rated = `rated ${amount(item.raw)} by ${counted(item.ratings, "rater")}`;
  const without = `, and ${amount(item.purified)} without the ${count(item.fakes)} in quarantine`;
  return capital(attacks.join(", and ") || rated + (item.fakes ? without : ""));
}

const ratingFigures = (item) =>
  figures([
    ["With them", amount(item.raw), "now"],
    ["Without", amount(item.purified), "now"],
    ["Fakes", percent(item.beta), `of ${counted(item.ratings, "rating")}`],
  ]);

const fakesLink = (place, item) =>
  item?.group &&
  item.fakes > 0 &&
  h("p", null, listLink(place, { group: item.group }, `List its ${counted(item.fakes, "quarantined rater")}`));

/** An ended attack's own figures are those of its end, so the item's present ones are shown if they are known. */
function attackPanel(attack, present, fleet, width) {
  const then = `When it was over, on ${moment(attack.time_ms ?? 0, null)}, the rating was ${amount(attack.raw)} with them and ${amount(attack.purified)} without.`;
  const title = [icon(attack.until_ms ? "past" : "quarantined"), " ", itemLink(fleet, attack.item)];
  return h(
    "div",
    { class: "columns attack", "data-key": `${attack.direction} ${attack.item}` },
    h(
      "div",
      null,
      h("h4", null, title, ` ${attackSentence(attack, fleet.now)}`),
      present && ratingFigures(present),
      attack.until_ms && aside(then),
      sourceLinks(fleet, attack.raters.slice(0, RATERS_SHOWN)),
      fakesLink(fleet, present),
    ),
    present && h("div", null, ratingHistogram(present, fleet.scale, width)),
  );
}

/** `attacked` holds the present views of the items that were attacked. */
export function ratingsFleet(fleet, { width, attacked }) {
  const { robustness } = fleet;
  const half = width >= 700 ? (width - 32) / 2 : width;
  const present = (attack) => attacked.find(({ item }) => item === attack.item) ?? (attack.until_ms ? null : attack);
  const panels = (attacks) => attacks.map((attack) => attackPanel(attack, present(attack), fleet, half));
  // Fakes rate popular items too, as cover, and then their number says little. Their target moves most.
  const shift = ({ raw, purified }) => Math.abs(raw - (purified ?? raw));
  const ended = fleet.events.filter((event) => event.kind === "attack_ended").sort((a, b) => shift(b) - shift(a));
  const exposed = (each) => [
    itemLink(fleet, each.item),
    count(each.ratings),
    count(each.fakes),
    amount(each.raw),
    amount(each.purified),
    count(each.headroom),
  ];
  const heads = ["Item", "Ratings", "Fakes", "Raw", "Purified", "Headroom"];
  const advice = "Search for an item to see any other.";
  return [
    figures([
      ["Raters", count(fleet.raters)],
      ["Items", count(fleet.items)],
      ["Ratings", count(fleet.ratings)],
      ["Under attack", count(fleet.items_under_attack)],
    ]),
    section(
      "Items under attack",
      fleet.attacks.length ? panels(fleet.attacks) : aside("None now."),
      cutShort(fleet.attacks.length, fleet.attack_count, advice),
    ),
    ended.length > 0 &&
      section("Attacks that have ended, the most harmful first", folded(ended, ENDED_AT_FIRST, panels)),
    section(
      "Robustness",
      robustness.item && h("p", null, "For ", itemLink(fleet, robustness.item), ", the item that is worst off."),
      robustnessCurve(robustness, robustness.error, width, "fake"),
    ),
    fleet.exposed.length > 0 &&
      section(
        "Most exposed items",
        folded(fleet.exposed, EXPOSED_AT_FIRST, (part) => table(heads, part.map(exposed))),
        cutShort(fleet.exposed.length, fleet.items, advice),
        aside("Headroom is how many more fakes would break the error budget."),
      ),
  ];
}

export function itemView(item, { width }) {
  return [
    h(
      "header",
      { class: "subject" },
      h(
        "div",
        null,
        h("p", { class: "kicker" }, "Item in ", fleetLink(item)),
        h("h2", { id: "subject", tabindex: -1 }, named(item.item)),
      ),
    ),
    h("div", { class: `finding ${itemStanding(item)}` }, h("p", { id: "sentence" }, itemSentence(item))),
    section(
      "Its ratings now",
      item.fakes > 0 && ratingFigures(item),
      item.scale && ratingHistogram(item, item.scale, width),
      fakesLink(item, item),
    ),
    historySection(item),
    item.partial && aside("Only its fleet's latest events are searched for its history, so older ones may be missing."),
  ];
}
