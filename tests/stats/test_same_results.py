"""Verdicts do not depend on how the code was compiled."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.mishaps import KINDS

RUN = """
import hashlib, sys
if sys.argv[2] == "numba":
    from numba.core.compiler import Compiler
    from sentinel.stats.compiler import dispatch
    dispatch.Pipeline = Compiler
from sentinel.core.snapshot import pack
from tests.support.mishaps import Run
run = Run(sys.argv[1], seed=2).go(steps=80)
print(run.records, hashlib.sha256(pack(run.steady.save())).hexdigest())
"""


@pytest.mark.parametrize("kind", KINDS)
def test_a_stream_learns_the_same_to_the_last_bit_under_numbas_own_compiler(kind, tmp_path):
    def learned(compiler, **variables):
        command = [sys.executable, "-c", RUN, kind, compiler]
        return subprocess.check_output(
            command, cwd=Path(__file__).parents[2], env=os.environ | variables
        ).split()

    ours = learned("ours")
    assert int(ours[0]) > 1000
    assert ours == learned("numba", NUMBA_CACHE_DIR=str(tmp_path))
