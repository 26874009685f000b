"""The item's id in files and payloads, and what replay hands back."""

import json

import numpy as np
import pytest

from tests.support.crowds import job
from tests.support.replaying import replay_file, table_of, witnessed, write_rows


def written(folder, crowd, header="worker,task,label"):
    batch = crowd.items()
    write_rows(folder / "in.csv", header, zip(batch.source, batch.item, batch.label, strict=True))
    return folder / "in.csv"


def rows_in(path):
    return table_of(path.read_text())


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ("source,item,label", ()),
        ("worker,task,label", ()),
        ("Annotator,Item ID,Label", ()),
        ("worker,photo,label", ("--item-column", "photo")),
    ],
)
def test_the_id_is_found_and_kept_in_the_verdicts(tmp_path, header, flags):
    write_rows(
        tmp_path / "in.csv",
        header,
        [("p", "007", "cat"), ("q", "7", "dog"), ("q", "", "dog"), ("x", "007", "")],
    )
    rows = replay_file(tmp_path / "in.csv", *flags).verdicts
    assert [(row["item"], row["reason"]) for row in rows] == [
        ("007", "learning"),
        ("7", "learning"),
        ("", "no_features"),
        ("007", "query"),
    ]
    assert rows[-1]["predicted"] == "cat"


@pytest.mark.parametrize("key", ["item", "task", "item_id"])
def test_a_payload_needs_no_features_if_it_has_an_id(tmp_path, key):
    payloads = [{key: 7, "label": "cat"}, {key: "7", "label": "cat"}, {key: 7}]
    lines = [
        json.dumps({"tst": 1800000000 + at, "topic": f"labels/w{at}", "payload": json.dumps(payload)})
        for at, payload in enumerate(payloads)
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    rows = replay_file(tmp_path / "in.jsonl", "--clean", tmp_path / "clean.csv").verdicts
    assert [(row["item"], row["predicted"]) for row in rows] == [("7", ""), ("7", "cat"), ("7", "cat")]
    assert [row["item"] for row in rows_in(tmp_path / "clean.csv")] == ["7"] * 3


@pytest.mark.parametrize(
    ("mapping", "sources"),
    [
        ("", ["ann", "7", "labels", "labels"]),
        ('[[streams.decoding.mappings]]\ntopic = "#"\nlabel = "$.label"', ["ann", "7", "labels", "labels"]),
        ('[[streams.decoding.mappings]]\ntopic = "#"\nsource = "{topic}"', ["labels"] * 4),
    ],
)
def test_a_payload_that_names_its_item_may_name_its_worker(tmp_path, mapping, sources):
    payloads = [
        {"item": "a", "worker": "ann", "label": "cat"},
        {"task": "a", "annotator_id": 7, "label": "cat"},
        {"item": "a", "label": "cat"},
        {"features": {"x": 1}, "worker": "bob", "label": "cat"},
    ]
    lines = [
        json.dumps({"tst": 1800000000 + at, "topic": "labels", "payload": json.dumps(payload)})
        for at, payload in enumerate(payloads)
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    (tmp_path / "c.toml").write_text(f'[[streams]]\nkind = "items"\ntopic = "#"\n{mapping}\n')
    result = replay_file(tmp_path / "in.jsonl", "--config", tmp_path / "c.toml")
    assert [row["source"] for row in result.verdicts] == sources
    assert "4 labels from" in result.out


def test_replay_writes_each_item_and_each_worker(tmp_path):
    crowd = job(300)
    crowd.ring(crowd.worker < 3)
    items, workers = tmp_path / "items.csv", tmp_path / "workers.csv"
    rows = replay_file(
        written(tmp_path, crowd), "--consensus", items, "--workers", workers, "--hindsight"
    ).verdicts

    labels = {row["item"]: row["label"] for row in rows_in(items)}
    assert len(labels) == len(rows_in(items)) == 300
    assert (
        np.mean(
            [labels[f"i{item}"] == f"c{truth}" for item, truth in zip(crowd.item, crowd.truth, strict=True)]
        )
        > 0.94
    )
    by_name = {row["source"]: row for row in rows_in(workers)}
    assert {name for name, row in by_name.items() if row["reason"] == "ring"} == {"w0", "w1", "w2"}
    assert int(by_name["w5"]["labels"]) == np.sum(crowd.worker == 5)
    assert float(by_name["w0"]["quality"]) < 0 < 0.7 < float(by_name["w5"]["quality"])
    assert " for " in by_name["w0"]["confusions"]
    # The first labels had nothing to be held against when they came.
    bad = np.array([row["verdict"] == "bad" for row in rows])
    assert np.mean((bad == (crowd.label != crowd.truth))[:150]) > 0.9


def test_items_that_the_engine_forgets_are_written_too(tmp_path):
    crowd = job(300, 3)
    order = np.argsort(crowd.item)
    crowd.item, crowd.worker, crowd.label = crowd.item[order], crowd.worker[order], crowd.label[order]
    (tmp_path / "c.toml").write_text(
        '[[streams]]\nkind = "items"\ntopic = "#"\n[streams.items]\nmax_labels = 256\n'
    )
    replay_file(
        written(tmp_path, crowd), "--consensus", tmp_path / "items.csv", "--config", tmp_path / "c.toml"
    )
    rows = rows_in(tmp_path / "items.csv")
    assert sorted(row["item"] for row in rows) == sorted(f"i{item}" for item in range(300))
    assert {row["labels"] for row in rows} == {"3"}


def test_replay_writes_each_rated_item(tmp_path):
    write_rows(tmp_path / "in.csv", "user,item,rating", [("p", "a", 1), ("q", "a", 4), ("p", "b", 5)])
    replay_file(tmp_path / "in.csv", "--consensus", tmp_path / "items.csv")
    rows = rows_in(tmp_path / "items.csv")
    assert [(row["item"], row["ratings"], row["raw"]) for row in rows] == [("a", "2", "2.5"), ("b", "1", "5")]
    assert [float(row["purified"]) for row in rows] == pytest.approx([2.5, 5], abs=0.01)


@pytest.mark.parametrize(
    ("header", "flag", "message"),
    [
        ("source,width,label", "--consensus", "--item-column"),
        ("user,item,rating", "--workers", "--health"),
        ("time,source,value", "--consensus", "these are readings"),
    ],
)
def test_an_output_that_the_file_cannot_give_is_refused(tmp_path, header, flag, message):
    write_rows(tmp_path / "in.csv", header, [("2026-01-01T00:00:00Z", "1", "2")])
    result = witnessed(tmp_path / "in.csv", None, flag, tmp_path / "out.csv")
    assert (result.code, result.batches) == (1, [])
    assert message in result.err
    assert not (tmp_path / "out.csv").exists()


def test_without_an_id_a_key_beside_features_is_no_feature(tmp_path):
    row = {"source": "s", "annotator": "ann", "label": "cat", "features": {"x": 1}}
    (tmp_path / "in.jsonl").write_text("\n".join([json.dumps(row)] * 3))
    result = replay_file(tmp_path / "in.jsonl")
    assert "1 features" in result.err + result.out
    assert {each["source"] for each in result.verdicts} == {"s"}
