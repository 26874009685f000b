"""Which values of `stream_level` get a stream, and which streams are removed to make room.

The relay alone decides, between its writes to the journal. So it knows that the owner of a stream that it
removes has judged every message, and a later message makes the stream again.
"""

import time
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sentinel.cluster.leases import LeaseTable, StreamProgress
from sentinel.config.catalogue import LONGEST_NAME_BYTES, Catalogue
from sentinel.formats.decoder import Decoder
from sentinel.records import HOUR_NS, Message, Readings, Signal
from sentinel.storage.interface import Fenced
from sentinel.storage.nats.namespace import Namespace
from sentinel.storage.nats.removal import clear_stream
from sentinel.telemetry.logs import log, log_events
from sentinel.trust.limit import largest_branch
from sentinel.trust.refusals import Refusals

_SETTING = "cluster.max_streams"
# A stream with nothing established gives way to a new one once it has been quiet for this long.
_ABANDONED_NS = HOUR_NS
# How often the streams that hold no source are removed, and how many of them while messages wait.
_TIDY_SECONDS, _MOST_AT_ONCE = 60.0, 50
# Producers announce units and names before their first value, so the latest such messages are kept.
_MOST_EARLY, _EARLY_BYTES = 1000, 4096
_REMEMBERED = 1000


class _Written(NamedTuple):
    """The sequences in the journal between which this relay has stored a stream's messages."""

    after: int
    last: int


class StreamAdmission:
    def __init__(self, namespace: Namespace, table: LeaseTable, catalogue: Catalogue) -> None:
        self.refusals = Refusals()
        # Messages that made no stream: those that held no record, and those past the limit.
        self.undecoded = self.refused = 0
        self._namespace, self._table, self._catalogue = namespace, table, catalogue
        self._decoders = {
            key: Decoder(replace(stream, decoding=replace(stream.decoding, max_remembered=_REMEMBERED)))
            for key, stream in catalogue.split.items()
        }
        self._early: deque[tuple[str, Message]] = deque(maxlen=_MOST_EARLY)
        self._written: dict[str, _Written] = {}
        self._taken_over_at = self._found_none_ns = 0
        self._tidied_at = time.monotonic()

    def take_over(self, sequence: int) -> None:
        """Any stream may have messages up to here, from an earlier relay."""
        self._taken_over_at = sequence

    def note_written(self, name: str, after: int, last: int) -> None:
        self._written[name] = _Written(self._written.get(name, (after,))[0], last)

    async def admit(
        self, name: str, messages: Sequence[Message], sequence: int, now_ns: int
    ) -> list[Message] | None:
        """The earlier messages that belong before these, or None if these get no stream."""
        if name in self._table.leases or name in self._catalogue.whole:
            return []
        if not self._holds_a_record(name, messages):
            if not self.undecoded:
                fix = "`sentinel decode` shows how it is read"
                log.warning("no_stream_made", topic=messages[0].topic[:200], cause="no record in it", fix=fix)
            self.undecoded += len(messages)
            self._early.extend((name, each) for each in messages if len(each.payload) <= _EARLY_BYTES)
            return None
        if len(name.encode()) > LONGEST_NAME_BYTES or not await self._make_room(now_ns):
            if not self._table.streams_refused:
                fix = f"raise {_SETTING}, or look for stray or very long topics"
                log.error("stream_refused", stream=name[:200], effect="its messages are not judged", fix=fix)
            self._table.streams_refused += 1
            self.refused += len(messages)
            if self._is_full():
                self._note(now_ns, refused=len(messages))
            return None
        await self._table.register(name, sequence)
        log.info("stream_found", stream=name)
        early = [message for own, message in self._early if own == name]
        self._early = deque((each for each in self._early if each[0] != name), _MOST_EARLY)
        return early

    async def tidy(self) -> None:
        """Remove the streams that hold no source."""
        # A relay that was paused may have removed a stream that this one had written to since.
        for name in self._written.keys() - self._table.leases.keys():
            await self._table.register(name, self._written[name].after)
        if time.monotonic() - self._tidied_at >= _TIDY_SECONDS:
            empty = [name for name, progress in self._unproven() if not progress.sources]
            for name in empty[:_MOST_AT_ONCE]:
                await self._remove(name, "it holds no source")
            if len(empty) <= _MOST_AT_ONCE:
                self._tidied_at = time.monotonic()

    def _holds_a_record(self, name: str, messages: Sequence[Message]) -> bool:
        decoder = self._decoders[name.rpartition("/")[0]]
        for message in messages:
            batch = decoder.decode([message]).batch
            signals = batch.signal if isinstance(batch, Readings) else None
            if len(batch.time_ns) and (signals is None or (signals < Signal.ONLINE.value).any()):
                return True
        return False

    def _is_full(self) -> bool:
        return self._table.stream_count >= self._namespace.settings.cluster.max_streams

    async def _make_room(self, now_ns: int) -> bool:
        if not self._is_full():
            return True
        # Nothing is known anew before the next heartbeat, and a flood asks for every topic.
        if self._found_none_ns == self._table.now_ns:
            return False
        spare = [
            (progress.sources > 0, progress.last_message_ns, name)
            for name, progress in self._unproven()
            if not progress.sources or now_ns - progress.last_message_ns > _ABANDONED_NS
        ]
        if spare:
            self._note(now_ns, refused=0, evicted=1)
            await self._remove(min(spare)[2], "nothing is established in it, and another needs its place")
        else:
            self._found_none_ns = self._table.now_ns
        return not self._is_full()

    def _unproven(self) -> list[tuple[str, StreamProgress]]:
        """The streams that `stream_level` made, whose owners have judged all and established nothing."""
        found = []
        for name in self._table.leases:
            progress = self._table.progress_of(name)
            last = self._written[name].last if name in self._written else self._taken_over_at
            if progress.unproven and progress.position >= last:
                found.append((name, progress))
        return found

    async def _remove(self, name: str, cause: str) -> None:
        try:
            revision = await self._table.remove(name)
        except (Fenced, KeyError):
            return
        self._written.pop(name, None)
        log.info("stream_removed", stream=name, cause=cause)
        await clear_stream(self._namespace, name, revision)

    def _note(self, now_ns: int, **counts: int) -> None:
        limit = self._namespace.settings.cluster.max_streams
        log_events("", self.refusals.note(_SETTING, limit, self._spenders, now_ns, **counts))

    def _spenders(self) -> list[str]:
        """The topics of the streams with nothing established, or else of all."""
        table = self._table
        names = [name for name in table.leases if table.progress_of(name).unproven] or list(table.leases)
        streams = filter(None, map(self._catalogue.settings_of, names))
        topics = [stream.topic for stream in streams]
        return list(dict.fromkeys([largest_branch(Counter(topics)), *topics[-2:]]))
