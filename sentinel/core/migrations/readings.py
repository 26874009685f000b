"""Earlier formats of the state of a stream of readings.

Format 1 had another judge. Its stored samples carry over, and each source is fitted to them anew when it
next votes. Until then its old offset and spread stand in. The judge copies fields by name and starts
the rest afresh, so only those that carry over are built here.
"""

from typing import Any

import numpy as np

from sentinel.quantities.catalogue import quantity_of
from sentinel.records import DAY_NS, Rows, Saved

# Format 1's reason codes, which still hold.
_FIRST_FAULT, _FAULTS, _SPIKES, _OUT_OF_RANGE, _COLLUDING, _DEVICE_ERROR, _OVERFULL_BIN = (
    6,
    7,
    11,
    13,
    14,
    16,
    17,
)
_OFFSET, _SUSPECT = 7, 2
# For a normal law, in deviations: the mean size, and the sizes that 10% and 2% exceed.
_MEAN_SIZE, _UNIT_SIZE, _TAIL_SIZE = 0.8, 1.64, 2.33
_FIRST_SAMPLES = 12
_SURE_LOG_ODDS = 4.0
_SHIFTS = (7, 8, 9, _COLLUDING)


def _rows(fields: dict[str, Any]) -> Rows:
    """A structured array from columns of one length, nested as they are."""
    columns = {name: _rows(each) if isinstance(each, dict) else each for name, each in fields.items()}
    kind = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    rows = np.zeros(len(next(iter(columns.values()))), kind)
    for name, column in columns.items():
        rows[name] = column
    return rows


def _same(old: Rows, names: str) -> dict[str, Any]:
    return {name: old[name] for name in names.split()}


def _split_size(sensors: Rows) -> float:
    sides = [sensors[sensors["voice"] & (sensors["contested"] == side)] for side in (True, False)]
    far, near = ((side["deviation"] - side["offset"]).mean() if len(side) else np.nan for side in sides)
    return float(np.nan_to_num(far - near))


def _state(old: Rows, sensors: Rows, period: float) -> Rows:
    angle = 2 * np.pi * (old["slot_ns"] % DAY_NS) / DAY_NS
    unit = np.where(old["unit"] > 0, old["unit"], 1.0)
    return _rows(
        {
            **_same(old, "rows tick tick_ns level_ns clock_ns born_ns patrol_ns window_ns voices turnout"),
            **_same(old, "conditions affected told"),
            "led_ns": old["clock_ns"],
            "split_size": np.array([_split_size(sensors)]),
            "bounds": {"period": np.array([period])},
            "context": {**_same(old, "level usual_level references"), "unit": unit, "floor": unit / 25},
            "slots": {
                "count": old["slots"],
                "stride": old["stride"],
                "rows": old["seats"],
                "tick": old["slot_tick"],
                "time_ns": old["slot_ns"],
                "level": old["slot_level"],
                "day_terms": np.stack(
                    [wave(turns * angle) for turns in (1, 2) for wave in (np.sin, np.cos)], axis=1
                ),
            },
            "crowding": {
                **_same(old, "bin_width mode_width binned rounds excess_share damning_dwell corrupt_share"),
                **_same(old, "level slope steady_level steady_gain"),
                **_same(old, "bins strays excess lingering pooled pool withheld"),
                "age_ticks": old["tick"],
                "origin": old["bin_origin"],
                "convicted_outside": old["convicted"][:, 0],
                "convicted_inside": old["convicted"][:, 1],
            },
        }
    )


def _evidence(old: Rows, trust: Rows) -> dict[str, Any]:
    suspicion, reason = trust["suspicion"], trust["reason"]
    intermittent, crowding = np.isin(reason, (_SPIKES, _OUT_OF_RANGE, _DEVICE_ERROR)), reason == _OVERFULL_BIN
    fault = np.where(reason == _COLLUDING, _OFFSET, reason) - _FIRST_FAULT
    return {
        **_same(old, "group told retell_ns"),
        "lasting": suspicion * ~(intermittent | crowding),
        "intermittent": suspicion * intermittent,
        "crowding": suspicion * crowding,
        "kinds": fault[:, None] == np.arange(_FAULTS),
        "log_odds": np.where(trust["standing"] < _SUSPECT, -_SURE_LOG_ODDS, _SURE_LOG_ODDS),
        "error": trust["size"],
        "lapse": reason,
        "lapse_size": trust["size"],
    }


