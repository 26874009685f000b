// A source's faults and silences.

import { h } from "./dom.js";
import { amount, capital, duration, known, moment, toMs, visible, withUnit } from "./format.js";
import { cutShort, folded, icon, section } from "./parts.js";
import { isSilence, spanOf } from "./words.js";

const EPISODES_AT_FIRST = 4;

export const episodeIcon = (episode) => icon(isSilence(episode) ? "silent" : episode.end ? "past" : "quarantined");

/** Such as "03:10 to 05:40 (3 hours)". */
export function episodeSpan(episode, now) {
  const { from, to } = spanOf(episode, now);
  const start = moment(from, now);
  const length = duration(to - from).replaceAll(" ", "\u00a0");
  if (!episode.end) return `Since ${start} (${length})`;
  const expired = episode.outcome === "expired" ? ", and then it expired" : "";
  return `${capital(start)} to ${moment(to, now)} (${length})${expired}`;
}

function episodeEntry(episode, view, canAct) {
  const { from, to } = spanOf(episode, view.now);
  const span = episodeSpan(episode, view.now);
  const zoom = { class: "link", "data-do": "zoom", "data-from": from, "data-to": to, title: "Show in the chart" };
  const verb = isSilence(episode) ? "Noticed" : "Quarantined";
  const size = (episode.size > 0 ? "+" : "") + amount(episode.size);
  const remarks = [
    episode.detected ? `${verb} at ${moment(toMs(episode.detected), view.now)}` : "Found only in hindsight",
    // Only a sensor's size has a unit that needs no explaining.
    view.kind === "readings" && known(episode.size) && `typical size ${withUnit(size, view.unit)}`,
    episode.outcome === "real" && "an operator has said that it was real",
  ];
  const believe = { class: "link", "data-do": "order", "data-verb": "real", "data-at": episode.start };
  const doubtful = view.kind === "readings" && episode.outcome !== "real" && known(episode.size);
  return h(
    "li",
    null,
    view.points ? h("button", zoom, span) : h("span", null, span),
    h(
      "p",
      null,
      episodeIcon(episode),
      capital(visible(episode.summary)),
      h("small", null, remarks.filter(Boolean).join("; ")),
      canAct && doubtful && h("button", believe, "This was real"),
    ),
  );
}

/** Faults stand apart, so that many short silences hide none. */
export function episodeSections(view, canAct) {
  const list = (part) =>
    h(
      "ol",
      { class: "episodes" },
      part.map((episode) => episodeEntry(episode, view, canAct)),
    );
  const one = (title, total, episodes) =>
    total > 0 && section(title, folded(episodes, EPISODES_AT_FIRST, list, "earlier"), cutShort(episodes.length, total));
  const faults = view.episodes.filter((episode) => !isSilence(episode));
  return [
    one("Faults", view.fault_count, faults),
    one("Silences", view.silence_count, view.episodes.filter(isSilence)),
  ];
}
