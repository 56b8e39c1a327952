"""Objectives that the core calls without Python: built-in, numba and C."""

import ctypes
import gc
import itertools
import os
import shutil
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import essaim
import numba
import numpy as np
import pytest
from essaim.objectives import numba_functions
from numba import types
from scipy import LowLevelCallable
from scipy.optimize import LinearConstraint, NonlinearConstraint
from solve.support import BOX, SLACK, assert_same, batched_solvers, bumpy, run_script, sphere

# With a batch_size, the answer is the same on any number of workers.
SMALL = {"seed": 1, "max_evals": 400, "batch_size": 2}
DOUBLES = ctypes.POINTER(ctypes.c_double)
PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, DOUBLES, ctypes.c_void_p)
C_SIGNATURE = types.float64(types.intc, types.CPointer(types.float64), types.voidptr)
SOURCE = """
double distance(int n, double *x, void *data) {
    double centre = data ? *(double *)data : 0, total = 0;
    for (int i = 0; i < n; i++) {
        x[i] -= centre;
        total += x[i] < 0 ? -x[i] : x[i];
    }
    return total;
}

double deep(int n, double *x, void *data) {
    volatile double work[500000];
    for (int i = 499999; i >= 0; i--) work[i] = x[0];
    return work[0];
}
"""

jitted_bumpy = numba.njit(bumpy)


def distance(x, centre=0.0):
    return abs(x[0] - centre) + abs(x[1] - centre)


def python_calls(run):
    """How many calls Python makes during `run()`."""
    calls = []
    sys.setprofile(lambda frame, event, argument: calls.append(event))
    try:
        run()
    finally:
        sys.setprofile(None)
    return calls.count("call")


@batched_solvers
@pytest.mark.parametrize("workers", [1, 2])
def test_native_calls_give_the_run_of_python_calls(solve, workers):
    assert_same(solve(jitted_bumpy, BOX, workers=workers, **SMALL), solve(bumpy, BOX, **SMALL))
    builtin = essaim.functions.rastrigin
    expected = solve(lambda x: builtin(x), BOX, **SMALL)
    assert_same(solve(builtin, BOX, workers=workers, **SMALL), expected)
    assert_same(solve(builtin, BOX, workers=workers, vectorized=True, **SMALL), expected)


def test_numba_arguments_are_passed_natively_and_compiled_once():
    @numba.njit
    def fun(x, centre, weights, power=2):
        x -= centre
        return weights[0] * x[0] ** power + weights[1] * x[1] ** power

    def solve(centre):
        return essaim.pso(fun, BOX, args=(centre, (1, 2.5)), seed=1, max_evals=2000)

    assert solve(np.array([1.0, 2.0])).x == pytest.approx([1, 2], abs=1e-4)
    compiled = numba_functions._wrapper.cache_info().misses
    centre = np.array([-3.0, 0.5])
    assert solve(centre).x == pytest.approx(centre, abs=1e-4)
    assert numba_functions._wrapper.cache_info().misses == compiled
    assert python_calls(partial(solve, centre)) < 1500
    alive = weakref.ref(centre)
    del centre
    gc.collect()
    assert alive() is None


def test_a_recompiled_function_is_wrapped_again():
    namespace = {"CENTRE": 1.0}
    fun = numba.njit(eval("lambda x: abs(x[0] - CENTRE)", namespace))
    assert essaim.pso(fun, BOX[:1], **SMALL).x == pytest.approx(1, abs=0.01)
    namespace["CENTRE"] = 2.0
    fun.recompile()
    assert essaim.pso(fun, BOX[:1], **SMALL).x == pytest.approx(2, abs=0.01)


def _fussy(x):
    if x[0] > 4:
        raise ValueError("too far")
    return 1 - 0.1 * x[0]


def _fussy_c(n, x, data):
    if numba.carray(x, n)[0] > 4:
        raise ValueError("too far")
    return 1 - 0.1 * x[0]


def test_a_numba_exception_reaches_the_caller():
    cfunc = numba.cfunc(C_SIGNATURE)(_fussy_c)
    forms = [numba.njit(_fussy), cfunc, cfunc.ctypes, LowLevelCallable(cfunc.ctypes)]
    for fun, options in itertools.product(forms, [{}, {"workers": 2}, {"constraints": SLACK}]):
        with pytest.raises(ValueError, match="too far") as caught:
            essaim.pso(fun, BOX, x0=[0, 0], seed=1, **options)
        assert 0.6 <= caught.value.partial_result.fun <= 1


