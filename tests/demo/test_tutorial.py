"""The tutorial's commands, run as they stand against a real broker and a real webhook."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.environment import free_port
from tests.support.inboxes import Webhook
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import wait_for

BLOCKS = re.findall(
    r"```(sh|text)\n(.*?)```", (Path(__file__).parents[2] / "docs/tutorial.md").read_text("utf-8"), re.DOTALL
)


def shows(output, expected):
    """Each line that the tutorial quotes is a part of what was printed."""
    return all(line.strip() in output for line in expected.splitlines())


def test_each_step_gives_what_the_tutorial_shows(tmp_path):
    (_, exports), *steps = BLOCKS
    assert re.findall(r"export (\w+)=", exports) == ["SENTINEL_BROKER", "SENTINEL_NOTIFY"]
    with contextlib.ExitStack() as stack:
        broker, webhook = stack.enter_context(Mosquitto(tmp_path)), stack.enter_context(Webhook())
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "SENTINEL_BROKER": broker.url,
            "SENTINEL_NOTIFY": webhook.url,
            "SENTINEL_LISTEN": f"127.0.0.1:{free_port()}",
        }
        shell = {"cwd": tmp_path, "env": environment, "text": True, "encoding": "utf-8"}

        def run(commands):
            return subprocess.run(["bash", "-ec", commands], capture_output=True, check=False, **shell)

        output = ""
        for kind, text in steps:
            if text.startswith("sentinel run"):
                daemon = stack.enter_context(subprocess.Popen(["bash", "-c", f"exec {text}"], **shell))
                stack.callback(daemon.terminate)
                wait_for(lambda: " is ready" in run("sentinel status --state state").stdout, "the daemon")
            elif kind == "sh":
                done = run(text)
                assert done.returncode == 0, (text, done.stderr)
                output = done.stdout
            elif text.startswith("Sentinel:"):
                wait_for(lambda quoted=text: quoted.strip() in webhook.titles, lambda: webhook.titles)
            else:
                assert shows(output, text), (text, output)

        assert re.search(
            r"sensor-06 +temperature +. trusted", run("sentinel status --all --state state").stdout
        )
    assert "offset" in (tmp_path / "clean.csv").read_text()
    assert (tmp_path / "report.html").exists()
