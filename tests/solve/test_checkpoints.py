"""Runs that are stopped, killed or moved to another release, and files that must be refused."""

import dataclasses
import hashlib
import json
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import essaim
import numpy as np
import pytest
from essaim.solve import checkpoint, checkpoint_file
from essaim.solve.checkpoint_file import read_checkpoint, write_checkpoint
from hypothesis import given, settings
from hypothesis import strategies as st
from solve.support import BOX, Recorder, assert_same, bumpy, by_rows, every_solver, script

RUN = {"seed": 1, "max_evals": 400}
LINE = {"type": "ineq", "fun": lambda x: x[0] - x[1] - 1}
FIXTURE = Path(__file__).parents[1] / "fixtures" / "checkpoint-1.bin"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.ckpt"


@pytest.fixture
def saved(path):
    """The file of a finished run."""
    essaim.pso(bumpy, BOX, checkpoint=path, **RUN)
    return path


def assert_refused(path, reason, fun=bumpy, bounds=BOX, **options):
    before = path.read_bytes()
    with pytest.raises(ValueError, match=reason):
        essaim.minimize(fun, bounds, checkpoint=path, **(RUN | {"method": "pso"} | options))
    assert path.read_bytes() == before


@every_solver
@pytest.mark.parametrize(
    "problem", [{}, {"constraints": LINE}, {"integrality": [True, False]}], ids=lambda p: str(*p)
)
def test_an_interrupted_run_repeats_no_call_and_ends_on_the_same_bits(solve, problem, path):
    options = RUN | problem | {"checkpoint": path, "verify_checkpoint": False}
    for fail_at, error in [
        (1, OSError),
        (4, KeyboardInterrupt),
        (50, ValueError),
        (201, SystemExit),
    ]:
        with pytest.raises(error):
            solve(Recorder(bumpy, fail_at, error), BOX, **options)
    recorder = Recorder(bumpy)
    result = solve(recorder, BOX, **options)
    assert len(recorder.values) == result.nfev - (3 + 49 + 200)
    assert_same(result, solve(bumpy, BOX, **RUN, **problem))


def test_values_from_workers_are_kept_in_mid_batch(path):
    def failing(x):
        if x[0] == 4:
            time.sleep(0.2)
            raise ValueError("planned")
        return bumpy(x)

    options = RUN | {"x0": [4, 4], "population": 20, "batch_size": 2}
    with ThreadPoolExecutor(2) as threads, pytest.raises(ValueError, match="planned"):
        essaim.pso(failing, BOX, checkpoint=path, workers=threads, **options)
    recorder = Recorder(bumpy)
    result = essaim.pso(by_rows(recorder), BOX, checkpoint=path, vectorized=True, **options)
    assert 1 <= len(recorder.values) - (400 - 19) <= 5
    assert_same(result, essaim.pso(bumpy, BOX, **options))


@every_solver
def test_a_run_stopped_by_its_callback_resumes(solve, path):
    assert solve(bumpy, BOX, checkpoint=path, callback=lambda r: r.nit == 3, **RUN).nit == 3
    assert_same(solve(bumpy, BOX, checkpoint=path, **RUN), solve(bumpy, BOX, **RUN))


@every_solver
@pytest.mark.parametrize(
    "rule",
    [{"max_evals": 77}, {"max_iter": 5}, {"target": 1}, {"patience": 20}, {"max_time": 0.01}],
    ids=str,
)
def test_a_finished_run_returns_its_result_after_a_short_check(solve, rule, path):
    first = solve(bumpy, BOX, checkpoint=path, **rule)
    recorder = Recorder(bumpy)
    again = solve(recorder, BOX, checkpoint=path, **rule)
    assert_same(again, first)
    assert again.seed == first.seed
    np.testing.assert_array_equal(recorder.points[0], first.x)
    assert len(recorder.points) <= 5


