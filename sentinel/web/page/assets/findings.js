// The findings: one for each device that had a fault or has stopped reporting, with its metrics below it.

import { address } from "./address.js";
import { report } from "./app.js";
import { h } from "./dom.js";
import { episodeIcon, episodeSpan } from "./episodes.js";
import { capital, count, counted, visible } from "./format.js";
import { aside, cutShort, named, pageLinks, viewHeader } from "./parts.js";
import { NOUNS, isSilence, spanOf } from "./words.js";

export const FINDINGS_A_PAGE = 25;
/** A report opens on its findings, unless they are fake raters, of whom the items that they attacked say more. */
export const findingsLead = Boolean(report?.findings.total && !report.items.length);

/** What tells a source from the others of its device. */
function partName(device, { source, fleet }) {
  const channel = source.startsWith(device) ? source.slice(device.length).replace(/^\/+/, "") : source;
  return `${channel} ${fleet}`.trim();
}

function episodeLink(finding, episode, text) {
  const { from, to } = spanOf(episode, finding.now);
  const zoom = episode.end && finding.kind !== "ratings" && `${from}_${to}`;
  return h("a", { href: address({ ...episode, stream: finding.stream }, { zoom }) }, text);
}

const partLink = (finding, episode) => episodeLink(finding, episode, named(partName(finding.device, episode)));

function findingRow(finding, episode, name, remark) {
  return h(
    "li",
    null,
    h("span", null, name),
    h("p", null, episodeIcon(episode), capital(visible(episode.summary)), remark && h("small", null, remark)),
    h("small", null, episodeSpan(episode, finding.now)),
  );
}

function faultRows(finding, source) {
  const faults = source.episodes.filter((episode) => !isSilence(episode)).reverse();
  const remark = source.fault_count > faults.length && `One of ${count(source.fault_count)} faults`;
  const name = (episode) =>
    finding.kind === "readings" ? partLink(finding, episode) : episodeLink(finding, episode, named(episode.source));
  return faults.map((episode) => findingRow(finding, episode, name(episode), remark));
}

/** Its sources that fell silent share one row, which tells of the last to do so. */
function silenceRow(finding) {
  const silences = finding.sources.flatMap((source) => source.episodes.filter(isSilence));
  if (!silences.length) return null;
  const last = silences.reduce((latest, each) => (each.start > latest.start ? each : latest));
  const links = silences.map((each, at) => [at > 0 && ", ", partLink(finding, each)]);
  return silences.length > 1
    ? findingRow(finding, last, counted(silences.length, "metric"), links)
    : findingRow(finding, last, links, null);
}

function findingEntry(finding) {
  return h(
    "li",
    { "data-key": `${finding.stream} ${finding.device}` },
    // A labeller or a rater has no parts, so its row names it.
    finding.kind === "readings" && h("h3", null, named(finding.device)),
    h(
      "ul",
      null,
      finding.sources.map((source) => faultRows(finding, source)),
      silenceRow(finding),
    ),
    cutShort(finding.sources.length, finding.source_count, "A search for its name lists them all."),
  );
}

function findingCounts({ total, faulty, still_faulty, findings }) {
  if (!total) return "No lasting fault has been found, and no device has stopped reporting.";
  // A daemon's streams may be of several kinds.
  const noun = report ? NOUNS[findings[0]?.kind ?? "readings"].device : "device";
  const still = report ? "had one at the end" : `${still_faulty === 1 ? "has" : "have"} one`;
  const stopped = total - faulty;
  return [
    faulty > 0 && `${counted(faulty, noun)} had a fault, and ${count(still_faulty)} still ${still}. `,
    stopped > 0 && `${counted(stopped, noun)} ${faulty ? "had none, but " : ""}stopped reporting. `,
    report ? "The worst come first." : "Those that last come first.",
  ];
}

export function findingsView(view) {
  return [
    viewHeader("Findings"),
    aside(findingCounts(view)),
    h("ol", { id: "findings" }, view.findings.map(findingEntry)),
    pageLinks(view, FINDINGS_A_PAGE, view.held ?? view.total),
    view.held < view.total && aside(`The report holds the worst ${count(view.held)}. --episodes writes them all.`),
  ];
}