def test_what_cannot_be_called_natively_goes_through_python():
    in_an_array = numba.njit(lambda x: x[:1] * x[0])
    assert essaim.pso(in_an_array, BOX, **SMALL).fun < 1e-4
    with_objects = numba.jit(forceobj=True)(lambda x, table: abs(x[0] - table["centre"]))
    assert essaim.pso(with_objects, BOX, args=({"centre": 1},), **SMALL).fun < 1e-2
    with pytest.raises(TypeError, match="complex"):
        essaim.pso(numba.njit(lambda x: x[0] * 1j), BOX)
    with pytest.raises(numba.TypingError):
        essaim.pso(numba.njit(lambda x: x.no_such_thing), BOX)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if shutil.which("cc") is None or sys.platform == "win32":
        pytest.skip("needs a C compiler")
    path = tmp_path_factory.mktemp("c") / "distance.so"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return ctypes.CDLL(str(path))


@pytest.mark.parametrize(
    "options",
    [{}, {"workers": 2}, {"constraints": SLACK}, {"constraints": SLACK, "workers": 2}],
    ids="+".join,
)
def test_c_functions_and_their_data(library, options):
    fun = PROTOTYPE(("distance", library))
    options = options | SMALL
    serial = options | {"workers": 1}
    assert_same(essaim.abc(fun, BOX, **options), essaim.abc(distance, BOX, **serial))
    centre = ctypes.c_double(1.5)
    pointer = ctypes.cast(ctypes.pointer(centre), ctypes.c_void_p)
    expected = essaim.abc(distance, BOX, args=(1.5,), **serial)
    for data in (centre, pointer, ctypes.pointer(centre), np.array([1.5])):
        assert_same(essaim.abc(fun, BOX, args=(data,), **options), expected)
    assert_same(essaim.abc(LowLevelCallable(fun, pointer), BOX, **options), expected)


def test_a_c_function_costs_no_python_calls(library):
    fun = PROTOTYPE(("distance", library))
    assert python_calls(lambda: essaim.pso(fun, BOX, max_evals=20_000)) < 1000


def test_a_c_function_on_the_callers_threads(library):
    with ThreadPoolExecutor(2) as threads:
        result = essaim.pso(PROTOTYPE(("distance", library)), BOX, workers=threads, **SMALL)
    assert_same(result, essaim.pso(distance, BOX, **SMALL))


def test_a_cfunc_with_data():
    @numba.cfunc(C_SIGNATURE)
    def fun(n, x, data):
        centre = numba.carray(data, 1, np.float64)[0]
        return abs(x[0] - centre) + abs(x[1] - centre)

    expected = essaim.pso(distance, BOX, args=(1.5,), **SMALL)
    assert_same(essaim.pso(fun, BOX, args=(np.array([1.5]),), **SMALL), expected)


def test_a_ctypes_callback_into_python_does_not_deadlock():
    fun = PROTOTYPE(lambda n, x, data: sphere(np.array(x[:n])))
    assert_same(essaim.pso(fun, BOX, workers=2, **SMALL), essaim.pso(sphere, BOX, **SMALL))


def test_wrong_uses_of_a_c_function_are_refused(library):
    fun = PROTOTYPE(("distance", library))
    scalar = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs)
    for wrong in (library.distance, scalar, LowLevelCallable(scalar)):
        with pytest.raises(TypeError, match=r"double \(int, double \*, void \*\)"):
            essaim.pso(wrong, BOX)
    for args in ((1.5,), (np.ones(4)[::2],), (np.ones(1), np.ones(1))):
        with pytest.raises(TypeError, match=r"void \*data"):
            essaim.pso(fun, BOX, args=args)
    with pytest.raises(ValueError, match="vectorized"):
        essaim.pso(fun, BOX, vectorized=True)


def _margins(x, least):
    return np.array([x[0] - least, 3 - x[1]])


@pytest.mark.parametrize(
    "margins",
    [
        lambda x, least: x[0] - least,
        _margins,
        lambda x, least: (x[0] - least, 3 - x[1]),
        lambda x, least: [x[0] - least, 3 - x[1]],
    ],
    ids=["number", "array", "tuple", "list"],
)
def test_numba_constraints_are_called_natively(margins):
    def solve(fun, margins, **options):
        constraints = [
            {"type": "ineq", "fun": margins, "args": (1.5,)},
            LinearConstraint([[0.3, 0.7]], ub=2),
        ]
        options |= SMALL | {"max_evals": 5000}
        return essaim.pso(fun, BOX, constraints=constraints, **options)

    expected, jitted = solve(bumpy, margins), numba.njit(margins)
    assert_same(solve(jitted_bumpy, jitted), expected)
    assert_same(solve(jitted_bumpy, jitted, workers=2), expected)
    assert_same(solve(bumpy, jitted), expected)
    assert python_calls(partial(solve, jitted_bumpy, jitted)) < 2500


