// Numbers, times and names as people read them.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/**
 * A report shows UTC, as the summary does. For a file with no times, `rowOne` is the first row's.
 * @type {{ utc: boolean, rowOne: number | null }}
 */
export const calendar = { utc: false, rowOne: null };

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

/** @returns {value is number} */
export const known = (value) => typeof value === "number" && Number.isFinite(value);
export const count = (number) => Math.round(number).toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${Math.round(number) === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const spaced = (word) => word.replaceAll("_", " ");

/** With `within`, the digits reach a tenth of that: 101,325.2 needs more of them than 21.4 does. */
export function amount(value, within = 0, padded = false) {
  if (!known(value)) return "–";
  const size = Math.abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-5)) return value.toExponential(2).replace("-", "−");
  const step = within > 0 ? Math.min(within / 10, (!padded && size / 10) || 1) : size / 100 || 1;
  const digits = Math.min(Math.max(Math.ceil(-Math.log10(step)), 0), 7);
  return value
    .toLocaleString("en", { maximumFractionDigits: digits, minimumFractionDigits: padded ? digits : 0 })
    .replace("-", "−");
}

export const withUnit = (text, unit) => (unit && text !== "–" ? `${text}${unit === "°" ? "" : "\u00a0"}${unit}` : text);

export function percent(share) {
  if (!known(share)) return "–";
  const nearAnEnd = share < 0.1 || share > 0.95;
  return `${(100 * share).toLocaleString("en", { maximumFractionDigits: nearAnEnd ? 1 : 0 })}%`;
}

/** Characters that would hide or reorder part of a name are spelled out, so that no name passes for another. */
export function visible(text) {
  const spelled = (sign) => `\\u${sign.codePointAt(0).toString(16).padStart(4, "0")}`;
  return String(text).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, spelled);
}

export const toMs = (time) => (typeof time === "string" ? Date.parse(time) : time);
export const zoneOffset = (ms) => (calendar.utc ? 0 : -new Date(ms).getTimezoneOffset() * MINUTE);
const onTheWall = (ms) => new Date(ms + zoneOffset(ms));

export const clockTime = (ms, seconds = false) =>
  onTheWall(ms)
    .toISOString()
    .slice(11, seconds ? 19 : 16);
export const dayOf = (ms) => `${onTheWall(ms).getUTCDate()} ${MONTHS[onTheWall(ms).getUTCMonth()]}`;
export const yearOf = (ms) => onTheWall(ms).getUTCFullYear();
export const rowAt = (ms) => Math.round((ms - (calendar.rowOne ?? 0)) / SECOND) + 1;

/** As short as can be understood at `now`: "03:10", "4 Mar 03:10" or "4 Mar 2024 03:10". */
export function moment(time, now, seconds = false) {
  const [ms, nowMs] = [toMs(time), toMs(now)];
  if (calendar.rowOne !== null) return `row\u00a0${count(rowAt(ms))}`;
  const year = known(nowMs) && yearOf(ms) === yearOf(nowMs) ? "" : ` ${yearOf(ms)}`;
  const day = !year && !calendar.utc && dayOf(ms) === dayOf(nowMs) ? "" : `${dayOf(ms)}${year} `;
  return (day + clockTime(ms, seconds)).replaceAll(" ", "\u00a0");
}

export function duration(ms) {
  if (calendar.rowOne !== null) return counted(ms / SECOND, "row");
  if (ms >= 2 * DAY) return counted(ms / DAY, "day");
  // Beside its start and end, 90 minutes would look wrong as "2 hours".
  if (ms >= 2 * HOUR || ms === HOUR) return counted(ms / HOUR, "hour");
  if (ms >= MINUTE) return counted(ms / MINUTE, "minute");
  return ms >= SECOND ? counted(ms / SECOND, "second") : "under a second";
}

export function zoneName() {
  if (calendar.rowOne !== null) return "The file has no times, so rows stand for them.";
  return `Times are in ${calendar.utc ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone}.`;
}
