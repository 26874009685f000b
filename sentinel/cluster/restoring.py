"""Bringing a stream to where its last owner left it: the snapshot, then the journal as the commits say."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from itertools import groupby

import msgspec

from sentinel.cluster.archive import Archive
from sentinel.cluster.judging import Judging, announce_gap
from sentinel.cluster.layout import Layout
from sentinel.cluster.reader import Gap, Reader
from sentinel.cluster.state import Commit, StreamState, Tally, interleaved
from sentinel.cluster.trail import Trail
from sentinel.storage.nats.chain import body_of
from sentinel.tasks import end_tasks

RETENTION = "the journal's retention removed them first"
_ORDER_IDS_KEPT = 64

_decode_commit = msgspec.msgpack.Decoder(Commit).decode


@contextlib.asynccontextmanager
async def reading(layout: Layout, state: StreamState) -> AsyncIterator[Reader]:
    span = await layout.jet.span(layout.journal)
    reader = Reader(layout, state.name, state.tally.position, span)
    task = asyncio.create_task(reader.cursor.run(), name="cursor")
    try:
        yield reader
    finally:
        await end_tasks([task])


async def wait_for_records(reader: Reader, seconds: float) -> None:
    reader.cursor.arrived.clear()
    if not reader.cursor.records:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await reader.cursor.arrived.wait()


def record_commit(tally: Tally, commit: Commit) -> None:
    tally.number, tally.position = commit.number, max(tally.position, commit.up_to)
    tally.order_ids = (tally.order_ids + commit.order_ids)[-_ORDER_IDS_KEPT:]


async def restore(
    layout: Layout, name: str, archive: Archive, judging: Judging, trail: Trail
) -> tuple[StreamState, bool]:
    """The state, and whether it must be saved before any commit is added. Claim the commits first."""
    saved, sequence = await archive.read()
    journal_id = (await layout.jet.span(layout.journal)).description
    if saved is None:
        tally = Tally(journal_id, archive.held.lease.begins_after)
        state = await asyncio.to_thread(StreamState, name, layout.settings, layout.instance, tally)
    else:
        state = await asyncio.to_thread(StreamState.restored, name, layout.settings, layout.instance, saved)
    tally, before = state.tally, (state.tally.gaps, state.tally.set_aside)
    commits = []
    # A stream is saved before its first commit, so any without a snapshot are a removed stream's.
    while saved and (
        record := await layout.jet.following(layout.commits, layout.subject("commits", name), sequence)
    ):
        sequence = record.sequence
        if body := body_of(record):
            commits.append(_decode_commit(body))
    numbers = [commit.number - tally.number for commit in commits]
    if numbers != list(range(1, len(numbers) + 1)):
        announce_gap(state, Gap(0, 0, 0), "commits are missing, and with them any orders that they held")
    if tally.journal_id != journal_id:
        tally.journal_id, tally.position = journal_id, 0
        tally.number = commits[-1].number if commits else tally.number
        announce_gap(state, Gap(0, 0, 0), "the journal was deleted and made again")
    elif commits:
        delivered = commits[-1].delivered
        state.outbox.discard_up_to(delivered)
        async with reading(layout, state) as reader:
            for publish, alike in groupby(commits, lambda commit: commit.number > delivered):
                await _replay(state, list(alike), reader, judging, trail, publish)
    current = await asyncio.to_thread(state.under, layout.settings)
    changed = current is not state or (tally.gaps, tally.set_aside) != before
    return current, saved is None or changed or bool(archive.damaged)


async def _replay(
    state: StreamState, commits: list[Commit], reader: Reader, judging: Judging, trail: Trail, publish: bool
) -> None:
    """Many commits at a time, since the split makes no difference."""
    marks = [mark for commit in commits for mark in commit.marks]
    number, end = commits[0].number if publish else None, commits[-1].up_to
    while marks or reader.position < end:
        entries, up_to, gap = await reader.read(end)
        if gap:
            announce_gap(state, gap, RETENTION)
        due, marks = [mark for mark in marks if mark[0] <= up_to], [mark for mark in marks if mark[0] > up_to]
        await judging.apply(state, interleaved(entries, due), number, trail)
        if up_to < end:
            await wait_for_records(reader, 0.05)
    state.tally.position = reader.position
    for commit in commits:
        record_commit(state.tally, commit)
