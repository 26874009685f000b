"""Which streams the settings make, and which of them a topic belongs to."""

import functools

from msgspec.structs import replace

from sentinel.config.mistakes import SettingsError
from sentinel.config.service import Settings
from sentinel.config.stream import StreamSettings

# A name travels in subjects, which a server limits to about 4,000 bytes.
LONGEST_NAME_BYTES = 1000


def check_splits(settings: Settings) -> None:
    """Raises `SettingsError`."""
    for stream in settings.streams:
        levels, level = stream.topic.split("/"), stream.stream_level
        if len(stream.key.encode()) > LONGEST_NAME_BYTES // 2:
            raise SettingsError(f"the stream name {stream.key!r:.60} is too long: give it a shorter name")
        if level and levels[level - 1 : level] != ["+"]:
            fix = "count from 1 to a +, as stream_level = 2 does in 'site/+/#'"
            raise SettingsError(f"stream_level = {level} does not fit the filter {stream.topic!r}: {fix}")
        if level and any(other.key.startswith(f"{stream.key}/") for other in settings.streams):
            raise SettingsError(f"names that begin with {stream.key}/ are made by stream_level: use others")


class Catalogue:
    """A stream that is split makes streams named NAME/VALUE, each with its value in place of the +."""

    def __init__(self, settings: Settings) -> None:
        self.whole = {stream.key: stream for stream in settings.streams if not stream.stream_level}
        self.split = {stream.key: stream for stream in settings.streams if stream.stream_level}
        self.settings_of = functools.lru_cache(maxsize=1 << 14)(self._settings_of)

    def within(self, key: str, topic: str) -> str:
        """The stream of a topic that matches the configured stream `key`."""
        if key in self.whole:
            return key
        return f"{key}/{topic.split('/')[self.split[key].stream_level - 1]}"

    def _settings_of(self, name: str) -> StreamSettings | None:
        key, _, value = name.rpartition("/")
        if name in self.whole or key not in self.split:
            return self.whole.get(name)
        stream = self.split[key]
        levels = stream.topic.split("/")
        levels[stream.stream_level - 1] = value
        return replace(stream, name=name, topic="/".join(levels), stream_level=0)


def narrowed(settings: Settings, name: str) -> Settings | None:
    """The settings with only this stream, or None if they make no such stream."""
    stream = Catalogue(settings).settings_of(name)
    return replace(settings, streams=(stream,)) if stream else None
