import math

import pytest

from sentinel.records import SECOND_NS, Signal
from tests.support.decoding import NOW, decoder, message, told

GOOD = {
    "readings": {"temperature": 21.4},
    "items": {"features": {"a": 1}, "label": "x"},
    "ratings": {"user": "u", "item": "i", "rating": 4},
}
BAD = [
    (b"", "empty"),
    (b'{"temperature": 2', "malformed"),
    (b"\xff\xfe\x00", "malformed"),
    (b'{"\\ud800": 1}', "malformed"),
    (b'{"a":' + b"9" * 5000 + b"}", "malformed"),
    (b" " * 2_000_000, "too_large"),
    (b"[" * 500_000, "too_deep"),
    (b'{"a":' * 33 + b"1" + b"}" * 33, "too_deep"),
    (b'{"co2": 1, "rssi":' + b"[" * 40 + b"]" * 40 + b"}", "too_deep"),
    (b"{" + b",".join(b'"f%d":1' % number for number in range(10_001)) + b"}", "too_many_fields"),
]


@pytest.mark.parametrize("kind", GOOD)
@pytest.mark.parametrize(("payload", "reason"), BAD, ids=[reason for _, reason in BAD])
def test_bad_input_is_counted_by_reason_and_costs_no_other_message(kind, payload, reason):
    decoded = decoder(kind).decode([message("t", each) for each in (GOOD[kind], payload, GOOD[kind])])
    assert (decoded.origin, decoded.refused) == ([0, 2], [(1, reason)])


@pytest.mark.parametrize("word", ["NaN", "-Infinity", "1e999", "3.4e38"])
def test_a_non_finite_reading_is_evidence_and_never_a_value(word):
    decoded = decoder().decode([message("t", f'{{"level": {word}, "co2": 5}}'), message("t/level", word)])
    assert decoded.batch.signal.tolist() == [Signal.BAD_READING, Signal.NONE, Signal.BAD_READING]
    assert [math.isnan(value) for value in decoded.batch.value] == [True, False, True]
    assert decoded.refused == [(0, "non_finite"), (1, "non_finite")]


@pytest.mark.parametrize(
    ("kind", "topic", "payload", "reason"),
    [
        ("readings", "t" * 257, '{"co2": 1}', "name_too_long"),
        ("readings", "t" * 60_000, '{"co2": 1}', "name_too_long"),
        ("readings", "t", {"m" * 257: 1}, "name_too_long"),
        ("items", "t", {"features": {"a": "x" * 257}}, "name_too_long"),
        ("items", "t", '{"features": {"a": NaN}, "label": "x"}', "non_finite"),
        ("items", "t", {"label": "x"}, "malformed"),
        ("items", "t", {"features": {}, "label": ["x"]}, "malformed"),
        ("ratings", "t", {"user": "u" * 257, "item": "i"}, "name_too_long"),
        ("ratings", "t", '{"user": "u", "item": "i", "rating": NaN}', "non_finite"),
        ("ratings", "t", {"user": "u", "item": "i", "rating": "good"}, "malformed"),
        ("ratings", "t", {"item": "i", "rating": 1}, "malformed"),
    ],
    ids=range(11),
)
def test_a_record_that_cannot_be_right_is_refused(kind, topic, payload, reason):
    decoded = decoder(kind).decode([message(topic, payload)])
    assert (decoded.origin, decoded.refused) == ([], [(0, reason)])


def test_payloads_at_the_limits_are_read():
    deep = b'{"data":' * 31 + b'{"co2":1}' + b"}" * 31
    wide = {f"f{number}": 1 for number in range(10_000)}
    decoded = decoder().decode([message("a", deep), message("b", wide), message("c" * 256, {"m" * 256: 1})])
    assert (len(decoded.origin), decoded.refused) == (10_002, [])


@pytest.mark.parametrize("kind", GOOD)
def test_a_retained_value_with_no_time_never_votes(kind):
    decoded = decoder(kind).decode([message("t", GOOD[kind], retain=True)])
    assert (decoded.origin, decoded.ignored) == ([], [(0, "stale")])


