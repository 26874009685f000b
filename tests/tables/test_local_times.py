"""Zones, the hour that occurs twice, and dates that can be read in two orders."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    ("top", "hour"),
    [
        ('"Date Time, GMT-05:00"', "17:00"),
        ("Time (UTC+5:30)", "06:30"),
        ("Date-Time (EDT)", "16:00"),
        ("Date-Time (EST/EDT)", "16:00"),
        ("Zeit [MEZ]", "11:00"),
        ("timestamp (Asia/Tokyo)", "03:00"),
        ("Time zone: Europe/Paris\ntime", "10:00"),
        ("latitude,timezone\n52.5,Europe/Berlin\n\ntime", "10:00"),
        ("Date/Time (LST)", "12:00"),
    ],
)
def test_a_zone_in_the_header_is_used(replay, top, hour):
    assert replay(f"{top},a\n2024-07-20 12:00,1\n").column("time") == [f"2024-07-20T{hour}:00Z"]


def test_the_flag_is_for_times_that_name_no_zone(replay):
    run = replay("time_utc,a\n2024-07-20 12:00,1\n", "--timezone", "Asia/Tokyo")

    assert run.column("time") == ["2024-07-20T12:00:00Z"]


@pytest.mark.parametrize(
    "content", ["Time (CST),a\n2024-01-20 12:00,1\n", "time,a\n2024-01-20 12:00 CST,1\n"]
)
def test_an_abbreviation_of_several_zones_needs_the_flag(replay, content):
    assert "--timezone" in replay(content).err
    assert replay(content, "--timezone", "America/Chicago").column("time") == ["2024-01-20T18:00:00Z"]
    assert replay(content, "--timezone", "Asia/Shanghai").column("time") == ["2024-01-20T04:00:00Z"]


def moments(minutes):
    start = datetime(2024, 10, 26, 22, tzinfo=UTC)
    return [start + timedelta(minutes=minutes * step) for step in range(360 // minutes)]


def local(moment):
    return f"{moment.astimezone(BERLIN):%Y-%m-%d %H:%M}"


ARRANGED = {
    "by time": sorted,
    "newest first": lambda rows: sorted(rows, reverse=True),
    "by source": lambda rows: sorted(rows, key=lambda row: row[::-1]),
    "by local time": lambda rows: sorted(rows, key=lambda row: local(row[0])),
}


@pytest.mark.parametrize("minutes", [20, 60])
@pytest.mark.parametrize("order", ARRANGED)
def test_the_rows_order_tells_which_of_the_two_hours_is_meant(replay, order, minutes):
    rows = ARRANGED[order]([(moment, source) for moment in moments(minutes) for source in "ab"])
    content = "time,source,value\n" + "".join(f"{local(moment)},{source},1\n" for moment, source in rows)

    run = replay(content, "--timezone", "Europe/Berlin")

    assert run.column("time") == [f"{moment:%Y-%m-%dT%H:%M:%SZ}" for moment, _ in rows]


def test_the_repeated_hour_may_lie_across_two_reads(replay, monkeypatch):
    monkeypatch.setattr("sentinel.tables.opening._BLOCK_CHARS", 100)
    content = "time,a\n" + "".join(f"{local(moment)},1\n" for moment in moments(5))

    run = replay(content, "--timezone", "Europe/Berlin")

    assert run.column("time") == [f"{moment:%Y-%m-%dT%H:%M:%SZ}" for moment in moments(5)]


def test_a_rare_reporter_turns_back_with_the_rest_of_a_sorted_file(replay):
    clocks = ["01:50,a", "02:10,b", "02:40,a", "02:20,a", "02:50,b", "03:10,a"]
    content = "time,source,value\n" + "".join(f"2024-10-27 {clock},1\n" for clock in clocks)

    times = replay(content, "--timezone", "Europe/Berlin").column("time")

    assert [time[11:16] for time in times] == ["23:50", "00:10", "00:40", "01:20", "01:50", "02:10"]


def test_times_with_a_zone_of_their_own_are_never_moved(replay):
    run = replay("time,a\n2024-10-27T00:40Z,1\n2024-10-27T00:20Z,1\n", "--timezone", "Europe/Berlin")

    assert run.column("time") == ["2024-10-27T00:40:00Z", "2024-10-27T00:20:00Z"]


def dated(pattern, days, header="time"):
    return f"{header},a\n" + "".join(f"{day:{pattern}} 10:00,1\n" for day in days)


JULY_INTO_AUGUST = [datetime(2024, 7, 20) + timedelta(days=day) for day in range(15)]


@pytest.mark.parametrize("pattern", ["%y/%m/%d", "%y.%m.%d", "%d/%m/%y", "%d-%m-%y", "%m/%d/%y"])
@pytest.mark.parametrize("step", [1, -1])
def test_the_order_that_keeps_the_dates_in_order_wins(replay, pattern, step):
    days = JULY_INTO_AUGUST[::step]

    assert replay(dated(pattern, days)).column("time") == [f"{day:%Y-%m-%d}T10:00:00Z" for day in days]


def test_days_that_follow_one_another_are_not_read_as_years(replay):
    assert replay(dated("%d/%m/%y", JULY_INTO_AUGUST[:4])).column("time")[0] == "2024-07-20T10:00:00Z"


@pytest.mark.parametrize("count", [1, 4])
def test_where_both_orders_keep_them_in_order_replay_names_both(replay, count):
    run = replay(dated("%y/%m/%d", JULY_INTO_AUGUST[:count]))

    assert run.code == 1
    assert "--date-order dmy (day first) or ymd (year first)" in run.err


def test_a_header_may_spell_out_the_order(replay):
    run = replay(dated("%m/%d/%Y", [datetime(2024, 2, 1)], "Time(MM/DD/YYYY h:mm A)"))

    assert run.column("time") == ["2024-02-01T10:00:00Z"]


@pytest.mark.parametrize(("header", "seconds"), [("Time (min)", 120), ("time [ms]", 0.002), ("Time (s)", 2)])
def test_elapsed_time_has_the_unit_of_its_header(replay, header, seconds):
    assert replay(f"{header},a\n2,1.5\n").records[0][0] == seconds


def test_a_time_in_an_unknown_spelling_is_shown(replay):
    assert "'07/19/18 10:00 fm' cannot be read as a time" in replay("Datum Tid,a\n07/19/18 10:00 fm,1\n").err
