"""Files that earlier releases wrote open whole, and their work goes on."""

import shutil
from functools import partial
from pathlib import Path

import essaim
import numpy as np
import pytest
from essaim.solve import checkpoint
from essaim.solve.checkpoint_file import read_checkpoint
from essaim.study import random_search, scipy_solver
from essaim.study.running.solvers import NamedSolver
from fixtures import write
from solve.support import Recorder

FIXTURES = Path(__file__).parent / "fixtures"


def checkpoint_of(name, state):
    return FIXTURES / f"checkpoints-state-{state}" / f"{name}.bin"


@pytest.mark.parametrize("name", write.CALLS)
def test_a_stored_state_of_this_version_goes_on_where_it_was(name, tmp_path):
    """It fails if a saved field changes and `STATE_VERSION` does not."""
    call, path = write.CALLS[name], tmp_path / "run"
    shutil.copy(checkpoint_of(name, checkpoint.STATE_VERSION), path)
    resumed, unbroken = call.run(call.fun, path), call.run(call.fun, tmp_path / "fresh")
    np.testing.assert_array_equal(resumed.history.fun, unbroken.history.fun)
    np.testing.assert_array_equal(resumed.x, unbroken.x)


@pytest.mark.parametrize("state", range(2, checkpoint.STATE_VERSION + 1))
@pytest.mark.parametrize("name", write.CALLS)
def test_a_run_broken_off_in_any_solver_goes_on_in_a_later_release(
    name, state, tmp_path, monkeypatch
):
    call, path = write.CALLS[name], tmp_path / "run"
    stored = read_checkpoint(shutil.copy(checkpoint_of(name, state), path))
    monkeypatch.setattr(checkpoint, "STATE_VERSION", stored.state_version + 1)
    fun = Recorder(call.fun)
    result = call.run(fun, path)
    checked = 1 + len(stored.witnesses) // (len(stored.x) + len(stored.values))
    assert (stored.nfev, result.seed, result.success) == (call.nfev, 5, True)
    assert len(fun.points) - checked == result.nfev - stored.nfev > 0
    np.testing.assert_array_equal(fun.points[0], stored.x)
    np.testing.assert_array_equal(result.history.fun[: len(stored.history_fun)], stored.history_fun)
    assert result.fun == pytest.approx(write.valley(result.x))
    assert result.fun < stored.values[0]
    assert result.batch_size == call.options.get("batch_size")
    if call.options.get("keep_evaluations"):
        points = [*stored.kept_x.reshape(call.nfev, -1), *fun.points[checked:]]
        np.testing.assert_array_equal(result.evaluations.x, points)
        np.testing.assert_array_equal(result.evaluations.fun, [*map(write.valley, points)])


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES / "study-first-release", tmp_path / "study")


def contents(study):
    return {run.key: (run.seconds, run.history_fun.tolist()) for run in study.records}


def test_a_study_of_the_first_release_gains_a_seed_and_says_so(folder, capsys):
    stored = contents(essaim.Study.load(folder))
    assert "made with" not in " ".join(write.study(folder, seeds=2).cautions())
    assert not capsys.readouterr().err
    continued = write.study(folder, seeds=3)
    assert capsys.readouterr().err.count("adding to runs of 'pso', 'abc' that another") == 1
    assert (len(stored), len(continued.records)) == (8, 12)
    assert stored.items() < contents(continued).items()
    loaded = essaim.Study.load(folder)
    assert contents(loaded) == contents(continued)
    for study in (continued, loaded):
        assert f"pso were made with essaim 0.1.0 and {essaim.__version__}" in study.cautions()[0]


def test_only_what_calls_essaims_tuned_solvers_changes_with_it():
    def changes(solver):
        return NamedSolver("it", solver).changes_with_essaim()

    classic = partial(essaim.pso, variant="classic")

    def importing(*arguments):
        from essaim import abc

        abc(*arguments)

    wrappers = [importing, lambda *a: essaim.minimize(*a), lambda *a: classic(*a, refine=True)]
    assert all(map(changes, [essaim.sa, partial(classic, refine=True), *wrappers]))
    assert not any(map(changes, [classic, random_search, scipy_solver("TNC"), write.breaking]))


def test_luckiest_draws_of_the_first_release_are_not_set_against_fair_scores(folder):
    noise = np.random.default_rng(0)
    noisy = essaim.Problem(lambda x: write.valley(x) + noise.normal(), write.BOX, "valley", 0)
    study = essaim.compare([essaim.pso, random_search], noisy, seeds=2, max_evals=60, path=folder)
    assert [run.draws for run in study.records] == [0] * 4
    assert "luckiest draw" in study.cautions()[0]
