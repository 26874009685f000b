"""What `sentinel learn` says it has taught, what it has left out, and how to mend that."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from sentinel.cli._terminal import shown
from sentinel.quantities.vocabulary import UNNAMED
from sentinel.records import STATE_NAMES, State
from sentinel.runtime.learning import Request, Taught
from sentinel.tables.problems import counted
from sentinel.tables.times import readable

_MOST_NAMES, _MOST_RENAMES = 10, 8


def _listed(names: Collection[str], most: int = _MOST_NAMES) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, sorted(names)[:most])) + more


def taught_lines(taught: Taught) -> Iterator[str]:
    engine, stream = taught.pipeline.engine, taught.pipeline.settings
    name = f"{shown(stream.key)} ({shown(stream.topic)})"
    if taught.first_ns is None:
        yield f"Nothing was taught to the stream {name}."
        return
    span = f", from {readable(taught.first_ns)} to {readable(engine.now_ns)} UTC" * taught.loaded.timed
    yield f"Taught the stream {name} {counted(int(engine.verdicts.sum()), 'record')}{span}."
    tables = sorted(engine.judge.tables.items(), key=lambda pair: -len(pair[1].rows))
    for fleet, table in tables[:_MOST_NAMES]:
        states = {name: int(table.trust["state"][row]) for name, row in table.rows.items()}
        counts = ", ".join(
            f"{n:,} {STATE_NAMES[state]}" for state, n in Counter(states.values()).most_common()
        )
        held = [name for name, state in states.items() if state == State.QUARANTINED]
        yield f"  {shown(fleet)}: {counts}." + f" In quarantine: {_listed(held)}." * bool(held)
    if len(tables) > _MOST_NAMES:
        yield f"  And {counted(len(tables) - _MOST_NAMES, 'more fleet')}."
    if stream.kind != "ratings":
        names = {name for _, table in tables for name in table.rows}
        yield f"  The daemon must hear them as {_listed(names, 3)}."


def left_out_lines(request: Request, all_taught: Sequence[Taught]) -> Iterator[str]:
    every = [each.records for each in all_taught]
    streams = [each.pipeline.settings for each in all_taught]
    topics = " or ".join(shlex.quote(shown(stream.topic)) for stream in streams)
    placed = {
        name
        for records, stream in zip(every, streams, strict=True)
        for name, place in records.places.items()
        if place.streams == (stream.key,)
    }
    rest = {name: place for records in every for name, place in records.places.items() if name not in placed}
    unheard = {name: place.source for name, place in rest.items() if not place.streams}
    if unheard and every[0].names:
        names = [name if name == live else f"{name} (as {live})" for name, live in unheard.items()]
        yield f"Left out {counted(len(names), 'name')} that {topics} would never produce: {_listed(names)}."
        renames = every[0].names.suggestions(sorted(unheard))[:_MOST_RENAMES] or ["OLD=NEW"]
        yield "  Add the names that the daemon will hear, which `sentinel decode --broker URL` shows:"
        yield "    " + " ".join(f"--rename {shlex.quote(shown(each))}" for each in renames)
        yield "  If the payloads name their own sources, as line protocol does, add --every-name instead."
    if unsure := rest.keys() - unheard.keys():
        yield f"Left out {counted(len(unsure), 'source')} that several streams could hear: {_listed(unsure)}."
        yield "  Choose one with --stream, or --rename each source to its topic."
    for rename in request.renames:
        if not any(rename in records.used_renames for records in every):
            yield f"--rename {shlex.quote(shown(rename.text))} changed no name."
    if skipped := {f"{name} ({why})" for each in every for name, why in each.skipped_metrics.items()}:
        yield f"Left out metrics that the daemon does not judge: {_listed(skipped)}. See decoding.judge."
    if future := max(records.future for records in every):
        yield f"Left out {counted(future, 'record')} dated in the future. If times are local, add --timezone."
    if any(UNNAMED in each.pipeline.engine.judge.tables for each in all_taught):
        yield (
            f"The file does not say what the fleet {UNNAMED!r} measures. Live readings that do say will not "
            "join it: name it, as in --metric temperature."
        )
