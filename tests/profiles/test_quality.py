"""Quality profiles against their definition, the paper's figures and their invariances."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from essaim import profiles
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

PAPER = Path(__file__).parents[3] / "shared/data/quality-profiles/cutest_smooth.csv"
# Small whole numbers and dyadic levels keep the arithmetic exact, and make ties common.
TABLES = arrays(
    float,
    st.tuples(st.integers(1, 8), st.integers(1, 4)),
    elements=st.integers(-8, 12).map(float) | st.sampled_from([nan, inf, -inf]),
)
LEVELS = np.arange(17) / 16
quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def by_definition(values, f0, tau, strong):
    credited = np.zeros(values.shape[1])
    for row, start in zip(values, f0, strict=True):
        finite = [Fraction(value) for value in row if np.isfinite(value)]
        for solver in np.flatnonzero(np.isfinite(row)):
            top = max(finite) if strong else Fraction(start)
            gap = Fraction(row[solver]) - min(finite)
            credited[solver] += gap <= Fraction(tau) * (top - min(finite))
    return credited / len(values)


def starts_for(values):
    return np.maximum(np.where(np.isfinite(values), values, 12).min(axis=1), 8)


@pytest.mark.skipif(not PAPER.exists(), reason="the paper's data is not here")
def test_the_papers_experiment():
    q = profiles.quality(profiles.read_table(PAPER))
    assert q.solvers == ("L-BFGS", "CG+", "TRON", "CG_DESCENT")
    credited = [[163, 164, 163, 158], [149, 151, 161, 145], [87, 93, 140, 82]]
    assert_allclose(166 * q([1, 1e-3, 0]), credited)
    assert_allclose(q.area(), [0.955, 0.985, 0.981, 0.938], atol=1e-3)
    assert_allclose(q.area(r1=5), [0.924, 0.948, 0.976, 0.910], atol=1e-3)


@quick
@given(TABLES, st.booleans())
def test_follows_the_definition(values, strong):
    f0, before = starts_for(values), values.copy()
    q = profiles.quality(values, f0, strong=strong)
    assert_array_equal(q(LEVELS), [by_definition(values, f0, tau, strong) for tau in LEVELS])
    assert_array_equal(values, before)


@quick
@given(TABLES, st.integers(0, 99))
def test_each_problem_may_be_scaled_and_shifted(values, seed):
    random = np.random.default_rng(seed)
    a, b = random.integers(1, 50, len(values)), random.integers(-99, 99, len(values))
    f0 = starts_for(values)
    moved = profiles.quality(a[:, None] * values + b[:, None], a * f0 + b)
    assert_array_equal(moved(LEVELS), profiles.quality(values, f0)(LEVELS))


@quick
@given(TABLES, st.sampled_from([0.5, 1, 5]), st.sampled_from([0.5, 1, 3]))
def test_area_is_the_integral(values, r1, r2):
    q = profiles.quality(values, starts_for(values))
    t = (np.arange(4000) + 0.5) / 4000
    assert_allclose(q.area(r1, r2), (q(t**r1) ** r2).mean(axis=0), atol=2e-4)


@quick
@given(TABLES)
def test_with_a_reference_a_curve_ignores_the_other_solvers(values):
    together = profiles.quality(values, 8, reference=-4)(LEVELS)
    assert_array_equal(profiles.quality(values[:, :1], 8, reference=-4)(LEVELS), together[:, :1])


@pytest.mark.parametrize(
    ("values", "f0", "reference", "at_zero", "at_one"),
    [
        ([1, 2], nan, None, [0, 0], [0, 0]),
        ([1, 2], inf, None, [0, 0], [0, 0]),
        ([1, 2], 1, None, [1, 0], [1, 0]),
        ([-inf, 2], 3, None, [0, 1], [0, 1]),
        ([nan, nan], 3, None, [0, 0], [0, 0]),
        ([-1, 2], 3, 0, [1, 0], [1, 1]),
        ([-1, 0], 0, 0, [1, 1], [1, 1]),
        ([1, 2], 3, nan, [1, 0], [1, 1]),
        ([0, 1e-300], 1e300, None, [1, 0], [1, 1]),
        ([-1e20, 1 + 1e-15], 1, None, [1, 0], [1, 0]),
    ],
)
def test_edge_rows(values, f0, reference, at_zero, at_one):
    with np.errstate(all="raise"):
        q = profiles.quality([values], [f0], reference=reference)
        assert q([0, 1, inf]).tolist() == [at_zero, at_one, at_one]


def test_gaps_wider_than_any_float():
    assert profiles.quality([[-1.5e308, 0]], [1.5e308]).area().tolist() == [1, 0.5]


def test_rows_of_a_group_share_their_best_value():
    q = profiles.quality([[0, 2], [2, 2], [5, 5]], [4, 4, 6], groups=["a", "a", "b"])
    assert q.problems == 2
    assert_allclose(q([0, 0.5]), [[2 / 3, 1 / 3], [1, 1]])


def test_a_frame_brings_names_starts_and_references():
    frame = pd.DataFrame(
        {"problem": ["p"], "n": [3], "f0": [4], "reference": [0], "a": [1], 7: [pd.NA]}
    ).astype({7: "Float64"})
    q = profiles.quality(frame)
    assert q.solvers == ("a", "7")
    assert q.to_frame().to_dict("index") == {0: {"a": 0, "7": 0}, 0.25: {"a": 1, "7": 0}}


def test_a_solver_may_be_called_n():
    assert profiles.quality({"m": [1], "n": [2]}, 3).solvers == ("m", "n")


def test_a_series_of_starts_is_matched_by_label():
    frame = pd.DataFrame({"a": [0, 0], "b": [1, 50]}, index=["p", "q"])
    assert profiles.quality(frame, pd.Series({"q": 100, "p": 2})).area().tolist() == [1, 0.5]
    with pytest.raises(ValueError, match="index of f0"):
        profiles.quality(frame, pd.Series({"q": 100, "r": 2}))


def test_masked_values_are_failures():
    values = np.ma.array([[0, 1]], mask=[[True, False]])
    assert profiles.quality(values, 2)(1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: profiles.quality([[1], [5], [7]], 4), "above f0 in rows 1, 2"),
        (lambda: profiles.quality({"problem": ["beale"], "a": [5]}, 4), "row beale"),
        (lambda: profiles.quality(np.ones((25, 1)), 0), "and 15 more"),
        (lambda: profiles.quality([[1]]), "needs f0"),
        (lambda: profiles.quality([[1], [2]], [3, 3, 3]), "each of the 2 problems"),
        (lambda: profiles.quality([[1]], 2, groups=[1, 2]), "groups must have one entry"),
        (lambda: profiles.quality([[1]], 2, reference=-inf), "reference is infinite"),
        (lambda: profiles.quality([[1]], 2, solvers=["a", "b"]), "2 names for 1 columns"),
        (lambda: profiles.quality([1, 2], 3), r"shape is \(2,\)"),
        (lambda: profiles.quality(np.empty((0, 2)), 3), "at least one"),
        (lambda: profiles.quality([["oops"]], 3), "only numbers.*oops"),
        (lambda: profiles.quality([[1]], 2).area(r1=0), "r1 must be"),
        (lambda: profiles.quality([[1]], 2).area(r2=nan), "r2 must be"),
        (lambda: profiles.quality([[1]], 2)(nan), "not NaN"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
