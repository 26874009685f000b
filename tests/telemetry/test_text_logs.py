"""Other tests read JSON logs, since they give the daemon no terminal."""

import subprocess
import sys

SCRIPT = """
from sentinel.config.service import LogSettings
from sentinel.telemetry.logs import configure_logs, log
configure_logs(LogSettings(format="text"))
log.warning("source_changed", source="shed\\nforged")
"""


def test_a_text_log_has_one_line_for_each_event():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (line,) = done.stderr.splitlines()
    assert "source_changed" in line and "forged" in line
