"""A source's episodes and a device's finding as JSON values of bounded size, for a daemon and a report."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from sentinel.core.episodes import (
    Finding,
    episode_view,
    faulty_devices,
    findings_of,
    is_finding,
    telling_faults,
)
from sentinel.records import Episode
from sentinel.trust.episodes import in_time_order

MOST_EPISODES = 200
_SOURCES_A_FINDING = 50


def episodes_view(episodes: Sequence[Episode], now_ns: int, most: int = MOST_EPISODES) -> dict[str, Any]:
    """Of one source's episodes, given in time order, the newest first.

    Its telling faults and a silence that never ended are always there. Other faults go before silences.
    """
    faults = [each for each in episodes if not each.is_silence]
    silences = [each for each in episodes if each.is_silence]
    first = [*telling_faults(faults, now_ns), *list(filter(is_finding, silences))[-1:]]
    shown = list(dict.fromkeys([*first, *faults[::-1], *silences[::-1]]))[: max(most, len(first))]
    return {
        "fault_count": len(faults),
        "silence_count": len(silences),
        "episodes": [episode_view(each) for each in reversed(in_time_order(shown))],
    }


def finding_view(finding: Finding, now_ns: int) -> dict[str, Any]:
    return {
        "device": finding.device,
        "lasts": finding.lasts,
        "source_count": len(finding.episodes),
        "sources": [
            {"fleet": fleet, "source": source, **episodes_view(own, now_ns, most=0)}
            for (fleet, source), own in islice(finding.episodes.items(), _SOURCES_A_FINDING)
        ],
    }


def finding_counts(episodes: Sequence[Episode]) -> dict[str, int]:
    """Of devices: all with a finding, those that had a fault, and those that still have one."""
    faulty, still = faulty_devices(episodes)
    total = len({each.device for each in episodes if is_finding(each)})
    return {"total": total, "faulty": len(faulty), "still_faulty": len(still)}


def devices_by_urgency(episodes: Iterable[Episode], now_ns: int) -> list[tuple[bool, str]]:
    """Each device with a finding, after whether that is over. Faults go before silences, the worst first.

    Only faults are ranked, so this stays quick when a whole large fleet is silent.
    """
    found = list(filter(is_finding, episodes))
    lasting = {each.device for each in found if each.end_ns is None}
    faulty = [each.device for each in findings_of((each for each in found if not each.is_silence), now_ns)]
    devices = dict.fromkeys(faulty + sorted(each.device for each in found))
    return [(device not in lasting, device) for device in devices]
