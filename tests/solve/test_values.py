"""Whatever an objective returns or raises."""

import math
import traceback
from fractions import Fraction

import essaim
import numpy as np
import pytest
from scipy.optimize import rosen
from solve.support import BOX, SLACK, Recorder, adaptive_solvers, every_solver, sphere


class ForeignArray:
    """As JAX's: an array to NumPy, and a float only if it has no axes."""

    def __init__(self, data):
        self.data = data

    def __array__(self, dtype=None, copy=None):
        return np.array(self.data, dtype)

    def __float__(self):
        raise TypeError("only arrays with no axes can be converted")

    def __repr__(self):
        return f"ForeignArray({self.data})"


pointwise_paths = pytest.mark.parametrize(
    "path", [{}, {"constraints": SLACK}], ids=["alone", "constrained"]
)


@every_solver
def test_nan_is_never_the_best(solve, through):
    result = through(solve, lambda x: math.nan if x[0] < 0 else sphere(x - 1), BOX, max_evals=2000)
    assert result.success
    assert result.x == pytest.approx([1, 1], abs=0.2)
    assert not np.isnan(result.history.fun).any()


@every_solver
def test_always_nan_ends_and_says_why(solve, through):
    result = through(solve, lambda x: math.nan, BOX, max_evals=200)
    assert not result.success
    assert "NaN" in result.message


@every_solver
def test_finds_the_finite_corner_without_a_warning(solve):
    def fun(x):
        return sphere(x - 4.5) if (x > 4).all() else math.inf

    with np.errstate(all="raise"):
        result = solve(fun, BOX, seed=1, max_evals=5000)
    assert result.success
    assert result.fun < 0.05


@every_solver
def test_minus_infinity_stops_the_run(solve, through):
    result = through(solve, lambda x: -math.inf if x[0] > 0 else -x[0], BOX)
    assert result.fun == -math.inf
    assert result.nfev < 1000
    assert "unbounded" in result.message
    assert not result.success


@every_solver
@pytest.mark.parametrize(
    "fun",
    [lambda x: sphere(x) - 1000, lambda x: 3.0, lambda x: 1.7e308 * (float(x[0]) / 5)],
    ids=["negative", "constant", "huge"],
)
def test_awkward_values_leave_positions_finite(solve, fun):
    recorder = Recorder(fun)
    result = solve(recorder, BOX, seed=1, max_evals=1500)
    assert (np.abs(recorder.points) <= 5).all()
    assert result.fun == min(recorder.values)


@adaptive_solvers
@pytest.mark.parametrize(
    ("fun", "tolerance"),
    [
        (lambda x: 1e6 + 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2, 1e-3),
        (lambda x: 1e-18 * sphere(x - 1), 1e-7),
        (lambda x: 1e18 * sphere(x - 1), 1e-7),
    ],
    ids=["offset", "tiny", "vast"],
)
def test_offset_and_scale_do_not_matter(solve, fun, tolerance):
    assert solve(fun, BOX, seed=1, max_evals=3000).x == pytest.approx([1, 1], abs=tolerance)


@pointwise_paths
@pytest.mark.parametrize(
    "value",
    [
        3,
        np.int8(3),
        np.uint64(3),
        np.float16(3),
        np.float32(3),
        np.longdouble(3),
        Fraction(3),
        np.array(3),
        np.array([3.0]),
        np.array([[3]], dtype=np.float32),
        ForeignArray([3.0]),
    ],
    ids=repr,
)
def test_any_real_number_is_accepted(value, path):
    result = essaim.pso(lambda x: value, BOX, max_evals=5, **path)
    assert type(result.fun) is float
    assert result.fun == 3


@pointwise_paths
@pytest.mark.parametrize("value", [np.ma.masked, np.ma.array([0.0], mask=True), 10**400])
def test_masked_and_overflowing_values_do_not_win(value, path):
    result = essaim.pso(lambda x: value if x[0] < 0 else 1.0, BOX, max_evals=50, seed=1, **path)
    assert result.fun == 1


@pointwise_paths
@pytest.mark.parametrize(
    ("value", "named"),
    [
        (None, "None"),
        ((1.0, 2.0), "tuple"),
        ((1.0,), "tuple"),
        ("1.5", "str"),
        (np.str_("1.5"), "str"),
        (1 + 0j, "complex"),
        (np.complex128(1), "complex"),
        (np.array([1j]), "complex"),
        (np.ones(2), r"shape \(2,\)"),
        (ForeignArray([1.0, 2.0]), r"shape \(2,\)"),
        (np.ones(0), r"shape \(0,\)"),
    ],
    ids=str,
)
def test_anything_else_is_named_at_the_first_call(value, named, path):
    recorder = Recorder(lambda x: value)
    with pytest.raises(TypeError, match=named):
        essaim.pso(recorder, BOX, **path)
    assert len(recorder.values) == 1


@pytest.mark.parametrize("method", ["pso", "abc", "sa"])
@pytest.mark.parametrize("d", [2, 5])
@pytest.mark.parametrize(
    "fun",
    [rosen, lambda x: (x**2).sum(axis=0), lambda x: x[0] ** 2 + x[-1] ** 2, lambda x: (x**2).sum()],
    ids=["rosen", "columns", "indexed", "scalar"],
)
def test_scipys_layout_is_caught_on_a_square_batch(method, d, fun):
    with pytest.raises(ValueError, match=r"\(n, d\)"):
        essaim.minimize(
            fun, [(-5, 5)] * d, method=method, variant="classic", population=d, vectorized=True
        )


def test_an_error_in_the_first_batch_names_the_layout():
    def fun(points):
        x, y = points
        return x + y

    with pytest.raises(ValueError, match="too many values") as caught:
        essaim.pso(fun, BOX, vectorized=True)
    assert "one point a row" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    "form", [list, lambda v: v[:, None], lambda v: np.repeat(v, 2)[::2], lambda v: v.astype(">f8")]
)
def test_forms_of_a_batch_of_values(form):
    options = {"vectorized": True, "seed": 1, "max_evals": 300}
    result = essaim.pso(lambda xs: form((xs**2).sum(axis=1)), BOX, **options)
    assert result.fun == essaim.pso(lambda xs: (xs**2).sum(axis=1), BOX, **options).fun


@every_solver
@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, StopIteration])
def test_an_exception_comes_out_as_it_was_with_the_best_so_far(solve, error):
    for path in ({}, {"constraints": SLACK}):
        recorder = Recorder(fail_at=50, error=error)
        with pytest.raises(error, match="planned") as caught:
            solve(recorder, BOX, seed=1, **path)
        assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "__call__"
        partial = caught.value.partial_result
        assert (partial.nfev, partial.fun) == (49, min(recorder.values))
        assert sphere(partial.x) == partial.fun


def test_an_exception_at_the_first_call_has_an_empty_partial_result():
    with pytest.raises(ZeroDivisionError) as caught:
        essaim.pso(lambda x: 1 / 0, BOX)
    partial = caught.value.partial_result
    assert (partial.nfev, partial.success) == (0, False)
    assert "nan" in repr(partial)