def test_an_item_keeps_its_features_label_and_id():
    features = {"n": 2, "code": "007", "wet": True, "gone": None, "box": {"size": [3]}}
    decoded = decoder("items").decode(
        [message("lab/ann", {"features": features, "label": 7.0, "id": "a"}), message("q", {"features": [5]})]
    )
    assert decoded.batch.features == [{"n": 2, "code": "007", "wet": "true", "box.size.0": 3}, {"0": 5}]
    assert (decoded.batch.source, decoded.batch.label, decoded.ids) == (
        ["lab/ann", "q"],
        ["7", None],
        ["a", None],
    )


def test_a_rating_with_no_value_is_a_question():
    payloads = [{"user": 1, "item": "007", "rating": "4.5"}, {"user": "u", "item": 2, "id": 9}]
    decoded = decoder("ratings").decode([message("r", each) for each in payloads])
    assert (decoded.batch.user, decoded.batch.item, decoded.ids) == (["1", "u"], ["007", "2"], [None, 9])
    assert decoded.batch.rating[0] == 4.5 and math.isnan(decoded.batch.rating[1])


def test_like_and_dislike_are_ratings():
    payloads = [{"user": "u", "item": "i", "rating": said} for said in ("Like", "dislike", True, False)]
    decoded = decoder("ratings").decode([message("r", each) for each in payloads])
    assert decoded.batch.rating.tolist() == [1, 0, 1, 0]


def test_status_lists_a_bounded_number_of_topics_until_they_are_understood():
    taking = decoder()
    taking.decode([message(f"t/{number}", "what") for number in range(500)] + [message("t/499", "1")])
    assert taking.undecoded() == [f"t/{number}" for number in range(498, 399, -1)]


THEN = NOW - 60


@pytest.mark.parametrize(
    "time",
    [
        *(THEN, THEN + 0.0, THEN * 10**3, THEN * 10**6, THEN * 10**9, str(THEN)),
        *("2027-01-15T07:59:00Z", "2027-01-15 09:59:00.000000000+02:00", "2027-01-15 02:59:00-0500"),
    ],
)
def test_a_plausible_stamp_dates_the_reading_and_arrival_drives_the_engine(time):
    batch = decoder().decode([message("t", {"co2": 1, "time": time})]).batch
    assert (batch.time_ns[0], batch.taken_ns[0], batch.signal[0]) == (NOW * SECOND_NS, THEN * SECOND_NS, 0)


@pytest.mark.parametrize(
    "time", [0, 86, -1, NOW + 3600, 1e300, "1970-01-01T00:00:09", "9999-12-31T00:00:00Z"]
)
def test_a_bad_clock_is_reported_apart_from_a_bad_value(time):
    batch = decoder().decode([message("t", {"co2": 1, "time": time})]).batch
    assert (batch.value[0], batch.taken_ns[0], batch.signal[0]) == (1, NOW * SECOND_NS, Signal.BAD_CLOCK)


def test_a_stamp_with_no_zone_counts_only_where_the_zone_is_configured():
    local = message("t", {"co2": 1, "time": "2027-01-15T16:59:00"})
    assert (told(local)["readings"][0]["time"], told(local)["signal"]) == (None, None)
    assert told(local, timezone="Asia/Tokyo")["readings"][0]["time"] == "2027-01-15T07:59:00Z"


@pytest.mark.parametrize("kind", GOOD)
def test_message_time_follows_the_recording_and_never_the_wall_clock(kind):
    payloads = [GOOD[kind] | {"time": "1999-01-01 00:00:00"}, GOOD[kind]]
    batch = decoder(kind, message_time=True).decode([message("t", each) for each in payloads]).batch
    assert batch.time_ns.tolist() == [915_148_800 * SECOND_NS] * 2


def test_message_time_refuses_readings_until_one_has_a_time():
    assert decoder(message_time=True).decode([message("t/co2", "1")]).refused == [(0, "no_time")]
