"""A compile is shown on a terminal, and a result that cannot be kept is told of once, with the fix."""

import contextlib
import os
import pty
import re
import subprocess
import sys

import pytest

from tests.support.daemon import Daemon, sentinel
from tests.support.mosquitto import Mosquitto

pytestmark = pytest.mark.skipif(os.environ.get("NUMBA_DISABLE_JIT") == "1", reason="nothing is compiled")

# File permissions do not stop root, so the folders are denied by making them files.
TWO_KERNELS = """
import os, pathlib, shutil, sys
from sentinel.stats.compiled import kernel
from sentinel.telemetry.compile_progress import reporting_compiles

@kernel
def double(number):
    return 2 * number

@kernel
def halve(number):
    return number / 2

if "spoil" in sys.argv:
    shutil.rmtree(os.environ["NUMBA_CACHE_DIR"])
    pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).touch()
with reporting_compiles():
    print(halve(double(4)))
"""


def two_kernels(folder, *arguments, cache):
    (folder / "kernels.py").write_text(TWO_KERNELS)
    places = {"NUMBA_CACHE_DIR": str(cache), "HOME": str(cache), "XDG_CACHE_HOME": str(cache)}
    command = [sys.executable, folder / "kernels.py", *arguments]
    done = subprocess.run(command, env=os.environ | places, capture_output=True, text=True)
    assert done.stdout == "4.0\n", done.stderr
    return done.stderr.splitlines()


def on_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    command, shown = [sys.executable, "-m", "sentinel", *arguments], b""
    with subprocess.Popen(command, env=os.environ | variables, stderr=theirs) as process:
        os.close(theirs)
        # Linux tells of the other end's close with an error.
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode()


def test_a_terminal_shows_a_compile_advance_and_a_second_run_has_none(tmp_path):
    shown = on_a_terminal("compile", "ratings", NUMBA_CACHE_DIR=str(tmp_path))
    counts = [int(count) for count in re.findall(r"Compiling for this machine: (\d+) functions", shown)]
    assert counts == sorted(counts) and len(set(counts)) > 2
    assert shown.endswith("\r\x1b[K\r")
    assert on_a_terminal("compile", "ratings", NUMBA_CACHE_DIR=str(tmp_path)) == ""


def test_nothing_is_said_in_a_pipe_when_the_result_is_kept(tmp_path):
    assert two_kernels(tmp_path, cache=tmp_path / "cache") == []


def test_with_no_folder_to_write_in_one_line_names_the_fix(tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "cache").touch()
    (line,) = two_kernels(tmp_path, cache=tmp_path / "cache")
    assert "can be written" in line and "set NUMBA_CACHE_DIR" in line


def test_a_write_that_fails_costs_only_the_next_start(tmp_path):
    (line,) = two_kernels(tmp_path, "spoil", cache=tmp_path / "cache")
    assert f"cannot write in {tmp_path / 'cache'}" in line and "set NUMBA_CACHE_DIR" in line


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_file_that_was_cut_short_is_compiled_again(tmp_path, ending):
    two_kernels(tmp_path, cache=tmp_path / "cache")
    file = next(tmp_path.glob(f"cache/*/*.{ending}"))
    file.write_bytes(file.read_bytes()[:40])
    assert two_kernels(tmp_path, cache=tmp_path / "cache") == []
    assert file.stat().st_size > 40


@pytest.fixture
def unkept(tmp_path):
    """The environment of a process that finds no folder for numba's cache."""
    (tmp_path / "sitecustomize.py").write_text(
        "from numba.core.caching import CacheImpl\nCacheImpl._locator_classes = []\n"
    )
    return {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}


def test_the_daemon_logs_it_once_and_goes_on(tmp_path, unkept):
    with (
        Mosquitto(tmp_path) as broker,
        Daemon(tmp_path, broker.url, "--ratings", "r/#", environment=unkept) as daemon,
    ):
        (entry,) = daemon.wait_for(lambda: daemon.logged("compiled_code_not_kept"))
    assert "NUMBA_CACHE_DIR" in entry["fix"]


def test_compiling_ahead_fails_if_nothing_is_kept(unkept):
    done = sentinel("compile", "ratings", environment=unkept)
    assert done.returncode == 1 and "set NUMBA_CACHE_DIR" in done.stderr