@every_solver
def test_a_larger_budget_continues(solve, path):
    first = solve(bumpy, BOX, checkpoint=path, seed=1, max_evals=101)
    recorder = Recorder(bumpy)
    second = solve(recorder, BOX, checkpoint=path, seed=1, max_evals=1000)
    assert (second.nfev, len(recorder.values)) == (1000, 899 + 5)
    assert second.fun == min(recorder.values) < first.fun
    np.testing.assert_array_equal(second.history.fun[: len(first.history.fun)], first.history.fun)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 2}, r"1 for seed \(this call has 2\)"),
        ({"bounds": [(-5, 5), (-5, 6)]}, "different bounds"),
        ({"method": "abc"}, "method"),
        ({"variant": "classic"}, "variant"),
        ({"population": 9}, "population"),
        ({"maximize": True}, "maximize"),
        ({"x0": [0, 0]}, "x0"),
        ({"integrality": [True, False]}, "integrality"),
        ({"constraints": LINE}, "constraints"),
        ({"fun": lambda x: bumpy(x) * (1 + 1e-9)}, "objective changed"),
        ({"fun": by_rows(lambda x: bumpy(x) + 1), "vectorized": True}, "objective changed"),
        ({"fun": lambda x: bumpy(x) + 1, "workers": ThreadPoolExecutor(1)}, "objective changed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_run_is_refused(saved, change, named):
    assert_refused(saved, named, **change)


def test_an_edited_constraint_is_refused(path):
    essaim.pso(bumpy, BOX, checkpoint=path, constraints=LINE, **RUN)
    for edited in (lambda x: x[0] - x[1] - 2, lambda x: x):
        assert_refused(path, "a constraint changed", constraints=LINE | {"fun": edited})


def test_defaults_spelt_out_are_the_same_run(saved):
    options = {"variant": "adaptive", "maximize": False, "integrality": [False, False]}
    assert essaim.pso(bumpy, np.array(BOX), checkpoint=str(saved), **options, **RUN).nfev == 400


def test_an_interrupted_check_has_the_stored_result(saved):
    with pytest.raises(KeyboardInterrupt) as caught:
        essaim.pso(Recorder(bumpy, 1, KeyboardInterrupt), BOX, checkpoint=saved, **RUN)
    assert caught.value.partial_result.nfev == 400


def test_the_check_can_be_skipped(saved):
    result = essaim.pso(lambda x: 1 / 0, BOX, checkpoint=saved, verify_checkpoint=False, **RUN)
    assert result.nfev == 400


def test_a_batch_product_is_not_mistaken_for_a_change(path):
    matrix = np.random.default_rng(1).normal(size=(6, 40))
    data = np.ones(6) @ matrix

    def fit(points):
        return ((points @ matrix - data) ** 2).sum(axis=1)

    options = {"vectorized": True, "checkpoint": path, "seed": 1, "max_evals": 3000}
    first = essaim.pso(fit, [(-5, 5)] * 6, **options)
    assert_same(essaim.pso(fit, [(-5, 5)] * 6, **options), first)


def test_files_that_are_not_whole_are_refused(saved):
    whole = saved.read_bytes()
    for content, reason in [
        (b"", "is empty"),
        (whole[:10], "cut short"),
        (whole[:-1], "cut short"),
        (whole + b"\n", "damaged"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), "checksum"),
        (whole[:18] + b"\x02" + whole[19:], "later release"),
        (b"x,y\n1,2\n", "not an essaim checkpoint"),
    ]:
        saved.write_bytes(content)
        assert_refused(saved, reason)


def test_the_path_is_made_or_fails_before_any_evaluation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    essaim.pso(lambda x: monkeypatch.chdir("/") or 1, BOX, checkpoint="new/run", max_evals=3)
    assert [file.name for file in (tmp_path / "new").iterdir()] == ["run"]
    recorder = Recorder()
    for unusable in (tmp_path, tmp_path / "new" / "run" / "below a file"):
        with pytest.raises(OSError, match=r"new|irectory|denied"):
            essaim.pso(recorder, BOX, checkpoint=unusable)
    assert not recorder.values


def test_a_failed_save_keeps_the_old_file_and_the_result(saved, monkeypatch):
    def fill_the_disk(result):
        def fail(descriptor):
            raise OSError("no space left")

        monkeypatch.setattr(checkpoint_file.os, "fsync", fail)

    with pytest.warns(RuntimeWarning, match="no space"):
        result = essaim.pso(bumpy, BOX, checkpoint=saved, max_evals=500, callback=fill_the_disk)
    assert (result.nfev, read_checkpoint(saved).nfev) == (500, 400)
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize(
    "problem", [{}, {"constraints": LINE, "maximize": True}], ids=["plain", "constrained"]
)
def test_a_release_with_other_engines_goes_on_from_the_result(problem, path, monkeypatch):
    first = essaim.pso(bumpy, BOX, checkpoint=path, seed=1, max_evals=30, **problem)
    write_checkpoint(path, dataclasses.replace(read_checkpoint(path), state=b"older engines"))
    monkeypatch.setattr(checkpoint, "STATE_VERSION", checkpoint.STATE_VERSION + 1)
    same = essaim.pso(bumpy, BOX, checkpoint=path, max_evals=30, **problem)
    assert (same.fun, same.nfev, same.nit, same.seed) == (first.fun, 30, first.nit, 1)
    recorder = Recorder(bumpy)
    later = essaim.pso(recorder, BOX, checkpoint=path, **RUN, **problem)
    assert (later.nfev, len(recorder.values), later.success) == (400, 370 + 5, True)
    assert later.fun == bumpy(later.x)
    np.testing.assert_array_equal(later.history.fun[: len(first.history.fun)], first.history.fun)


