// What stands above the subject: the headline, the notices, and the fleets at a glance.

import { address, pathOf } from "./address.js";
import { report } from "./app.js";
import { h, svg } from "./dom.js";
import { capital, count, counted, moment, spaced, visible } from "./format.js";
import { icon, named, notice, tally } from "./parts.js";
import { FLAGGED, NOUNS, STANDINGS, STATES, UNCHECKED, awaited, standingName, standingsOf, troubles } from "./words.js";

const FLEETS_AT_FIRST = 6;
const NO_FAULT = "No lasting fault was found";

export const total = (states) => STATES.reduce((sum, state) => sum + states[state], 0);
const unmuted = (fleet, standing) => standingsOf(fleet, true)[standing];

/** Some of its sources are no longer checked, which is news. Having too few peers may be for ever. */
export const hasLapsed = (fleet) =>
  fleet.unchecked.some((each) => each.reason !== "too_few_peers" && each.source_count > each.muted);

/** The limits that have acted of late: those of the whole service, and then each stream's. */
const limitsOf = (status) => [
  ...(status.limits ?? []),
  ...status.streams.flatMap(({ stream, limits }) => limits.map((limit) => ({ ...limit, stream }))),
];

/** Every fleet that has a source, with its stream's name and kind, the most troubled first. */
export function fleetsOf(status) {
  const fleets = status.streams.flatMap(({ stream, kind, fleets }) =>
    fleets.map((fleet) => ({ ...fleet, stream, kind })),
  );
  const rank = (fleet) =>
    unmuted(fleet, "quarantined") || troubles(fleet).length
      ? 0
      : FLAGGED.some((state) => unmuted(fleet, state)) || hasLapsed(fleet)
        ? 1
        : 2;
  // One publisher's stray keys make many fleets of one, which must not push real fleets out of sight.
  const lone = (fleet) => Number(total(fleet.states) === 1);
  return fleets.filter((fleet) => total(fleet.states)).sort((a, b) => rank(a) - rank(b) || lone(a) - lone(b));
}

/** The state and the sentence that sum everything up. Muted sources raise no alarm here either. */
export function verdictOf(status) {
  const fleets = fleetsOf(status);
  const sum = (measure) => fleets.reduce((all, fleet) => all + measure(fleet), 0);
  const those = (state) => {
    const sources = sum((fleet) => unmuted(fleet, state));
    const devices = status.streams.reduce((all, stream) => all + stream.flagged_devices[state], 0);
    const kinds = [...new Set(fleets.filter((fleet) => unmuted(fleet, state)).map((fleet) => fleet.kind))];
    const noun = kinds.length > 1 ? "source" : NOUNS[kinds[0]]?.[devices < sources ? "device" : "source"];
    const metrics = devices < sources && kinds.length === 1 ? `, in ${count(sources)} metrics` : "";
    return (
      sources && [state, `${counted(devices, noun)} ${devices === 1 ? "is" : "are"} ${standingName(state)}${metrics}`]
    );
  };
  const troubled = fleets.filter((fleet) => troubles(fleet).length);
  const { faulty = 0, total: found = 0, devices = 0 } = report?.findings ?? {};
  if (faulty)
    return ["quarantined", `${count(faulty)} of ${counted(devices, NOUNS[status.streams[0].kind].device)} had a fault`];
  if (those("quarantined")) return report ? ["suspect", NO_FAULT] : those("quarantined");
  if (!status.ready) return status.streams.length ? ["suspect", "Sentinel is not judging"] : ["learning", "Starting"];
  if (!fleets.length) return ["learning", report ? "There was nothing to judge" : "Waiting for data"];
  if (troubled.length)
    return [
      "suspect",
      troubled.length > 1
        ? `${count(troubled.length)} fleets need a look`
        : `${troubles(troubled[0])[0][0]} in ${visible(troubled[0].fleet)}`,
    ];
  if (found) return ["silent", `${counted(found, "device")} stopped reporting`];
  if (those("suspect") || those("silent")) return those("suspect") || those("silent");
  if (limitsOf(status).length && !fleets.some(hasLapsed)) return ["suspect", "A limit is reached"];
  if (those("unchecked")) return those("unchecked");
  if (!sum((fleet) => fleet.states.trusted))
    return ["learning", report ? "There was too little to judge by" : "Learning what is normal"];
  if (!sum((fleet) => standingsOf(fleet).trusted)) return ["unchecked", "No source is being checked"];
  return ["trusted", report ? NO_FAULT : "No source needs attention"];
}

export function headline(status) {
  const [state, text] = verdictOf(status);
  const states = Object.fromEntries(
    STATES.map((each) => [each, status.streams.reduce((sum, stream) => sum + stream.sources[each], 0)]),
  );
  const unchecked = fleetsOf(status).reduce((sum, fleet) => sum + standingsOf(fleet).unchecked, 0);
  return h(
    "div",
    { class: "headline" },
    h("h1", { "aria-live": "polite" }, icon(state), h("span", null, text)),
    h(
      "div",
      null,
      report &&
        total(states) > 0 &&
        h("span", { class: "aside" }, `${capital(NOUNS[status.streams[0].kind].source)}s at the end:`),
      tally({ ...states, unchecked, trusted: states.trusted - unchecked }),
    ),
  );
}

