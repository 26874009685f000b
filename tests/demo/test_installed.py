"""The product works when it is installed away from the checkout."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import numpy
import pytest

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine
from tests.support.daemon import http_get
from tests.support.demo import Demo
from tests.support.environment import free_port, program
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import wait_for

CHECKOUT = Path(__file__).parents[2]
APART = {"PYTHONPATH": ""}


def call(*command, cwd):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | APART, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    git = (program("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Test"]):
        call(*git, *arguments, cwd=source)
    return f"git+{source.as_uri()}"


def lend_compiled_code(site):
    """Spare a second compilation of the same files. numba takes a cache only if the source's stamp agrees."""
    Engine(StreamSettings()).warm_up()
    for module in site.glob("sentinel/**/*.py"):
        original = CHECKOUT / module.relative_to(site)
        shutil.copystat(original, module)
        for cached in original.parent.glob(f"__pycache__/{module.stem}.*.nb[ic]"):
            (module.parent / "__pycache__").mkdir(exist_ok=True)
            shutil.copy(cached, module.parent / "__pycache__")


def install(package, tmp_path):
    """Make an environment that borrows the dependencies but not the checkout. Return its programs' folder."""
    source, home = tmp_path / "source", tmp_path / "environment"
    for name in ("sentinel", "simulators"):
        shutil.copytree(CHECKOUT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for file in filter(Path.is_file, CHECKOUT.iterdir()):
        if file.name != ".git":
            shutil.copy(file, source)
    venv.create(home, symlinks=True)
    (site,) = home.glob("lib/python*/site-packages")
    # A plain path, so that the .pth file there of an editable install is not followed.
    (site / "dependencies.pth").write_text(str(Path(numpy.__file__).parents[1]))
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", "--no-compile")
    call(home / "bin/python", "-m", "pip", "install", *offline, package(source), cwd=tmp_path)
    # The status page's files, among others, are no modules, and a build could leave them out.
    wanted = {file.relative_to(source) for file in source.glob("sentinel/**/*") if file.is_file()}
    assert not [file for file in wanted if not (site / file).exists()]
    shutil.rmtree(source)
    for name in ("sentinel", "sentinel_sim"):
        assert call(home / "bin/python", "-c", f"import {name}; print({name}.__file__)", cwd=home).startswith(
            str(site)
        )
    lend_compiled_code(site)
    return home / "bin"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_replay_run_and_demo_work_once_installed(package, tmp_path):
    programs = install(package, tmp_path)
    sentinel, simulator = programs / "sentinel", programs / "sentinel-sim"

    call(simulator, "run", "recovery", "--rounds=400", "--out=fleet.csv", "--truth=truth.csv", cwd=tmp_path)
    call(sentinel, "replay", "fleet.csv", "--verdicts=verdicts.csv", cwd=tmp_path)
    assert ",quarantined" in (tmp_path / "verdicts.csv").read_text()
    assert "liars were named" in call(simulator, "score", "verdicts.csv", "truth.csv", cwd=tmp_path)

    address = f"127.0.0.1:{free_port()}"
    with Mosquitto(tmp_path) as broker:
        command = [
            sentinel,
            "run",
            "--topic=#",
            f"--broker={broker.url}",
            f"--listen={address}",
            "--state=state",
        ]
        with subprocess.Popen(command, cwd=tmp_path, env=os.environ | APART) as daemon:
            try:
                wait_for(
                    lambda: daemon.poll() is not None or http_get(f"http://{address}/-/ready")[0] == 200,
                    seconds=400,
                )
                broker.publish([("roof", {"temperature": 21.4})])
                wait_for(lambda: '"roof"' in http_get(f"http://{address}/api/v1/sources")[1], seconds=60)
            finally:
                daemon.terminate()
        assert daemon.returncode == 0

    with Demo(
        tmp_path, "--duration=1", "--listen=127.0.0.1:0", command=[sentinel], environment=APART
    ) as demo:
        assert demo.wait() == 0, demo.output
        assert not demo.left_anything()
    assert "diagnosed as" in demo.output