def _departures(old: Rows, trust: Rows, shift: Rows) -> dict[str, Any]:
    """A source that is held for a shift goes on as if it had stepped by that much when its fault began."""
    step = {
        "height": shift,
        "move": shift,
        "blur": old["rough"] + np.abs(shift) / 100,
        "time_ns": trust["fault_ns"],
    }
    shifted = shift != 0
    return {
        "bias": dict.fromkeys(("medium", "hours", "days", "envelope", "plain"), shift),
        "step": {"standing": step, "votes": old["votes"] * shifted, "held": shifted},
    }


def _sources(old: Rows, trust: Rows, fleet: Any) -> Rows:
    believed, spread, average = (
        trust["standing"] < _SUSPECT,
        old["spread"],
        fleet["usual_level"] + old["offset"],
    )
    shift = trust["size"] * (~believed & np.isin(trust["reason"], _SHIFTS))
    reach = _TAIL_SIZE * (spread + fleet["level_spread"])
    fit = {
        "samples": _FIRST_SAMPLES * old["modelled"],
        "place": old["offset"][:, None] * np.eye(1, 6),
        "scale_terms": _MEAN_SIZE * spread[:, None] * np.eye(1, 6),
        "offset": old["offset"],
        "scale": _MEAN_SIZE * spread,
        "tail": _TAIL_SIZE * spread,
        "unit": _UNIT_SIZE * spread,
        "disagreement": _UNIT_SIZE * spread,
        "average": average,
        "swing": _MEAN_SIZE * (spread + fleet["level_spread"]),
        "low": average - reach,
        "high": average + reach,
    }
    return _rows(
        {
            **_same(old, "verdict reason certainty taken_ns born_tick dwell voice"),
            # The open tick is closed, since its votes have no observations yet.
            "tick": np.where(old["votes"] > 0, np.minimum(old["tick"], max(fleet["tick"] - 1, 1)), 0),
            "sent": old["heard"],
            "history_row": old["seat"],
            "weight": believed,
            "leapt": old["contested"],
            "parts": _departures(old, trust, shift),
            "seen": {
                "fit": fit,
                "believed": believed,
                "bias": shift,
                "settled": shift,
                "reading": old["vote"],
                "reading_residual": old["residual"],
                "resolution": old["resolution"],
            },
            "arrival": {
                **_same(old, "cadence_ns cadence_ticks gap_ns longest_gap_ns stamp_ns bad_clock clock_told"),
                **_same(old, "gateway awake_ns cut_off excused"),
                "wrong_stamps": old["clock"],
            },
            "evidence": _evidence(old, trust),
        }
    )


def _fleet(old: Saved, trust: Rows) -> Saved:
    # Format 1 knew a direction only by its settings.
    period, history = float(old["state"]["period"][0]), old["history"]
    if not period and (period := quantity_of(old["metric"]).period):
        history = (history + np.float32(period / 2)) % np.float32(period) - np.float32(period / 2)
    state = _state(old["state"], old["sensors"], period)
    state["tick"] += state["tick"] == 1
    return {
        "name": old["name"],
        "metric": old["metric"],
        "state": state,
        "typical": _rows({"arrival": {"cadence_ns": old["state"]["window_ns"]}}),
        "sources": _sources(old["sensors"], trust, old["state"][0]),
        "voters": old["voters"][:0],
        "history": history,
        "free_history_rows": old["free_seats"],
    }


def from_format_1(saved: Saved) -> Saved:
    trust = {table["fleet"]: table["trust"] for table in saved["tables"]}
    fleets = [_fleet(fleet, trust[fleet["name"]]) for fleet in saved["judge"]["fleets"]]
    presence = {**saved["judge"]["presence"], "absences": []}
    # The next round is due at once, so that it finds the sources that this release names differently.
    changes = {
        "fleets": fleets,
        "admission": {"bulk": []},
        "presence": presence,
        "orders": {"orders": [], "mutes": []},
        "rounds_ns": saved["now_ns"],
    }
    return {**saved, "judge": {**saved["judge"], **changes}}
