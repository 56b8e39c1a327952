"""Keeping every evaluation."""

import essaim
import numpy as np
import pytest
from solve.support import BOX, Recorder, assert_same, every_solver, sphere

KEPT = {"seed": 1, "max_evals": 200, "keep_evaluations": True}


@every_solver
def test_they_are_the_calls_as_made(solve):
    recorder = Recorder(lambda x: np.nan if x[0] > 3 else -sphere(x))
    result = solve(recorder, BOX, maximize=True, **KEPT)
    np.testing.assert_array_equal(result.evaluations.x, recorder.points)
    np.testing.assert_array_equal(result.evaluations.fun, recorder.values)
    plain = solve(recorder, BOX, maximize=True, seed=1, max_evals=200)
    assert_same(result, plain)
    assert plain.evaluations is None


def test_a_callback_an_exception_and_a_checkpoint_have_them(tmp_path):
    seen, recorder = [], Recorder(fail_at=77)
    options = {"checkpoint": tmp_path / "run", "verify_checkpoint": False, **KEPT}
    with pytest.raises(ValueError, match="planned") as caught:
        essaim.pso(recorder, BOX, callback=seen.append, **options)
    np.testing.assert_array_equal(caught.value.partial_result.evaluations.x, recorder.points)
    assert seen
    for result in seen:
        np.testing.assert_array_equal(result.evaluations.fun, recorder.values[: result.nfev])
    resumed, unbroken = essaim.pso(sphere, BOX, **options), essaim.pso(sphere, BOX, **KEPT)
    np.testing.assert_array_equal(resumed.evaluations.x, unbroken.evaluations.x)


def test_a_fit_keeps_those_of_its_jacobian_too():
    recorder = Recorder(lambda x: np.append(x - 1, 2))
    result = essaim.least_squares(recorder, BOX, **KEPT)
    np.testing.assert_array_equal(result.evaluations.x, recorder.points)
    np.testing.assert_allclose(result.evaluations.fun, np.square(recorder.values).sum(axis=1))
