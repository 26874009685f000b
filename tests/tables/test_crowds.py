"""Files of crowds: who the worker is, what a class is, and the exports of labelling platforms."""

import csv

import pytest

from tests.support.replaying import replay_file, witnessed, write_rows

START = 1551808800
# Three workers label four items, a second apart. The answers are also the names of roles.
LABELS = [
    (str(10 + at % 3), str(at // 3), "book" if at in (0, 1, 5, 9, 10, 11) else "movie") for at in range(12)
]
CLEAN = [(START + at, worker, label, {}) for at, (worker, _, label) in enumerate(LABELS)]


def mechanical_turk(at, worker, item, label):
    return {
        **{"HITId": item, "HITTypeId": "3X", "Title": "Sort", "Description": "Book, or movie?"},
        **{"Reward": "$0.05", "CreationTime": "Mon Mar 04 09:00:00 PST 2019", "MaxAssignments": 3},
        **{"AssignmentId": f"A{at}", "WorkerId": worker, "AssignmentStatus": "Submitted"},
        **{"SubmitTime": f"Tue Mar 05 10:00:{at:02} PST 2019", "ApprovalTime": "", "WorkTimeInSeconds": at},
        **{"LifetimeApprovalRate": "100% (5/5)", "Input.image_url": f"img/{item}.png", "Input.id": item},
        **{
            "Answer.category.label": label,
            "Answer.comments": "hard" * (at == 2),
            "Approve": "",
            "Reject": "",
        },
    }


def toloka(at, worker, item, label):
    return {
        **{"INPUT:image": f"img/{item}.png", "OUTPUT:result": label, "GOLDEN:result": "book" * (item == "0")},
        **{"HINT:text": "", "ASSIGNMENT:task_id": item, "ASSIGNMENT:assignment_id": at},
        **{"ASSIGNMENT:worker_id": worker, "ASSIGNMENT:status": "APPROVED"},
        **{"ASSIGNMENT:started": f"2019-03-05T18:00:{at:02}.000", "ACCEPT:verdict": ""},
    }


def label_studio(at, worker, item, label):
    time = f"2019-03-05T18:00:{at:02}.000000Z"
    return {
        **{"annotation_id": at, "annotator": worker, "created_at": time, "id": item, "kind": label},
        **{
            "lead_time": at / 7,
            "source": "web" + " " * (at == 4),
            "text": f"Story {item}",
            "updated_at": time,
        },
    }


def exported(folder, platform, *flags, without=(), more=lambda item, label: {}):
    rows = [platform(at, *each) | more(*each[1:]) for at, each in enumerate(LABELS)]
    names = [name for name in rows[0] if name not in without]
    with (folder / "in.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, names, extrasaction="ignore", delimiter=",\t"[platform is toloka])
        writer.writeheader()
        writer.writerows(rows)
    return witnessed(folder / "in.csv", None, *flags)


@pytest.mark.parametrize("platform", [mechanical_turk, toloka, label_studio])
def test_an_export_gives_the_records_of_a_clean_file(tmp_path, platform):
    run = exported(tmp_path, platform)
    assert run.records == CLEAN
    assert run.column("item") == [item for _, item, _ in LABELS]


@pytest.mark.parametrize(
    ("platform", "name"), [(mechanical_turk, "Input.size"), (toloka, "INPUT:size"), (label_studio, "size")]
)
def test_a_task_s_numbers_are_features(tmp_path, platform, name):
    run = exported(tmp_path, platform, more=lambda item, _: {name: f"{item}.5"})
    assert [record[3] for record in run.records] == [{name: int(item) + 0.5} for _, item, _ in LABELS]


@pytest.mark.parametrize(
    ("platform", "first", "second"),
    [
        (mechanical_turk, "Answer.category.label", "Answer.sure"),
        (toloka, "OUTPUT:result", "OUTPUT:sure"),
        (label_studio, "kind", "sure"),
    ],
)
def test_of_two_answers_the_user_chooses_and_the_other_is_no_feature(tmp_path, platform, first, second):
    options = {"more": lambda _, label: {second: label == "book"}}
    error = exported(tmp_path, platform, **options).err
    assert f"{first}, {second}. Name one with --label-column" in error
    assert exported(tmp_path, platform, "--label-column", first, **options).records == CLEAN


def test_without_a_task_s_id_its_only_input_names_it(tmp_path):
    without = ["ASSIGNMENT:task_id"]
    assert exported(tmp_path, toloka, without=without).column("item")[2:4] == ["img/0.png", "img/1.png"]
    error = exported(tmp_path, toloka, without=without, more=lambda item, _: {"INPUT:text": item}).err
    assert "INPUT:image, INPUT:text. Name one with --item-column" in error


@pytest.mark.parametrize("worker", ["rater", "performer", "Coder ID", "judge", "user_name"])
def test_a_worker_is_found_under_its_usual_names(tmp_path, worker):
    write_rows(tmp_path / "in.csv", f"{worker},item,label,device", [(*row, "phone") for row in LABELS])
    assert witnessed(tmp_path / "in.csv").column("source") == [row[0] for row in LABELS]


def test_without_ids_such_a_name_stays_a_feature(tmp_path):
    run = witnessed(tmp_path / "in.csv", "judge,label\nann,guilty\n")
    assert run.records == [(0, "file", "guilty", {"judge": "ann"})]


def test_a_crowd_is_never_read_as_one_worker(tmp_path):
    rows = [("en", int(row[1]) / 2, *row) for row in LABELS]
    write_rows(tmp_path / "in.csv", "language,size,who,item,label", rows)
    run = witnessed(tmp_path / "in.csv")
    assert run.code == 1
    assert "--source-column (perhaps who)" in run.err
    assert len(set(witnessed(tmp_path / "in.csv", None, "--source-column", "who").column("source"))) == 3


def test_an_id_that_repeats_far_down_is_noticed(tmp_path):
    rows = [(worker, item, "cat", *[""] * 500) for worker in "ab" for item in range(3000)]
    write_rows(tmp_path / "in.csv", "who,item,label," + ",".join(f"x{at}" for at in range(500)), rows)
    assert "--source-column" in witnessed(tmp_path / "in.csv").err


def test_one_labeller_may_ask_about_an_item_and_in_its_own_file_correct_it(tmp_path):
    assert witnessed(tmp_path / "in.csv", "item,label\n1,cat\n1,\n2,dog\n").code == 0
    ann = write_rows(tmp_path / "ann.csv", "item,label", [(1, "cat"), (1, "dog")])
    bob = write_rows(tmp_path / "bob.csv", "item,label", [(1, "dog")])
    assert replay_file(ann, bob).column("source") == ["ann", "ann", "bob"]


def test_a_whole_label_is_one_class_however_it_was_printed(tmp_path):
    codes = ["03", "03.0", "1.1", "1.10", "30", "v3", "v3.0", "1.3", "1.3.0"]
    labels = ["3", "3.0", "3.00", "-1.0", "-1", *codes]
    path = write_rows(tmp_path / "in.csv", "worker,item,class", [("a", each, each) for each in labels])
    run = witnessed(path)
    assert run.column("predicted") == ["3", "3", "3", "-1.0", "-1.0", *codes]
    assert run.batches[0].item == run.column("label") == labels
    assert witnessed(path, None, "--categorical", "class").column("predicted") == labels


def test_a_later_file_keeps_the_spelling_of_the_saved_state(tmp_path):
    for label in ("3", "3.0"):
        run = witnessed(
            tmp_path / "in.csv", f"worker,item,label\na,b,{label}\n", "--state", tmp_path / "state"
        )
        assert run.column("predicted") == ["3"]
