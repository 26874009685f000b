"""The demo, as its viewer meets it."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner
from rich.console import Console

from sentinel.cli import main
from sentinel.cli._demo.broker import free_port
from sentinel.cli._demo.fleets import FLEETS
from sentinel.cli._demo.folder import PREFIX, STATE
from sentinel.cli._demo.tally import Tally, found_against_injected
from tests.support import environment
from tests.support.daemon import http_get
from tests.support.demo import PATIENCE_SECONDS, Demo
from tests.support.stage import Stage


def token_beside(demo, folder):
    """What `sentinel token` prints in another terminal, where no daemon has ever run."""
    variables = os.environ | {"TMPDIR": str(demo.scratch), "XDG_STATE_HOME": str(folder)}
    return subprocess.check_output(
        [sys.executable, "-m", "sentinel", "token"], env=variables, text=True
    ).strip()


@pytest.mark.timeout(2 * PATIENCE_SECONDS)
def test_it_names_a_liar_of_each_kind_on_loopback_and_ctrl_c_leaves_nothing(tmp_path):
    # Settings meant for the user's own broker must not reach the demo's daemon.
    with Demo(tmp_path, "--listen=127.0.0.1:0", environment={"SENTINEL_PASSWORD_FILE": "absent"}) as demo:
        offset = demo.wait_for(r"injected +(sensors/\S+ ) *offset")[1]
        for name in (offset, "labellers/", "user-"):
            demo.wait_for(f"quarantined +{name}")
        assert "sentinel_source_flagged{" in http_get(f"{demo.url}/metrics")[1]
        assert f"#token={token_beside(demo, tmp_path)}\n" in demo.output
        family = [demo.process, *demo.process.children()]
        sockets = [each for process in family for each in process.net_connections()]
        assert [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN] == ["127.0.0.1"] * 2

        assert demo.interrupt() == 0
        assert not demo.left_anything()
    assert re.search(r"readings +offset +1 +1 ", demo.output)
    assert "Traceback" not in demo.output


def test_a_stop_during_start_up_leaves_nothing(tmp_path):
    with Demo(tmp_path, "--listen=127.0.0.1:0") as demo:
        demo.wait_for("Ctrl-C")
        demo.process.terminate()
        assert demo.wait() == 0
        assert not demo.left_anything()


def test_a_chosen_address_in_use_is_an_error_that_names_it(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with Demo(tmp_path, f"--listen={address}") as demo:
            assert demo.wait() == 1
            assert not demo.left_anything()
    assert re.match(f"Error: .*{address}", demo.output.splitlines()[-1])


def test_commands_fall_back_on_a_demo_only_if_it_is_private_and_nothing_else_is_meant(tmp_path, monkeypatch):
    def token(*arguments):
        return CliRunner().invoke(main, ["token", *arguments]).stdout.strip()

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.delenv("SENTINEL_STATE", raising=False)
    folder = Path(tempfile.mkdtemp(prefix=PREFIX))
    with Stage(folder / STATE) as demo:
        assert token() == demo.token
        assert token("--state", str(tmp_path / "sentinel")) == ""
        with Stage(tmp_path / "sentinel") as daemon:
            assert token() == daemon.token
        folder.chmod(0o777)
        assert token() == daemon.token


def test_the_usual_port_gives_way_when_it_is_taken():
    with socket.create_server(("127.0.0.1", usual := environment.free_port())):
        assert free_port(usual) == 0
    assert free_port(usual) == usual


def test_the_table_counts_finds_misses_and_the_wrongly_accused():
    def fault(source, kind, start_ns=0):
        return {"source": source, "kind": kind, "target": "temperature", "start_ns": start_ns}

    tally = Tally(
        FLEETS[0],
        [fault("a", "stuck"), fault("b", "stuck"), fault("c", "silent"), fault("d", "noisy", 2**62)],
    )
    list(tally.newly_injected(time.monotonic()))
    for source, state in [("a", "quarantined"), ("b", "suspect"), ("c", "silent"), ("d", "quarantined")]:
        tally.note({"kind": "source", "source": f"sensors/{source}", "state": state, "reason": "stuck"})

    console = Console(width=100, color_system=None)
    with console.capture() as printed:
        for part in found_against_injected([tally]):
            console.print(part)
    assert [" ".join(line.split()) for line in printed.get().splitlines()[1:]] == [
        "readings stuck 2 1 stuck",
        "readings silent 1 1 silent",
        "",
        "Found 2 of 3 injected faults. Another 1 had not begun.",
        "Honest sources accused: 1 (sensors/d)",
    ]
