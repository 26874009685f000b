"""0.1.0 judged most values in the units that they had. Converting them now must accuse nobody."""

import numpy as np

from sentinel.core import snapshot
from tests.support.replaying import replay_file


def as_0_1_left_it(folder):
    (file,) = folder.iterdir()
    saved = snapshot.unpack(file.read_bytes())
    del saved["units_converted"]
    file.write_bytes(snapshot.pack(saved))


def test_a_column_that_is_no_longer_judged_does_not_go_silent(tmp_path):
    path, state, events = tmp_path / "in.csv", tmp_path / "state", tmp_path / "events"

    def replay(steps, *flags):
        rows = (f"{1_700_000_000 + 600 * step}" + f",{np.sin(step / 9):.2f}" * 4 for step in steps)
        path.write_text("\n".join(["time,a,b,c,spare", *rows]))
        assert replay_file(path, "--state", state, "--events", events, *flags).code == 0

    replay(range(100))
    as_0_1_left_it(state)
    replay(range(100, 200), "--ignore-column", "spare")

    assert "silent" not in events.read_text()


def test_a_unit_that_is_converted_since_the_last_replay_accuses_nobody(tmp_path):
    random, path, flags = np.random.default_rng(0), tmp_path / "in.csv", ("--state", tmp_path / "state")

    def replay(steps, unit):
        rows = [
            f"{1_700_000_000 + 600 * step},s{n},pressure,"
            + (f"{hpa / 10:.3f}{unit}" if n < 2 else f"{hpa:.2f}")
            for step in steps
            for n, hpa in enumerate(1010 + 5 * np.sin(step / 20) + random.normal(0, 0.1, 6))
        ]
        path.write_text("\n".join(["time,source,metric,value", *rows]))
        return replay_file(path, *flags)

    replay(range(400), "")
    as_0_1_left_it(tmp_path / "state")
    run = replay(range(400, 700), " kPa")

    assert "bad" not in run.column("verdict")
    assert set(run.column("state")[-6:]) == {"trusted"}
