"""Performance and data profiles."""

import subprocess
import sys

import numpy as np
import pytest
from essaim import profiles
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy import inf, nan
from numpy.testing import assert_allclose

COSTS = arrays(
    float,
    st.tuples(st.integers(1, 8), st.integers(1, 4)),
    elements=st.integers(1, 9).map(float) | st.sampled_from([nan, inf]),
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(COSTS, st.sampled_from([0.5, 1, 1.5, 2, 4, 9]))
def test_follow_the_definitions(costs, level):
    solved = np.isfinite(costs)
    least = np.where(solved, costs, inf).min(axis=1, keepdims=True)
    assert_allclose(profiles.performance(costs)(level), (solved & (costs <= level * least)).mean(0))
    dims = np.arange(1, len(costs) + 1)
    assert_allclose(
        profiles.data(costs, dims)(level), (costs <= level * (dims[:, None] + 1)).mean(0)
    )


def test_failures_stay_in_the_denominator():
    assert_allclose(profiles.performance([[1, nan], [2, 1], [inf, inf]])(inf), [2 / 3, 1 / 3])


def test_ties_credit_everyone():
    assert profiles.performance([[3, 3], [7, 7]])(1).tolist() == [1, 1]


def test_a_ratio_too_large_for_a_float_is_still_a_success():
    assert profiles.performance([[1e-300, 1e300]])(inf).tolist() == [1, 1]


@pytest.mark.parametrize("profile", [profiles.performance, lambda costs: profiles.data(costs, 2)])
@pytest.mark.parametrize("cost", [0, -1, -inf])
def test_free_costs_name_their_rows_and_the_floor(profile, cost):
    with pytest.raises(ValueError, match=r"rows 0, 2.*floor="):
        profile([[cost, 1], [1, 1], [1, cost]])


def test_a_floor_raises_small_costs_and_shifts_none():
    profile = profiles.performance([[0, 0], [0, 1], [2, 4], [nan, 0]], floor=0.25)
    assert profile.to_frame().index.tolist() == [1, 2, 4]
    assert profile(1).tolist() == [0.75, 0.5]


def test_dimensions_come_from_the_table():
    assert profiles.data({"n": [1, 9], "a": [20, 20]})([2, 10]).tolist() == [[0.5], [1]]


@pytest.mark.parametrize("dims", [None, 0, 1.5, nan, [1, 2]])
def test_bad_dimensions(dims):
    with pytest.raises(ValueError, match="dims"):
        profiles.data([[1]], dims)


@pytest.mark.parametrize(
    ("missing", "module"), [("pandas", "profiles"), ("matplotlib", "plot"), ("greenlet", "study")]
)
def test_a_missing_library_names_the_extra(missing, module):
    code = f"import sys; sys.modules[{missing!r}] = None; import essaim.{module}"
    outcome = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert f"needs {missing}, from the analysis extra" in outcome.stderr
    assert "pip install '.[analysis]'" in outcome.stderr
