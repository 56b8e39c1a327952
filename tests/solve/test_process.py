"""A run is a good guest: it leaves the process as it was, and gives way to Ctrl-C."""

import io
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import essaim
import psutil
import pytest
from essaim.solve import progress
from solve.support import BOX, assert_same, bumpy, run_script, script, sphere, wait_until_gone

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


def test_a_run_changes_nothing_prints_nothing_and_imports_nothing_heavy(tmp_path):
    source = """
        import logging, signal, sys
        import numpy as np
        def state():
            handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
            root = logging.root
            return str(np.random.get_state()), handlers, root.level, root.handlers[:], np.geterr()
        before = state()
        import essaim, essaim.solve.progress
        essaim.solve.progress.DELAY_SECONDS = 0
        for solve in (essaim.pso, essaim.abc, essaim.sa):
            solve(lambda x: x @ x, [(-5, 5)] * 2, constraints={"type": "ineq", "fun": sum})
            solve(essaim.functions.sphere, [(-5, 5)] * 2)
        heavy = {"pandas", "scipy", "matplotlib", "tqdm", "loky", "numba", "cloudpickle"}
        assert not heavy & set(sys.modules)
        essaim.pso(lambda x: x @ x, [(-5, 5)] * 2, workers=2, max_evals=50)
        assert state() == before
    """
    finished = run_script(source, cwd=tmp_path)
    assert (finished.stdout, finished.stderr, list(tmp_path.iterdir())) == ("", "", [])


def test_every_public_name_loads():
    assert all(getattr(essaim, name) is not None for name in dir(essaim))
    assert not hasattr(essaim, "missing")


@posix_only
@pytest.mark.parametrize(
    "call",
    [
        "essaim.functions.rastrigin",
        "essaim.functions.rastrigin, workers=2",
        "lambda x: x[0]",
        "lambda x: time.sleep(600 * ran_already()) or x[0], workers=2",
    ],
)
def test_ctrl_c_gives_the_best_so_far_quietly(call):
    fun, *options = call.split(", ")
    source = f"""
        import essaim, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        calls = []
        def ran_already():
            calls.append(1)
            if len(calls) == 2:
                print(flush=True)
            return len(calls) > 1
        if "ran_already" not in {fun!r}:
            threading.Timer(0.2, lambda: print(flush=True)).start()
        try:
            essaim.pso({fun}, [(-5, 5)] * 30, max_time=600, population=50, {"".join(options)})
        except KeyboardInterrupt as interrupt:
            assert interrupt.partial_result.nfev > 0
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(script(source), start_new_session=True, **pipes) as process:
        try:
            for _ in range(2 if "ran_already" in fun else 1):
                process.stdout.readline()
            time.sleep(0.1)
            os.killpg(process.pid, signal.SIGINT)
            _, errors = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, b"")


@posix_only
@pytest.mark.parametrize("killed", [False, True])
def test_no_worker_outlives_a_script(killed):
    source = """
        import essaim
        essaim.pso(lambda x: x @ x, [(-5, 5)] * 2, workers=2, max_evals=50)
        print(flush=True)
        input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(script(source), **pipes) as process:
        process.stdout.readline()
        children = psutil.Process(process.pid).children(recursive=True)
        if killed:
            process.kill()
        else:
            process.communicate(b"\n")
    assert len(children) >= 2
    wait_until_gone(children)


@posix_only
def test_a_forked_child_can_run_after_threads_and_processes():
    run_script("""
        import essaim, multiprocessing
        def solve():
            options = {"workers": 2, "seed": 1, "max_evals": 300}
            funs = essaim.functions.rastrigin, lambda x: x @ x
            return [essaim.pso(fun, [(-5, 5)] * 2, **options).fun for fun in funs]
        def check():
            assert solve() == expected
        expected = solve()
        child = multiprocessing.get_context("fork").Process(target=check)
        child.start()
        child.join()
        assert child.exitcode == 0
    """)


@pytest.mark.parametrize("fun", [bumpy, essaim.functions.rastrigin])
def test_runs_in_threads_do_not_disturb_each_other(fun):
    def solve(seed):
        return essaim.abc(fun, BOX, seed=seed, max_evals=3000)

    with ThreadPoolExecutor(4) as threads:
        for seed, result in enumerate(threads.map(solve, range(4))):
            assert_same(result, solve(seed))


def test_a_compiled_run_releases_the_gil():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now a thread runs only when this one lets go of its own accord.
    try:
        essaim.pso(essaim.functions.rastrigin, BOX, max_evals=1, seed=1)
        go, ran = threading.Event(), []
        thread = threading.Thread(target=lambda: go.wait() and ran.append(True))
        thread.start()
        go.set()
        essaim.pso(essaim.functions.rastrigin, BOX, max_time=0.3, seed=1, progress=False)
        assert ran
    finally:
        sys.setswitchinterval(interval)
    thread.join()


def test_a_run_inside_an_objective():
    def inner_least(x):
        return essaim.sa(lambda y: sphere(y - x) + sphere(x - 1), BOX[:1], max_evals=60, seed=1).fun

    assert essaim.pso(inner_least, BOX[:1], max_evals=100, seed=1).x == pytest.approx(1, abs=0.1)


def test_the_bar_shows_the_best_value_and_the_time_left(capsys):
    result = essaim.pso(lambda x: 5 - sphere(x), BOX, maximize=True, progress=True, max_evals=500)
    last = capsys.readouterr().err.split("\r")[-1]
    assert last.startswith("100%")
    assert f"best {result.fun:.6g}, 500 evaluations, 00:00 left" in last


@pytest.mark.parametrize(
    ("place", "delay", "wanted", "shown"),
    [
        ("terminal", 0, None, True),
        ("notebook", 0, None, True),
        ("pipe", 0, None, False),
        ("terminal", 600, None, False),
        ("terminal", 0, False, False),
    ],
)
def test_when_the_bar_appears(place, delay, wanted, shown, monkeypatch):
    class Stream(io.StringIO):
        def isatty(self):
            return place == "terminal"

    shell = SimpleNamespace(kernel=None) if place == "notebook" else None
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setattr(sys, "stderr", Stream())
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    essaim.pso(sphere, BOX, max_evals=10, progress=wanted)
    assert ("evaluations" in sys.stderr.getvalue()) == shown


def test_stderr_may_be_any_writer(monkeypatch):
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=len, flush=int))
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    for wanted in (None, True):
        assert essaim.pso(sphere, BOX, max_evals=10, progress=wanted).nfev == 10


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_a_want_of_memory_is_an_error_and_a_small_budget_needs_little():
    run_script("""
        import essaim, numpy as np, psutil, pytest, resource
        limit = psutil.Process().memory_info().vms + 400_000_000
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        def solve(dim, **options):
            return essaim.minimize(essaim.functions.sphere, [(0, 1)] * dim, **options)
        ordered = {"type": "ineq", "fun": np.diff}
        for method in ("pso", "cmaes"):
            assert solve(200, method=method, population=10**6, max_evals=10).nfev == 10
        assert solve(4000, constraints=ordered, max_evals=40).nfev == 40
        for dim, options in [
            (200, {"population": 10**6}),
            (10_000, {"batch_size": 10_000}),
            (4000, {"constraints": ordered}),
        ]:
            with pytest.raises(ValueError, match="not enough memory"):
                solve(dim, **options)
    """)