def test_a_numba_constraint_is_checked_as_a_python_one():
    for margins, error, named in [
        (lambda x: x[0] > 1, TypeError, "True or False"),
        (lambda x: x[: 1 + (x[0] > 0)], ValueError, "at another"),
        (_fussy, ValueError, "too far"),
    ]:
        with pytest.raises(error, match=named):
            essaim.pso(
                sphere, BOX, constraints={"type": "ineq", "fun": numba.njit(margins)}, seed=1
            )


@pytest.mark.parametrize("workers", [1, 2])
def test_a_c_constraint(library, workers):
    fun = PROTOTYPE(("distance", library))
    expected = essaim.pso(distance, BOX, constraints=NonlinearConstraint(distance, 1, 2), **SMALL)
    for objective in (fun, distance):
        ring = NonlinearConstraint(fun, 1, 2)
        assert_same(
            essaim.pso(objective, BOX, constraints=ring, workers=workers, **SMALL), expected
        )


def test_a_cfunc_is_called_as_it_was_compiled():
    namespace = {"CENTRE": 1.0}
    cfunc = numba.cfunc(C_SIGNATURE)(eval("lambda n, x, data: abs(x[0] - CENTRE)", namespace))
    namespace["CENTRE"] = 3.0
    for fun in (cfunc, cfunc.ctypes, LowLevelCallable(cfunc.ctypes)):
        assert essaim.pso(fun, BOX[:1], **SMALL).x == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("options", [{}, {"workers": 2}, {"constraints": SLACK}], ids="+".join)
@pytest.mark.parametrize("error", [ArithmeticError, KeyboardInterrupt])
def test_an_exception_in_a_ctypes_callback_reaches_the_caller(options, error):
    @PROTOTYPE
    def fun(n, x, data):
        if x[0] > 4:
            raise error("diverged")
        return 20 - x[0]

    hook = sys.unraisablehook
    with pytest.raises(error, match="diverged") as caught:
        essaim.pso(fun, BOX, x0=[0, 0], seed=1, **options)
    assert 16 <= caught.value.partial_result.fun <= 20
    assert sys.unraisablehook is hook


def test_a_ctypes_callback_that_returns_no_number_is_an_error():
    with pytest.raises(TypeError, match="real number"):
        essaim.pso(PROTOTYPE(lambda n, x, data: None), BOX)


def test_an_error_in_a_destructor_does_not_end_the_run(monkeypatch):
    class Untidy:
        def __del__(self):
            raise OSError("untidy")

    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda it: seen.append(it.exc_type))
    assert essaim.pso(PROTOTYPE(lambda n, x, data: Untidy() and x[0]), BOX, max_evals=5).nfev == 5
    assert seen == [OSError] * 5


def test_the_signature_that_scipy_writes_on_windows(library, monkeypatch):
    fun = LowLevelCallable(
        PROTOTYPE(("distance", library)), None, "double (long, double *, void *)"
    )
    monkeypatch.setattr(ctypes, "c_long", ctypes.c_int64)
    with pytest.raises(TypeError, match="signature"):
        essaim.pso(fun, BOX)
    monkeypatch.setattr(ctypes, "c_long", ctypes.c_int)
    assert_same(essaim.pso(fun, BOX, **SMALL), essaim.pso(distance, BOX, **SMALL))


def test_threads_have_room_for_large_arrays_on_the_stack(library):
    assert essaim.pso(PROTOTYPE(("deep", library)), BOX, workers=2, max_evals=100).nfev == 100


def test_two_threads_never_enter_numbas_work_queue():
    source = """
        import essaim, numba, numpy as np
        from concurrent.futures import ThreadPoolExecutor

        @numba.njit(parallel=True)
        def helper(x):
            total = 0.0
            for i in numba.prange(20_000):
                total += np.sin(x + i)
            return total

        t = numba.types
        cfunc = numba.cfunc(t.float64(t.intc, t.CPointer(t.float64), t.voidptr))
        for fun in (numba.njit(lambda x: helper(x[0])), cfunc(lambda n, x, data: helper(x[0]))):
            for workers in (2, ThreadPoolExecutor(2)):
                essaim.pso(fun, [(-5, 5)] * 2, workers=workers, max_evals=200)
    """
    run_script(source, env=os.environ | {"NUMBA_THREADING_LAYER": "workqueue"})


def test_a_long_evaluation_does_not_hold_up_the_other_threads():
    released, calls, waits = threading.Event(), [], []

    @PROTOTYPE
    def fun(n, x, data):
        calls.append(x[0])
        if x[0] == 20:
            waits.append(released.wait(20))
        if x[0] == 39:
            released.set()
        time.sleep(0.01)
        return x[0]

    starts = np.arange(40.0)[:, None]
    essaim.pso(fun, [(0, 50)], x0=starts, population=40, max_evals=40, workers=2)
    assert (waits, sorted(calls)) == ([True], list(range(40)))
