"""Files that earlier releases wrote open whole, and their work goes on."""

import shutil
from pathlib import Path

import essaim
import numpy as np
import pytest
from essaim.solve import checkpoint
from essaim.solve.checkpoint_file import read_checkpoint
from fixtures import write
from solve.support import Recorder

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("name", write.CALLS)
def test_a_run_broken_off_in_any_solver_goes_on_in_a_later_release(name, tmp_path, monkeypatch):
    call, path = write.CALLS[name], tmp_path / "run"
    stored = read_checkpoint(shutil.copy(FIXTURES / "checkpoints-state-2" / f"{name}.bin", path))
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


def test_a_study_of_the_first_release_gains_a_seed(tmp_path):
    def contents(study):
        return {run.key: (run.seconds, run.history_fun.tolist()) for run in study.records}

    folder = shutil.copytree(FIXTURES / "study-first-release", tmp_path / "study")
    stored = contents(essaim.Study.load(folder))
    continued = contents(write.study(folder, seeds=3))
    assert (len(stored), len(continued)) == (8, 12)
    assert stored == {key: continued[key] for key in stored}
    assert contents(essaim.Study.load(folder)) == continued


def test_runs_of_two_releases_come_with_a_caution(tmp_path):
    folder = shutil.copytree(FIXTURES / "study-first-release", tmp_path / "study")
    assert "releases" not in " ".join(write.study(folder, seeds=2).cautions())
    for study in (write.study(folder, seeds=3), essaim.Study.load(folder)):
        assert f"essaim 0.1.0, then {essaim.__version__}" in " ".join(study.cautions())
