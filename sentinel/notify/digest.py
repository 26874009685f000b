"""The weekly digest of a stream's health. It also shows that the daemon and the service still work."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from statistics import fmean

from sentinel.core.engine import Engine
from sentinel.core.episodes import Finding, findings_of, kept_episodes, revised, total_ns
from sentinel.core.health import Period, Tally, health_rows, percent
from sentinel.core.selection import unchecked_groups
from sentinel.core.views import state_counts
from sentinel.notify.text import plain
from sentinel.notify.troubles import muted
from sentinel.notify.watch import Watch
from sentinel.notify.wording import MOST_LINES, Notification, described, listed, local_time
from sentinel.records import DAY_NS, HOUR_NS, SECOND_NS, Episode, Verdict

WEEK_NS = 7 * DAY_NS
_HOUR = 9
# The devices with the lowest uptimes are named, if they are below this.
_SOUND_UPTIME, _MOST_NAMED = 0.99, 3


def next_digest_ns(now_ns: int) -> int:
    """The next Monday morning, in local time."""
    now = datetime.fromtimestamp(now_ns // SECOND_NS)
    monday = (now - timedelta(days=now.weekday())).replace(hour=_HOUR, minute=0, second=0)
    return int((monday if monday > now else monday + timedelta(days=7)).timestamp()) * SECOND_NS


def tally(engine: Engine, now_ns: int) -> tuple[int, int, int]:
    return now_ns, int(engine.verdicts.sum()), int(engine.verdicts[Verdict.BAD].sum())


def digest(engine: Engine, watch: Watch, page: str) -> Notification:
    """Of the last week, but of nothing that had ended when the watch began."""
    period = Period(max(engine.now_ns - WEEK_NS, watch.began_ns), engine.now_ns)
    recent = [each for each in kept_episodes(engine) if each.end_ns is None or each.end_ns > period.since_ns]
    audible = [each for each in recent if not muted(engine, each.fleet, each.source)]
    findings = sorted(findings_of(audible, engine.now_ns), key=lambda each: not each.lasts)
    # A fleet's own troubles and attacks are no episodes.
    wider = list({each.key: each for each in watch.announced.values() if each.source is None}.values())
    shown = [described([each]) for each in wider[:MOST_LINES]]
    shown += [_line(engine, each, period) for each in findings[: MOST_LINES - len(shown)]]
    lines = [_records(engine, watch), *_census(engine), *_uptime(engine, audible, period)]
    lines += listed(shown, len(wider) + len(findings))
    if left_out := {each.device for each in recent} - {each.device for each in audible}:
        lines.append(f"Muted, and left out: {len(left_out):,}")
    lasting = len(wider) + sum(each.lasts for each in findings)
    verdict = f"{lasting:,} still in trouble" if lasting else "no trouble lasts"
    title = f"Sentinel: the week in {plain(engine.settings.key)}, {verdict}"
    return Notification(title, "\n".join([*lines, f"{page}#view=health"]))


def _records(engine: Engine, watch: Watch) -> str:
    since_ns, records_before, bad_before = watch.tally
    _, records, bad = tally(engine, 0)
    since = f"Since {local_time(since_ns)}"
    if records <= records_before:
        return f"{since}: nothing received"
    share = percent((bad - bad_before) / (records - records_before))
    return f"{since}: {records - records_before:,} {engine.settings.kind}, {share} judged bad"


def _census(engine: Engine) -> Iterator[str]:
    tables = engine.judge.tables
    states = sum((Counter(state_counts(table)) for table in tables.values()), Counter[str]())
    yield f"Sources now: {', '.join(f'{count:,} {state}' for state, count in states.items())}"
    if unchecked := sum(len(rows) for fleet in tables for rows in unchecked_groups(engine, fleet).values()):
        yield f"Trusted, but not being checked: {unchecked:,}"


def _uptime(engine: Engine, episodes: list[Episode], period: Period) -> Iterator[str]:
    """As the health table has it, for the sources that the engine has now."""
    if engine.settings.kind != "readings":
        return
    tallies = {
        (fleet, source, table.device_of(row)): Tally(first_ns[row], engine.now_ns, 0, 0, None)
        for fleet, table in engine.judge.tables.items()
        for first_ns in [table.trust["first_ns"].tolist()]
        for source, row in table.rows.items()
        if not muted(engine, fleet, source)
    }
    by_device: dict[str, float] = {}
    own = (each for each in episodes if each[:3] in tallies)
    for row in health_rows(tallies.items(), own, period, of_readings=True):
        if row.uptime is not None:
            by_device[row.device] = min(row.uptime, by_device.get(row.device, 1.0))
    if by_device:
        lowest = sorted((share, name) for name, share in by_device.items() if share < _SOUND_UPTIME)
        named = ", ".join(f"{plain(name)} {percent(share)}" for share, name in lowest[:_MOST_NAMED])
        yield f"Uptime: {percent(fmean(by_device.values()))}" + (f". Lowest: {named}" if named else "")


def _line(engine: Engine, finding: Finding, period: Period) -> str:
    episodes = [each for own in finding.episodes.values() for each in own]
    latest = revised(engine, max(episodes, key=lambda each: (each.end_ns is None, each.start_ns)))
    what = f"{plain(latest.source)} ({plain(latest.fleet)}): {plain(latest.summary, 200)}"
    if finding.lasts:
        return f"{what}, since {local_time(latest.start_ns)}"
    ending = "The source has been removed" if latest.outcome == "expired" else "It has ended"
    return f"{what}, for {total_ns(episodes, *period) / HOUR_NS:.1f} hours in all. {ending}"
