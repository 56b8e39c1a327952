"""Threads never see what another has written to the `args` of a numba function."""

import ctypes
from collections import namedtuple

import essaim
import numba
import numpy as np
import psutil
import pytest
from essaim.objectives import choice, numba_copies
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.experimental import jitclass
from numba.typed import Dict, List
from solve.support import BOX

OPTIONS = {"seed": 1, "max_evals": 200, "batch_size": 4, "x0": [0, 0], "keep_evaluations": True}
RECORD = np.dtype([("a", "f8", 2)], align=True)
Held = namedtuple("Held", ["scratch", "passes"])


@numba.njit("float64(float64[:], float64[:], int64)")
def tidy(x, scratch, passes):
    """It writes only at some points, in a way that numba's types miss, and leaves no trace."""
    if x[0] < 0.5:
        return 9 - x[0]
    for _ in range(passes):
        for j in range(2):
            scratch.flat[j] = np.sqrt(scratch[j] ** 2 + x[j] ** 2 / passes)
    total = scratch.sum()
    scratch.flat[0] = scratch.flat[1] = 0
    return total


@jitclass([("scratch", numba.float64[:])])
class Model:
    def __init__(self, scratch):
        self.scratch = scratch


def in_a_dict(scratch):
    held = Dict()
    held[1] = scratch
    return held


def assert_same_on_threads(fun, args, evals=200, **options):
    options = OPTIONS | options | {"max_evals": evals, "args": args}
    one, two = (essaim.pso(fun, BOX, workers=workers, **options) for workers in (1, 2))
    np.testing.assert_array_equal(two.evaluations.fun, one.evaluations.fun)
    np.testing.assert_array_equal(two.evaluations.x, one.evaluations.x)


@pytest.fixture
def threaded(monkeypatch):
    """The evaluators with threads that were made."""
    made, make = [], choice.ThreadedEvaluator
    monkeypatch.setattr(choice, "ThreadedEvaluator", lambda *a: made.append(a) or make(*a))
    return made


@pytest.mark.parametrize(("passes", "evals"), [(20_000, 200), (2_000_000, 24)])
def test_each_thread_has_its_own_scratch_array(passes, evals, threaded):
    assert_same_on_threads(tidy, (np.zeros(2), passes), evals, x0=[1, 1])
    assert threaded


@pytest.mark.parametrize(
    ("hold", "fun", "has_threads"),
    [
        (lambda a: Held(a, 20_000), lambda x, it: tidy(x, it.scratch, it.passes), True),
        (lambda a: a.view(RECORD), lambda x, it: tidy(x, it[0].a[:], 20_000), True),
        (lambda a: a.view(RECORD)[0], lambda x, it: tidy(x, it.a[:], 20_000), True),
        (lambda a: List([a]), lambda x, it: tidy(x, it[0], 20_000), True),
        (in_a_dict, lambda x, it: tidy(x, it[1], 20_000), True),
        (Model, lambda x, it: tidy(x, it.scratch, 20_000), False),
    ],
)
def test_scratch_may_lie_in_a_container(hold, fun, has_threads, threaded):
    assert_same_on_threads(numba.njit(fun), (hold(np.zeros(2)),))
    assert bool(threaded) == has_threads


def test_a_constraint_reads_what_the_objective_left_on_its_own_thread():
    @numba.njit
    def fun(x, memory):
        memory[2] = x[0] + x[1] - 3
        return tidy(x, memory[:2], 20_000)

    memory = np.zeros(3)
    reads = {"type": "ineq", "fun": numba.njit(lambda x, it: it[0]), "args": (memory[2:],)}
    assert_same_on_threads(fun, (memory,), constraints=reads)


def test_a_constraint_has_its_own_scratch_beside_python_and_c():
    kinds = ctypes.c_double, ctypes.c_int, ctypes.POINTER(ctypes.c_double), ctypes.c_void_p
    fun = ctypes.CFUNCTYPE(*kinds)(lambda n, x, data: -x[0] - x[1])
    within = numba.njit(lambda x, scratch: 4 - tidy(x, scratch, 100_000))
    constraints = [
        {"type": "ineq", "fun": within, "args": (np.zeros(2),)},
        {"type": "ineq", "fun": lambda x: x[1]},
    ]
    assert_same_on_threads(fun, (), constraints=constraints)


@settings(max_examples=50)
@given(st.lists(st.tuples(st.slices(12), st.booleans()), min_size=1, max_size=4))
def test_copies_overlap_as_their_arrays_do_and_are_apart_from_each_other(parts):
    memory = np.arange(12.0)
    views = tuple(memory[part] for part, _ in parts)
    for view, (_, is_writeable) in zip(views, parts, strict=True):
        view.flags.writeable = is_writeable
    written, untouched = numba_copies.copies(views, 2)
    before = [view.tolist() for view in views]
    for view in (*written, *views):
        if view.flags.writeable:
            view += 100
    assert [view.tolist() for view in written] == [view.tolist() for view in views]
    assert [view.tolist() for view in untouched] == before
    assert [*map(numba.typeof, written)] == [*map(numba.typeof, views)]


def test_reading_a_large_array_takes_no_memory_for_each_thread():
    table = np.ones(2**21)
    process = psutil.Process()
    if not hasattr(process.memory_full_info(), "pss"):
        pytest.skip("needs Linux's proportional set size")
    before = process.memory_full_info().pss
    copies = numba_copies.copies(table, 16)
    assert [copy.sum() for copy in copies] == [len(table)] * 16
    assert process.memory_full_info().pss - before < 3 * table.nbytes
    table.flags.writeable = False
    assert numba_copies.copies(table, 2)[1] is table