function streamNotice(stream, status) {
  const topic = h("code", null, visible(stream.topic));
  if (total(stream.sources) || !status.ready) return null;
  if (!stream.messages) {
    return notice(
      "learning",
      `No ${stream.kind} yet`,
      "Waiting for the first message on ",
      topic,
      status.broker && [" at ", h("code", null, status.broker.url)],
      ".",
    );
  }
  const causes = Object.entries({ ...stream.ignored, ...stream.refused }).map(
    ([reason, number]) => `${count(number)} ${spaced(reason)}`,
  );
  const example = stream.undecoded.length > 0 && [
    ", on topics such as ",
    h("code", null, visible(stream.undecoded[0])),
  ];
  return notice(
    "suspect",
    `No ${stream.kind} yet`,
    `${counted(stream.messages, "message")} came on `,
    topic,
    `, with nothing to judge (${causes.join(", ")})`,
    example,
    ". ",
    h("code", null, "sentinel decode"),
    " shows how each is read.",
  );
}

function limitNotice(limit, status) {
  const spenders = limit.spent_by.map((name, at) => [at > 0 && ", ", h("code", null, named(name))]);
  return notice(
    "suspect",
    status.streams.length > 1 && limit.stream ? `A limit is reached in ${visible(limit.stream)}` : "A limit is reached",
    h("code", null, limit.limit),
    ` (${limit.value.toLocaleString("en")})`,
    spenders.length > 0 && [" is spent by ", spenders],
    `. So far it has refused ${count(limit.refused)}`,
    limit.evicted > 0 && `, and evicted ${count(limit.evicted)} to make room`,
    ".",
  );
}

export function notices(status) {
  const limits = limitsOf(status).map((limit) => limitNotice(limit, status));
  if (report)
    return [
      report.unreadable > 0 &&
        notice(
          "suspect",
          `${counted(report.unreadable, "record")} could not be read`,
          "They are left out of all that follows.",
        ),
      limits,
    ];
  const elsewhere = (status.cluster ?? []).filter((each) => each.owner !== status.worker);
  const owner = (each) => `${visible(each.stream)} is ${each.owner ? `on ${visible(each.owner)}` : "on no worker"}`;
  return [
    status.problems.map((problem) =>
      notice(status.streams.length ? "quarantined" : "learning", "Not ready", `${capital(visible(problem))}.`),
    ),
    (status.warnings ?? []).map((warning) => notice("suspect", "Warning", `${capital(visible(warning))}.`)),
    status.streams.map((stream) => streamNotice(stream, status)),
    limits,
    elsewhere.length > 0 &&
      notice("learning", "This worker shows its own streams", `${elsewhere.map(owner).join("; ")}.`),
  ];
}

function shareBar(states) {
  // However few, the flagged stay visible.
  const all = total(states) + states.unchecked;
  const widths = STANDINGS.map((state) => states[state] && Math.max(states[state] / all, 0.02));
  const whole = widths.reduce((a, b) => a + b);
  const before = (at) => widths.slice(0, at).reduce((a, b) => a + b, 0);
  const part = (state, at) =>
    widths[at] &&
    svg("rect", {
      class: state,
      x: `${(100 * before(at)) / whole}%`,
      width: `${(100 * widths[at]) / whole}%`,
      height: 6,
    });
  return svg("svg", { class: "shares", "aria-hidden": "true" }, STANDINGS.map(part));
}

function fleetCard(fleet, route, manyStreams) {
  const current = pathOf(route) === "fleet" && route.fleet === fleet.fleet && route.stream === fleet.stream;
  const flagged = FLAGGED.filter((state) => fleet.states[state]).map(
    (state) => `${count(fleet.states[state])} ${state}`,
  );
  const muted = FLAGGED.reduce((sum, state) => sum + fleet.muted[state], 0);
  const remarks = [
    ...flagged,
    ...(muted ? [`${count(muted)} of them muted`] : []),
    ...troubles(fleet).map(([title]) => title.toLowerCase()),
    ...fleet.unchecked.map(({ source_count, reason }) => {
      const why = troubles(fleet).length ? "" : `: ${UNCHECKED[reason][0].toLowerCase()}`;
      return `${count(source_count)} not checked${why}`;
    }),
  ];
  const { learning } = fleet.states;
  const clear = report ? "None flagged at the end" : "None flagged";
  const size =
    counted(total(fleet.states), NOUNS[fleet.kind].source) + (manyStreams ? ` in ${visible(fleet.stream)}` : "");
  const link = h(
    "a",
    { class: "card", href: address(fleet), "aria-current": current && "true" },
    h("div", null, h("b", null, named(fleet.fleet)), h("span", null, size)),
    shareBar(standingsOf(fleet)),
    h(
      "p",
      null,
      capital(remarks.join(" · ")) ||
        awaited(fleet, fleet.kind) ||
        (learning ? `${clear} · ${count(learning)} still learning` : clear),
    ),
  );
  return h("li", { "data-key": address(fleet) }, link);
}

export function fleetCards(status, route, showAll) {
  const fleets = fleetsOf(status);
  const alike = (fleet) => status.streams.filter((stream) => stream.kind === fleet.kind).length > 1;
  const shown = showAll ? fleets : fleets.slice(0, FLEETS_AT_FIRST);
  const more =
    fleets.length > FLEETS_AT_FIRST &&
    h(
      "button",
      { class: "link", "data-do": "fleets", "aria-expanded": String(showAll) },
      showAll ? "Show fewer fleets" : `Show all ${count(fleets.length)} fleets`,
    );
  return h(
    "nav",
    { class: "fleets", "aria-label": "Fleets" },
    h(
      "ul",
      null,
      shown.map((fleet) => fleetCard(fleet, route, alike(fleet))),
    ),
    more,
  );
}

export function period() {
  const { now, verdicts } = report.status.streams[0];
  const records = counted(verdicts.good + verdicts.bad + verdicts.unknown, NOUNS[report.status.streams[0].kind].record);
  const span = report.timed && report.first_ms !== null ? `, ${moment(report.first_ms)} to ${moment(now)}` : "";
  return `${records}, ${count(verdicts.bad)} of them bad${span}`;
}
