"""A child process that fills numba's cache for one kind of stream.

On a first start, compiling all three kinds takes longer than anyone would wait for a first finding.
So the demo's daemon compiles only the readings, and loads the rest from the cache when their records come.
"""

import sys

import msgspec

from sentinel.config.stream import StreamSettings
from sentinel.core.engine import Engine

if __name__ == "__main__":
    Engine(msgspec.convert({"kind": sys.argv[1]}, StreamSettings)).warm_up()
