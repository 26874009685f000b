"""The settings that snapshots and journals record, so that commits are judged under those they came under."""

import msgspec
from msgspec.structs import replace

from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings
from sentinel.records import Saved


def remembered(settings: Settings) -> Saved:
    """The settings on which the outcome of a journal depends. None of them is a secret."""
    limits = {"max_rate": settings.limits.max_rate}
    chosen = {"streams": settings.streams, "publish": settings.publish, "limits": limits}
    plain: Saved = msgspec.json.decode(msgspec.json.encode(chosen))
    return plain


def recalled(plain: Saved, current: Settings) -> Settings:
    """The settings that `remembered` made these of."""
    try:
        return msgspec.convert(plain, Settings)
    except msgspec.ValidationError:
        # An earlier release had a setting that this one lacks.
        known = {(stream.kind, stream.key): stream for stream in current.streams}
        bare = [_bare(stream) for stream in plain["streams"]]
        return replace(current, streams=tuple(known.get((each.kind, each.key), each) for each in bare))


def _bare(fields: Saved) -> StreamSettings:
    kept = ("kind", "topic", "name", "message_time")
    return StreamSettings(**{name: fields[name] for name in kept})
