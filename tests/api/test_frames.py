"""`sentinel.judge` and `sentinel.audit` say of a frame just what replay says of its file."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sentinel
from tests.support import fleets
from tests.support.frames import KINDS, shuffled
from tests.support.replaying import replay_file

LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}
each_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
# The file has fewer digits than a frame.
TOLERANCES = {
    "certainty": 1e-4,
    "uncertainty": 0.05,
    "size": 1e-3,
    "uptime": 1e-3,
    "bad_share": 1e-3,
    "bias": 1e-3,
}


def as_pandas(frame):
    return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()


def replayed(folder, frame, *flags):
    frame.to_csv(folder / "in.csv", index=False)
    outputs = [folder / f"{name}.csv" for name in ("verdicts", "episodes", "health")]
    run = replay_file(folder / "in.csv", "--episodes", outputs[1], "--health", outputs[2], *flags)
    assert run.code == 0, run.err
    return [pd.read_csv(path, dtype=str, keep_default_na=False) for path in outputs]


def assert_same(frame, file):
    frame = as_pandas(frame).reset_index(drop=True)
    assert list(frame.columns) == list(file.columns)
    assert len(frame) == len(file)
    for name, column in frame.items():
        assert column.isna().tolist() == (file[name] == "").tolist(), name
        column, cells = column.dropna(), file[name][column.notna()]
        if column.dtype.kind == "M":
            assert column.dt.floor("ms").tolist() == pd.to_datetime(cells, format="ISO8601").tolist(), name
        elif column.dtype.kind in "fiu":
            tolerance = TOLERANCES.get(name, 1e-6)
            absolute = tolerance * (name == "certainty")
            assert column.tolist() == pytest.approx(cells.astype(float).tolist(), tolerance, absolute), name
        elif name != "problem":
            assert column.tolist() == cells.tolist(), name


@pytest.mark.parametrize("hindsight", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_each_library_gets_replays_verdicts_episodes_and_health(tmp_path, kind, hindsight):
    frame = shuffled(kind)
    frame[frame.columns[1]] = frame[frame.columns[1]].astype("category")
    files = replayed(tmp_path, frame, *["--hindsight"] * hindsight)
    assert "bad" in set(files[0]["verdict"])
    assert len(files[1])

    for convert in LIBRARIES.values():
        given = convert(frame)
        found = sentinel.audit(given, hindsight=hindsight)
        for result, file in zip((found.verdicts, found.episodes, found.health), files, strict=True):
            assert type(result) is type(given)
            assert_same(result, file)
    assert_same(sentinel.judge(frame, hindsight=hindsight), files[0])


def test_hindsight_finds_an_attacks_first_ratings():
    frame = shuffled("ratings")
    plain, revised = (sentinel.judge(frame, hindsight=each)["verdict"] == "bad" for each in (False, True))
    assert revised.sum() > plain.sum()


@pytest.mark.parametrize("index", ["shuffled", "repeated", "levels"])
def test_a_pandas_index_is_kept_and_is_no_feature(index):
    frame = shuffled("items").head(300)
    expected = sentinel.judge(frame.reset_index(drop=True))
    if index == "repeated":
        frame.index = pd.Index(frame["label"], name="sample")
    elif index == "levels":
        frame, expected = frame.set_index(["time", "source"]), expected.drop(columns=["time", "source"])
    before = frame.copy()

    verdicts = sentinel.judge(frame)

    pd.testing.assert_index_equal(verdicts.index, frame.index)
    pd.testing.assert_frame_equal(verdicts.reset_index(drop=True), expected)
    pd.testing.assert_frame_equal(frame, before)


@each_library
def test_times_may_be_zoned_naive_or_text(convert):
    frame = shuffled("readings").head(200)
    local = frame["time"].dt.tz_convert("Asia/Tokyo")
    spellings = [
        (local.dt.as_unit("ns"), {}),
        (frame["time"].dt.tz_localize(None), {}),
        (local.dt.tz_localize(None).dt.as_unit("us"), {"timezone": "Asia/Tokyo"}),
        (local.astype(str), {}),
    ]
    for times, options in spellings:
        verdicts = as_pandas(sentinel.judge(convert(frame.assign(time=times)), **options))
        assert verdicts["time"].tolist() == frame["time"].tolist()


@each_library
def test_a_wide_frame_gives_a_row_for_each_filled_cell(tmp_path, convert):
    table = fleets.honest(rounds=300, sources=6).round(2)
    table[250:, 2] += 6
    table[10, 3] = np.nan
    wide = pd.DataFrame(table, columns=[f"temp_{letter}" for letter in "abcdef"])
    wide.insert(0, "time", pd.date_range("2026-01-01", periods=300, freq="5min"))

    verdicts = sentinel.judge(convert(wide))

    assert len(verdicts) == table.size - 1
    assert_same(verdicts, replayed(tmp_path, wide)[0])


def test_a_wide_frame_may_have_its_times_as_index_and_numbers_as_names():
    wide = pd.DataFrame(fleets.honest(rounds=5, sources=3), pd.date_range("2026-01-01", periods=5, freq="h"))
    verdicts = sentinel.judge(wide, metric="temperature")
    assert verdicts.index.tolist() == wide.index.repeat(3).tolist()
    assert verdicts["source"].tolist() == ["0", "1", "2"] * 5
    assert verdicts["value"].tolist() == wide.to_numpy().ravel().tolist()


@each_library
def test_a_frame_of_many_sheets_keeps_its_order(monkeypatch, convert):
    frame = convert(shuffled("ratings").head(500))
    expected = as_pandas(sentinel.judge(frame))
    monkeypatch.setattr("sentinel.tables.frames.SHEET_CELLS", 300)
    pd.testing.assert_frame_equal(as_pandas(sentinel.judge(frame)), expected)


@each_library
@pytest.mark.parametrize("dtype", ["Int64", "float64", "boolean"])
def test_labels_that_are_no_text_are_predicted_as_they_came(convert, dtype):
    frame = shuffled("items").sort_values("time").head(400)
    frame["label"] = frame["label"].map({"c0": 0, "c1": 0, "c2": 1, "c3": 1}).astype(dtype)

    verdicts = as_pandas(sentinel.judge(convert(frame)))

    assert (verdicts["predicted"].to_numpy()[-100:] == frame["label"].to_numpy()[-100:]).mean() > 0.8
    assert verdicts["label"].isna().tolist() == frame["label"].isna().tolist()


@each_library
def test_narrow_floats_and_nested_features_mean_what_they_show(convert):
    readings = shuffled("readings").head(50)
    narrow = sentinel.judge(convert(readings.astype({"value": "float32"})))
    assert as_pandas(narrow)["value"].tolist() == readings["value"].tolist()

    items = shuffled("items").head(200).dropna()
    expected = as_pandas(sentinel.judge(convert(items)))
    as_struct = items.iloc[:, :3].assign(features=items.iloc[:, 3:].to_dict("records"))
    as_list = items.iloc[:, :3].assign(x=items.iloc[:, 3:7].to_numpy().tolist(), colour=items["colour"])
    for nested in (as_struct, as_list):
        pd.testing.assert_frame_equal(as_pandas(sentinel.judge(convert(nested))), expected)


@each_library
def test_a_bad_row_names_its_position_and_a_gap_is_null(convert):
    frame = pd.DataFrame({"time": pd.to_datetime(["2026-01-01", None]), "source": "a", "value": [1.0, 2.0]})
    verdicts = pa.table(sentinel.judge(convert(frame))).to_pydict()
    assert verdicts["problem"] == [None, "row 1: the time is empty"]
    assert verdicts["state"] == ["learning", None]
    assert verdicts["predicted"] == [None, None]


def test_episodes_of_a_frame_with_no_times_give_positions():
    frame = shuffled("items").sort_values("time").drop(columns="time")
    found = sentinel.audit(frame)
    (episode,) = found.episodes.itertuples()
    own = found.verdicts.reset_index().query("source == 's2'")
    assert own.index[own["state"] != "quarantined"][-1] == episode.detected
    assert found.verdicts["time"].isna().all()


@each_library
def test_a_sound_fleet_has_an_empty_table_of_episodes(convert):
    episodes = pa.table(sentinel.audit(convert(shuffled("readings").sort_values("time").head(100))).episodes)
    assert len(episodes) == 0
    assert episodes.schema.field("start").type == pa.timestamp("ns", "UTC")


@each_library
@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_with_no_rows_has_no_verdicts(convert, kind):
    none, some = (sentinel.audit(convert(shuffled(kind).head(count))) for count in (0, 5))
    assert list(as_pandas(none.verdicts)) == list(as_pandas(some.verdicts))
    assert len(none.verdicts) == len(none.episodes) == len(none.health) == 0


def test_items_with_ids_get_replays_verdicts_and_their_ids_back(tmp_path):
    frame = pd.DataFrame({"source": np.arange(300) % 5, "item": np.arange(300) // 5})
    frame["label"] = np.where(frame["source"] == 2, "b", np.array(["a", "b", "c"])[frame["item"] % 3])
    verdicts = sentinel.judge(frame, hindsight=True)
    assert_same(verdicts, replayed(tmp_path, frame, "--hindsight")[0])
    assert verdicts["item"].equals(frame["item"])


def test_options_and_settings_reach_the_engine():
    frame = shuffled("readings").head(100).rename(columns={"source": "where", "value": "x"})
    settings = {"readings": {"metrics": {"temperature": {"max": 0}}}}
    verdicts = sentinel.judge(frame, source_column="where", value_column="x", settings=settings)
    assert set(verdicts["reason"]) == {"out_of_range"}


ONE = pd.DataFrame({"time": [1_700_000_000], "source": ["a"], "value": [1.0]})


@pytest.mark.parametrize(
    ("frame", "options", "error", "words"),
    [
        ([1], {}, TypeError, "but got list"),
        (pl.from_pandas(ONE).lazy(), {}, TypeError, r"collect\(\)"),
        (ONE, {"sensitivty": 2}, TypeError, "no option 'sensitivty'"),
        (ONE, {"sensitivity": 9}, ValueError, "^sensitivity"),
        (ONE, {"kind": "things"}, ValueError, "one of readings, items, ratings"),
        (ONE, {"timezone": "Mars"}, ValueError, "timezone 'Mars' is unknown"),
        (ONE, {"source_column": "who"}, ValueError, "source_column= names 'who'"),
        (ONE.assign(time="01/02/2024"), {}, ValueError, "date_order='dmy'"),
        (ONE.assign(features=[{"source": "b"}]), {}, ValueError, "two columns are called 'source'"),
        (ONE.assign(time="soon"), {}, ValueError, "no row can be read.*row 0"),
    ],
)
def test_a_mistake_is_named_in_pythons_words(frame, options, error, words):
    with pytest.raises(error, match=words):
        sentinel.judge(frame, **options)


def test_the_import_is_light_and_the_api_needs_no_frame_library():
    code = """
import sys, sentinel
assert not {"numpy", "numba", "narwhals", "msgspec"} & sys.modules.keys()
assert "judge" in dir(sentinel) and not hasattr(sentinel, "judgement")
sentinel.judge
assert not {"pandas", "polars", "pyarrow", "aiohttp", "duckdb"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
