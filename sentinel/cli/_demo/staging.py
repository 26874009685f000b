"""The demo's daemon and its compiler, each a child process.

On a first start, compiling all three kinds takes longer than anyone would wait for a first finding.
So this daemon compiles only the readings. The compiler meanwhile fills numba's cache for the other
kinds, and the daemon loads that when their first records come.
"""

import sys
from typing import cast

from sentinel.cli import main
from sentinel.config.stream import Kind, StreamSettings
from sentinel.core.engine import Engine


def _compile_only_readings_at_start() -> None:
    warm_up = Engine.warm_up
    Engine.warm_up = lambda self: warm_up(self) if self.settings.kind == "readings" else None  # type: ignore[method-assign]


if __name__ == "__main__":
    if sys.argv[1] == "compile":
        Engine(StreamSettings(kind=cast(Kind, sys.argv[2]))).warm_up()
    else:
        _compile_only_readings_at_start()
        main(prog_name="sentinel")
