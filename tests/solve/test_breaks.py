"""However a run is broken off, the work that it had finished is kept."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import time
import warnings
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from unittest import mock

import essaim
import numpy as np
import pytest
from essaim.fitting.solvers import differentiate
from essaim.solve import checkpoint, run
from essaim.solve.checkpoint_file import read_checkpoint
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from solve.support import BOX, Recorder, assert_same, bumpy, killing, run_script, script, sphere

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


@st.composite
def calls(draw):
    """The options of a run."""
    options = {"seed": draw(st.integers(0, 99)), "max_evals": draw(st.integers(20, 400))}
    options |= draw(
        st.sampled_from(
            [{}, {"method": "cmaes"}, {"method": "surrogate"}, {"loss": "linear"}]
            + [{"method": method} for method in ("pso", "abc", "sa")]
            + [{"method": method, "variant": "classic"} for method in ("pso", "abc", "sa")]
        )
    )
    extras = {
        "integrality": st.sampled_from([True, [True, False]]),
        "constraints": st.sampled_from(["eq", "ineq"]).map(lambda kind: {"type": kind, "fun": sum}),
        "x0": st.just([3, -2]),
        "maximize": st.just(True),
        "batch_size": st.sampled_from([2, 7, 32]),
        "noise": st.just(0.1),
    }
    return options | draw(st.fixed_dictionaries({}, optional=extras))


BREAKS = st.lists(
    st.tuples(st.sampled_from(["exception", "callback", "signal", "save"]), st.integers(1, 120)),
    min_size=1,
    max_size=4,
)


class Breakable:
    """An objective that breaks the run off when it is due to."""

    def __init__(self, noise, is_fit):
        self.noise, self.is_fit, self.is_differentiating = noise, is_fit, False
        self.points, self.kind, self.due = [], None, None

    def __call__(self, x):
        if self.is_differentiating:
            return [bumpy(x), x[0] - 2, x[1]]
        if len(self.points) == self.due:
            if self.kind == "exception":
                raise ArithmeticError
            if self.kind == "signal":
                signal.getsignal(signal.SIGTERM)(signal.SIGTERM, None)
        self.points.append(x.tobytes())
        # The noise goes by the number of the call, so an unbroken run meets the same draws.
        value = bumpy(x) + self.noise * np.sin(len(self.points) ** 2)
        value = np.nan if x[1] > 4 else value
        return [value, x[0] - 2, x[1]] if self.is_fit else value

    def differentiate(self, *arguments):
        """Each call of a fit ends with a Jacobian, which is no part of the search."""
        with mock.patch.object(self, "is_differentiating", True):
            return differentiate(*arguments)

    def callback(self, result):
        return self.kind in ("callback", "save") and len(self.points) >= self.due

    def fsync(self, descriptor):
        if self.kind == "save" and len(self.points) < self.due:
            raise OSError("no space left")


@settings(max_examples=150, phases=[Phase.generate])
@given(options=calls(), breaks=BREAKS)
def test_broken_runs_resume_to_the_unbroken_answer(options, breaks, tmp_path_factory):
    options, is_fit = dict(options), "loss" in options
    noise = options.pop("noise", 0)
    unbroken, fun = Breakable(noise, is_fit), Breakable(noise, is_fit)
    solve = essaim.least_squares if is_fit else essaim.minimize
    if is_fit:
        options.pop("maximize", None)
    with mock.patch("essaim.fitting.solvers.differentiate", unbroken.differentiate):
        expected = solve(unbroken, BOX, **options)
    path = tmp_path_factory.mktemp("breaks") / "run"
    options = options | {"checkpoint": path, "verify_checkpoint": False, "callback": fun.callback}
    with (
        mock.patch.multiple(checkpoint, _LEAST_INTERVAL_SECONDS=0, _SHARE_OF_TIME=0.5),
        mock.patch("essaim.fitting.solvers.differentiate", fun.differentiate),
        mock.patch("os.fsync", fun.fsync),
        mock.patch("signal.raise_signal"),
        warnings.catch_warnings(action="ignore"),
    ):
        for kind, after in breaks:
            fun.kind, fun.due = kind, len(fun.points) + after
            if kind == "save":  # The disk has room again by the end.
                fun.due = min(fun.due, len(unbroken.points))
            with suppress(ArithmeticError, SystemExit):
                solve(fun, BOX, **options)
        fun.kind = None
        assert_same(solve(fun, BOX, **options), expected)
    assert fun.points == unbroken.points


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_saves_the_run_and_then_ends_the_process(name, path):
    source = f"""
        import essaim, signal
        signal.signal(signal.{name}, signal.SIG_DFL)
        calls = []
        def careless(x):
            calls.append(x)
            if len(calls) == 20:
                try:
                    signal.raise_signal(signal.{name})
                except BaseException:
                    pass
            return x @ x
        essaim.pso(careless, [(-5, 5)] * 2, max_time=60, checkpoint={str(path)!r})
    """
    finished = subprocess.run(script(source), capture_output=True, timeout=50)
    assert (finished.returncode, finished.stderr) == (-getattr(signal, name), b"")
    assert read_checkpoint(path).nfev >= 20
    assert list(path.parent.iterdir()) == [path]


@posix_only
def test_a_value_that_ctrl_c_has_spoilt_is_not_saved(path):
    source = f"""
        import essaim, os, signal, subprocess, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def simulate(x):
            if x[0] == 4:
                program = subprocess.Popen(["sleep", "60"])
                os.killpg(0, signal.SIGINT)
                program.wait()
                time.sleep(0.1)
                return -1.0
            return x @ x
        try:
            essaim.pso(simulate, [(-5, 5)], x0=[4], workers=2, checkpoint={str(path)!r})
        except KeyboardInterrupt as interrupt:
            assert interrupt.partial_result.fun != -1
    """
    run_script(source, start_new_session=True)
    assert read_checkpoint(path).values[0] != -1


def test_a_handler_is_set_only_while_it_is_needed_and_replaces_none(path):
    def seen(**options):
        handlers = set()
        essaim.pso(lambda x: handlers.add(signal.getsignal(signal.SIGTERM)) or 0, BOX, **options)
        return handlers

    assert signal.SIG_DFL not in seen(checkpoint=path, max_evals=5)
    assert seen(max_evals=5) == {signal.SIG_DFL}
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(seen, checkpoint=path, max_evals=10).result() == {signal.SIG_DFL}
    signal.signal(signal.SIGTERM, print)
    try:
        assert seen(checkpoint=path, max_evals=15) == {print}
    finally:
        assert signal.signal(signal.SIGTERM, signal.SIG_DFL) is print


def test_a_file_in_use_is_refused(path):
    def nested(x):
        with pytest.raises(ValueError, match="in use by another run"):
            essaim.pso(sphere, BOX, checkpoint=path)
        return sphere(x)

    assert essaim.pso(nested, BOX, checkpoint=path, max_evals=3).nfev == 3
    assert essaim.pso(sphere, BOX, checkpoint=path, max_evals=9).nfev == 9


def test_a_folder_that_has_gone_is_made_again(path):
    def tidying(x):
        shutil.rmtree(path.parent, ignore_errors=True)
        return sphere(x)

    essaim.pso(tidying, BOX, checkpoint=path, max_evals=5)
    assert read_checkpoint(path).nfev == 5


@posix_only
def test_saving_keeps_the_mode(path):
    essaim.pso(sphere, BOX, checkpoint=path, max_evals=5)
    path.chmod(0o640)
    essaim.pso(sphere, BOX, checkpoint=path, max_evals=9)
    assert path.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(("stalls", "saves"), [(1, range(15, 21)), (99, range(3, 5))])
def test_only_a_disk_that_stays_slow_is_used_less(stalls, saves, path, monkeypatch):
    now, written = [0.0], []

    def fsync(descriptor):
        written.append(descriptor)
        now[0] += 0.5 if len(written) <= stalls else 0.001

    def tick(result):
        now[0] += 1.5

    monkeypatch.setattr(checkpoint, "perf_counter", lambda: now[0])
    monkeypatch.setattr(time, "thread_time", lambda: 0.0)
    monkeypatch.setattr(os, "fsync", fsync)
    essaim.pso(sphere, BOX, checkpoint=path, variant="classic", max_iter=18, callback=tick)
    assert len(written) in saves


def test_an_exception_in_a_task_of_several_points_keeps_those_before_it():
    recorder = Recorder(fail_at=130)
    with ThreadPoolExecutor(1) as thread, pytest.raises(ValueError, match="planned") as caught:
        essaim.pso(recorder, BOX, variant="classic", population=50, workers=thread)
    result = caught.value.partial_result
    assert (result.nfev, result.fun) == (129, min(recorder.values))


def test_max_time_ends_a_run_that_has_no_value(monkeypatch):
    monkeypatch.setattr(run, "_FIRST_VALUE_SECONDS", 0)
    with pytest.raises(TimeoutError, match="max_time"):
        essaim.pso(lambda x: time.sleep(600), BOX, workers=2, max_time=0.1)


KILLED = {"x0": [[0.5, 1], [4.25, 1.75]], "seed": 1, "max_evals": 60}


@pytest.mark.parametrize("problem", [{}, {"constraints": {"type": "ineq", "fun": sum}}], ids=str)
def test_a_point_that_kills_its_worker_is_named_and_then_passed(path, problem):
    options = KILLED | problem | {"checkpoint": path}
    with pytest.raises(BrokenExecutor) as caught:
        essaim.pso(killing, BOX, workers=2, **options)
    assert "x = [4.25, 1.75]" in caught.value.__notes__[0]
    with pytest.warns(RuntimeWarning, match=r"\[4.25, 1.75\] has killed"):
        result = essaim.pso(killing, BOX, workers=2, **options)
    assert result.nfev == 60
    assert result.fun == sphere(result.x)


@posix_only
def test_a_point_that_breaks_an_executor_blocks_only_two_calls(path):
    def solve():
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
            return essaim.pso(
                killing,
                BOX,
                workers=executor,
                checkpoint=path,
                **KILLED,
            )

    with pytest.raises(BrokenExecutor) as caught:
        solve()
    assert "[4.25, 1.75]" in caught.value.__notes__[0]
    with pytest.raises(BrokenExecutor), pytest.warns(RuntimeWarning, match="counts as failed"):
        solve()
    assert solve().nfev == 60


@pytest.mark.parametrize("method", ["auto", "pso"])
@pytest.mark.parametrize("rule", [{}, {"target": 1.25, "integrality": [False, True]}], ids=str)
def test_tasks_side_by_side_on_workers_resume_with_no_point_repeated(method, rule, path):
    options = {"method": method, "seed": 1, "max_evals": 500, "batch_size": 8} | rule
    unbroken, seen, due = Recorder(bumpy), [], []

    def uneven(x):
        time.sleep(0.003 * (len(seen) % 8 == 0))
        if len(seen) >= due[0] and due[1] == "exception":
            raise ArithmeticError
        seen.append(x.tobytes())
        return bumpy(x)

    expected = essaim.minimize(unbroken, BOX, **options)
    options |= {"checkpoint": path, "verify_checkpoint": False}
    with ThreadPoolExecutor(8) as threads:
        options |= {"workers": threads, "callback": lambda _: len(seen) >= due[0]}
        for due[:] in [(5, "exception"), (40, ""), (150, "exception"), (300, ""), (np.inf, "")]:
            with suppress(ArithmeticError):
                result = essaim.minimize(uneven, BOX, **options)
    assert_same(result, expected)
    if not rule:  # Past a target, tasks that had run ahead have evaluated points that do not count.
        assert sorted(seen) == sorted(point.tobytes() for point in unbroken.points)
