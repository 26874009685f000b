"""`sentinel.OnlineJudge` gives, record by record, the verdicts of a whole frame."""

import pandas as pd
import pytest

import sentinel
from tests.support import traffic
from tests.support.frames import KINDS, shuffled


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_one_record_at_a_time_gives_a_frames_verdicts(kind, timed):
    frame = shuffled(kind).sort_values("time", kind="stable")
    frame = frame.head(900) if timed else frame.drop(columns="time").head(300)
    expected = sentinel.judge(frame, kind=kind).drop(columns="problem")
    expected = expected.astype(object).where(expected.notna(), None).to_dict("records")
    judge = sentinel.OnlineJudge(kind)

    verdicts = [judge.judge_one(record) for record in frame.to_dict("records")]

    problems = [verdict.pop("problem") for verdict in verdicts]
    assert verdicts == expected
    assert list(filter(None, problems)) == [f"the {frame.columns[timed * 1]} is empty"]


def test_a_known_item_is_predicted_by_its_consensus():
    votes = [(f"w{worker}", item, "odd" if item % 2 else "even") for item in range(20) for worker in range(4)]
    frame = pd.DataFrame([*votes, ("w0", 3, None)], columns=["source", "item_id", "label"])
    judge = sentinel.OnlineJudge("items")
    *_, online = map(judge.judge_one, frame.to_dict("records"))
    last = sentinel.judge(frame).iloc[-1]
    assert (last["item"], last["predicted"]) == (online["item"], online["predicted"]) == (3, "odd")


def test_units_and_zones_are_read_as_in_a_file():
    judge = sentinel.OnlineJudge(settings={"decoding": {"timezone": "Europe/Paris"}})
    verdict = judge.judge_one({"time": "2026-01-01 13:00", "source": 7, "metric": "temp", "value": "68 °F"})
    assert verdict["time"] == pd.Timestamp("2026-01-01 12:00Z")
    assert (verdict["source"], verdict["metric"], verdict["value"]) == (7, "temperature", 20)


def test_it_learns_and_predicts_as_a_river_classifier_does():
    judge, right = sentinel.OnlineJudge("items"), []
    for _, item in traffic.items(400):
        x, y = item["features"], item["label"] == "left"
        right.append(judge.predict_one(x) is y)
        judge.learn_one(x, y)
    assert not right[0]
    assert sum(right[-100:]) > 85


def test_a_prediction_teaches_nothing():
    asked, unasked = sentinel.OnlineJudge("ratings"), sentinel.OnlineJudge("ratings")
    for second, (_, rating) in enumerate(traffic.ratings(200)):
        record = {"time": 1_700_000_000 + second, **rating}
        predicted = asked.predict_one(record | {"rating": 1})
        assert asked.judge_one(record)["predicted"] == unasked.judge_one(record)["predicted"] == predicted
    assert predicted is not None


def test_mistakes_are_named():
    judge = sentinel.OnlineJudge()
    with pytest.raises(ValueError, match="needs the key 'value'"):
        judge.judge_one({"source": "a", "temperature": 20})
    with pytest.raises(ValueError, match="Add date_order="):
        judge.judge_one({"time": "01/02/2024", "source": "a", "value": 20})
    with pytest.raises(TypeError, match="use judge_one"):
        judge.predict_one({"source": "a"})
    with pytest.raises(ValueError, match="kind"):
        sentinel.OnlineJudge("things")
