"""Find the publications that a broker refuses by hanging up, and hold back those like them.

What was unanswered when a connection ended is suspect, and is sent again alone. If the connection then
ends again at once, that publication is refused. Each refusal costs a connection, so a second on one
topic bars the topic, and refusals on three topics of one shape bar the shape. A bar lapses after a while.
"""

import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from sentinel.pipeline.publications import Publication

_AT_ONCE_SECONDS = 5.0
_FIRST_REST_SECONDS, _LONGEST_REST_SECONDS = 60.0, 3600.0
_MOST_SCOPES = 10_000


@dataclass
class _Refusals:
    """Those in a scope since the broker last took anything in it."""

    narrower: set[Hashable] = field(default_factory=set)
    # A publication rests longest, so that it is another one that tries its topic again.
    rest_seconds: float = _LONGEST_REST_SECONDS
    barred_until: float = 0.0


def _scopes(publication: Publication) -> tuple[Hashable, ...]:
    """Itself, its topic, and what brokers limit: its branch, depth, length, size and being retained."""
    topic, payload, retain, _ = publication
    length = (len(topic.encode()) - 1).bit_length()
    shape = (*topic.split("/", 2)[:2], topic.count("/"), max(length, 8), len(payload) >> 16, retain)
    return hash(publication), topic, shape


class HangUps:
    def __init__(self) -> None:
        self._suspects: set[Publication] = set()
        self._refusals: dict[Hashable, _Refusals] = {}
        # If the broker's last answer was a denial: of what, and when.
        self._denied: tuple[Publication, float] | None = None

    def __bool__(self) -> bool:
        return bool(self._suspects or self._refusals)

    def is_suspect(self, publication: Publication) -> bool:
        return publication in self._suspects or any(each in self._refusals for each in _scopes(publication))

    def is_barred(self, publication: Publication) -> bool:
        found = filter(None, map(self._refusals.get, _scopes(publication)))
        return any(time.monotonic() < each.barred_until for each in found)

    def accepted(self, publication: Publication) -> None:
        self._denied = None
        if self:
            self._suspects.discard(publication)
            for scope in _scopes(publication):
                self._refusals.pop(scope, None)

    def denied(self, publication: Publication) -> None:
        """Some brokers give their reason, and then hang up as well."""
        self._suspects.discard(publication)
        self._denied = publication, time.monotonic()

    def hung_up(self, unanswered: Sequence[Publication], waited_seconds: float) -> Publication | None:
        """The publication that is to blame, if that is now certain."""
        denied, self._denied = self._denied, None
        if denied and time.monotonic() - denied[1] < _AT_ONCE_SECONDS:
            return self._refused(denied[0])
        if len(unanswered) == 1 and waited_seconds < _AT_ONCE_SECONDS and self.is_suspect(unanswered[0]):
            return self._refused(unanswered[0])
        self._suspects = set(unanswered) or self._suspects
        return None

    def _refused(self, publication: Publication) -> Publication:
        self._suspects.discard(publication)
        narrower: Hashable = None
        for needed, scope in enumerate(_scopes(publication), 1):
            fresh = _Refusals(rest_seconds=_FIRST_REST_SECONDS) if needed > 1 else _Refusals()
            refusals = self._refusals.setdefault(scope, fresh)
            if len(refusals.narrower) < needed:
                refusals.narrower.add(narrower)
            if len(refusals.narrower) == needed:
                refusals.barred_until = time.monotonic() + refusals.rest_seconds
                refusals.rest_seconds = min(4 * refusals.rest_seconds, _LONGEST_REST_SECONDS)
            narrower = scope
        while len(self._refusals) > _MOST_SCOPES:
            del self._refusals[next(iter(self._refusals))]
        return publication
