"""Our arrangement of numba's compiler computes what numba's own does."""

import gc
import itertools
import math

import numba
import numpy as np
import pytest
from numba import literal_unroll
from numba.core.runtime import _nrt_python, rtsys

from sentinel.stats.compiled import borrowing_kernel, inner, kernel
from sentinel.stats.compiler.dispatch import dispatcher

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")

ROW = np.dtype([("left", np.float32), ("right", np.int64)])


@pytest.fixture(autouse=True)
def nothing_cached(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def called_by(outer, function):
    """A new kernel, which calls the function as an inner one."""
    callee = inner(function)
    return outer(lambda first, second: callee(first, second))


def extremes(first, second):
    return min(first, second), max(first, second), max(first + 0, 1), min(first + 0, 1, 2)


@pytest.mark.parametrize(
    "numbers",
    [
        [0.0, -0.0, 1.5, math.nan, -math.inf],
        [np.float32(0.1), 0.1, 3, np.uint8(200)],
        [True, False],
    ],
)
def test_extremes_have_the_values_and_types_that_numba_gives(numbers):
    ours, theirs = called_by(borrowing_kernel, extremes), numba.njit(extremes)
    for pair in itertools.product(numbers, repeat=2):
        # Unlike ==, this tells the two zeros apart and finds NaN equal to itself.
        assert repr(ours(*pair)) == repr(theirs(*pair))
    assert ours.nopython_signatures == theirs.nopython_signatures


def with_closure(values, count):
    def scaled(value):
        return value * count

    return scaled(values[1])


def with_comprehension(values, count):
    return np.array([value * count for value in values]).sum()


def with_whole_arrays(values, count):
    return (-values * count + np.sqrt(values) / 3).sum()


def with_extremes_of_an_array(values, count):
    return max(values) - min(count, min(values))


def with_unrolled_loop(values, count):
    total = 0.0
    for each in literal_unroll((1, 2.5)):
        total += each * values[count]
    return total


@pytest.mark.parametrize(
    "function",
    [with_closure, with_comprehension, with_whole_arrays, with_extremes_of_an_array, with_unrolled_loop],
)
def test_a_pass_is_skipped_only_if_it_has_nothing_to_do(function):
    values = np.linspace(0.1, 7, 50, dtype=np.float32)
    assert called_by(kernel, function)(values, 3) == numba.njit(function)(values, 3)


def test_a_field_can_be_chosen_by_a_variable():
    name = "right"

    def doubled(rows, at):
        chosen = name
        rows[at][chosen] = 2 * rows[at][chosen]
        return rows[at][name]

    assert called_by(borrowing_kernel, doubled)(np.array([(0.5, 21)], ROW), 0) == 42


def test_an_error_deep_in_a_kernel_reaches_python():
    @inner
    def checked(number):
        if number < 0:
            raise ValueError("negative")
        return number

    run = called_by(borrowing_kernel, lambda first, second: checked(first) + checked(second))
    assert run(1, 2) == 3
    with pytest.raises(ValueError, match="negative"):
        run(1, -2)


def test_an_inner_function_can_print(capsys):
    called_by(kernel, lambda first, second: print("sum", first + second))(1, 2)
    assert capsys.readouterr().out == "sum 3\n"


@inner
def is_even(number):
    return True if number == 0 else is_odd(number - 1)


@inner
def is_odd(number):
    return False if number == 0 else is_even(number - 1)


def test_inner_functions_can_call_each_other():
    @kernel
    def parity(number):
        return is_even(number)

    assert [parity(number) for number in (0, 7, 10)] == [True, False, True]


def test_an_inner_function_serves_plain_numba_and_refuses_python():
    half = inner(lambda number: number / 2)
    quarter = inner(lambda number: half(half(number)))
    assert numba.njit(lambda number: quarter(number))(10) == 2.5
    with pytest.raises(TypeError, match="only compiled code"):
        quarter(10)


def test_a_kernel_that_counts_references_keeps_none():
    run, values = called_by(kernel, with_whole_arrays), np.ones(9)
    run(values, 3)
    _nrt_python.memsys_enable_stats()
    try:
        run(values, 3)
        counts = rtsys.get_allocation_stats()
    finally:
        _nrt_python.memsys_disable_stats()
    assert counts.alloc == counts.free > 0


def test_a_failed_compile_leaves_the_process_as_it_was():
    before = numba.types.Function.get_call_type, numba.types.Record.__repr__, gc.isenabled()
    with pytest.raises(numba.TypingError, match="nothing"):
        called_by(kernel, lambda first, second: first.nothing)(1, 2)
    assert (numba.types.Function.get_call_type, numba.types.Record.__repr__, gc.isenabled()) == before


def test_kept_code_for_other_types_is_not_used(tmp_path):
    """Two processes that compile at once each write the index, and one file may be the other's."""

    def doubled(number):
        return 2 * number

    first = dispatcher(doubled, called_by_python=True)
    assert (first(2), first(1.25)) == (4, 2.5)
    one, other = sorted(tmp_path.rglob("*.nbc"))
    other.write_bytes(one.read_bytes())

    again = dispatcher(doubled, called_by_python=True)

    assert again(1.25) == 2.5
    assert again.signatures == [(numba.float64,)]