@pytest.mark.parametrize("engines", [0, 1], ids=["this release", "a later one"])
def test_the_stored_checkpoint_of_format_1_opens(engines, path, monkeypatch):
    monkeypatch.setattr(checkpoint, "STATE_VERSION", checkpoint.STATE_VERSION + engines)
    shutil.copy(FIXTURE, path)
    stored = read_checkpoint(path)
    options = {"constraints": LINE, "integrality": [False, True], "x0": [3, 1], "population": 10}
    result = essaim.abc(bumpy, BOX, checkpoint=path, max_evals=1000, **options)
    assert (stored.nfev, result.nfev, result.seed) == (7, 1000, 7)
    np.testing.assert_array_equal(result.history.fun[: len(stored.history_fun)], stored.history_fun)
    assert stored.values[0] > result.fun == pytest.approx(2)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_run_killed_again_and_again_while_it_saves_ends_on_the_same_bits(path):
    source = f"""
        import itertools, time, essaim, essaim.solve.checkpoint as checkpoint
        checkpoint._LEAST_INTERVAL_SECONDS, checkpoint._SHARE_OF_TIME = 0, 1
        calls = itertools.count()
        def report(result):
            print(flush=True)
            if next(calls) == 350:  # However late the kill comes, work is left for the next.
                time.sleep(60)
        essaim.pso(essaim.functions.rastrigin, [(-5, 5)] * 20, max_iter=2000, seed=1,
                   callback=report, checkpoint={str(path)!r})
    """
    progress = []
    for delay in np.random.default_rng(1).uniform(0, 0.02, 5):
        with subprocess.Popen(script(source), stdout=subprocess.PIPE) as process:
            for _ in range(2):
                process.stdout.readline()
            time.sleep(delay)
            process.kill()
        progress.append(read_checkpoint(path).nfev)
    assert (np.diff(progress) > 0).all()
    problem = (essaim.functions.rastrigin, [(-5, 5)] * 20)
    result = essaim.pso(*problem, max_iter=2000, checkpoint=path)
    assert_same(result, essaim.pso(*problem, max_iter=2000, seed=1))
    assert list(path.parent.iterdir()) == [path]


def test_a_slow_run_is_saved_in_mid_batch(path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_LEAST_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "_SHARE_OF_TIME", 1)
    on_disk = []

    def slow(x):
        on_disk.append(read_checkpoint(path).nfev if path.exists() else 0)
        time.sleep(0.06)
        return bumpy(x)

    essaim.pso(slow, BOX, checkpoint=path, max_evals=4)
    assert on_disk == [0, 1, 2, 3]


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2**65) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=6),
    max_leaves=6,
)


@settings(max_examples=200)
@given(data=st.data())
def test_a_wrong_header_with_a_right_checksum_is_refused_or_harmless(data, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "edited.ckpt"
    line, rest = FIXTURE.read_bytes()[checkpoint_file._PREAMBLE.size :].split(b"\n", 1)
    header = json.loads(line) | {"state_version": 0}
    header[data.draw(st.sampled_from(sorted(header.keys() - {"state_version"})))] = data.draw(
        ANY_JSON
    )
    body = json.dumps(header).encode() + b"\n" + rest
    digest = hashlib.sha256(body).digest()
    path.write_bytes(
        checkpoint_file._PREAMBLE.pack(checkpoint_file._MAGIC, 1, len(body), digest) + body
    )
    options = {"constraints": LINE, "integrality": [False, True], "x0": [3, 1], "population": 10}
    try:
        result = essaim.abc(bumpy, BOX, checkpoint=path, max_evals=30, **options)
    except ValueError as error:
        assert "left as it is" in str(error)
    else:
        assert result.fun == bumpy(result.x)
