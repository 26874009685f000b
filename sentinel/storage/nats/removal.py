"""Deleting what a removed stream has left in JetStream.

Its owner may go on writing until it hears of the removal, and any worker may die halfway. So this is done
three times: by the relay at once, by the owner's worker once the owner has ended, and when the empty lease
is deleted. It goes by epochs, so however late it comes, it spares a later stream of the same name.
"""

from sentinel.storage.nats.chain import clear_chain
from sentinel.storage.nats.journal import note_subject
from sentinel.storage.nats.ledger import ledger_subject
from sentinel.storage.nats.namespace import Namespace
from sentinel.storage.nats.snapshots import clear_away


async def clear_stream(namespace: Namespace, stream: str, epoch: int) -> None:
    """Delete all that the owners up to `epoch` wrote, which also fences them out."""
    jet, commits = namespace.jet, namespace.commits
    # A note has no epoch, but a later owner claims the commits before it writes one.
    note = await jet.last(commits, note_subject(namespace, stream))
    if await clear_chain(jet, commits, namespace.subject("commits", stream), epoch) and note:
        await jet.purge(commits, note.subject, before=note.sequence + 1)
    await clear_chain(jet, commits, ledger_subject(namespace, stream), epoch)
    await clear_away(namespace, stream, epoch)
