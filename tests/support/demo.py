"""`sentinel demo` as a real process."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.waiting import wait_for

# On a busy machine the embedded broker falls far behind the show, which takes a minute on an idle one.
PATIENCE_SECONDS = 900


class Demo:
    """Use it in a `with`, which ends whatever is left of it. Its temporary files go in `scratch`."""

    def __init__(self, folder, *flags, command=(sys.executable, "-m", "sentinel"), environment=None):
        self.scratch = Path(folder, "scratch")
        self.scratch.mkdir()
        self._output = Path(folder, "demo.txt")
        environment = os.environ | {"TMPDIR": str(self.scratch), "COLUMNS": "200"} | (environment or {})
        with self._output.open("w") as output:
            self.process = psutil.Popen(
                [*command, "demo", *flags],
                cwd=folder,
                env=environment,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.wait()

    @property
    def output(self):
        return self._output.read_text()

    @property
    def url(self):
        """Of the daemon, with no slash at the end."""
        return self.wait_for(r"Status page +(\S+)/#token=")[1]

    def wait_for(self, pattern):
        """The first match in the output. Fails at once if the demo exits without one."""

        def match():
            ended = self.process.poll() is not None
            found = re.search(pattern, self.output)
            assert found or not ended, f"the demo ended before {pattern!r}:\n{self.output}"
            return found

        return wait_for(match, lambda: f"{pattern!r} in:\n{self.output}", PATIENCE_SECONDS)

    def child(self, argument):
        """The child process that was started with this argument."""
        for child in self.process.children():
            # A compiler may be ending just now.
            with contextlib.suppress(psutil.Error):
                if argument in child.cmdline():
                    return child
        raise AssertionError(f"no child has the argument {argument}")

    def interrupt(self):
        """Ctrl-C, which a terminal sends to the whole process group."""
        os.killpg(self.process.pid, signal.SIGINT)
        return self.wait()

    def wait(self):
        """The exit status."""
        return self.process.wait(PATIENCE_SECONDS)

    def left_anything(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, 0)
            return True
        return any(self.scratch.iterdir())
