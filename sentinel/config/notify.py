"""Settings of notifications. They decide nothing in the engine, so no snapshot or journal records them."""

from typing import Annotated

import msgspec

from sentinel.config.base import Section


class NotifySettings(Section, frozen=True):
    # Apprise's URLs, which are secrets. The file adds one on each line.
    urls: tuple[str, ...] = ()
    urls_file: str = ""
    # The status page, as readers reach it. Empty means the address in `listen`.
    link: str = ""
    recoveries: bool = True
    # Off, since a shower or an open window is unusual every day.
    unusual: bool = False
    attacks: bool = True
    # Off, since each stream sends its own, and workers may have thousands.
    digest: bool = False
    # A message waits this long for others that belong with it.
    gather_seconds: Annotated[float, msgspec.Meta(ge=0.1, le=3600)] = 10.0

    def __repr__(self) -> str:
        return "NotifySettings(...)"

    @property
    def enabled(self) -> bool:
        return bool(self.urls or self.urls_file)
