"""Processes, executors and a Dask cluster: the same answer, and no lost or invented values."""

import importlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
import time
import uuid
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor

import essaim
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from essaim.pool import Pool, expected_size
from scipy.optimize import LinearConstraint
from solve.support import (
    BATCHED,
    BOX,
    Recorder,
    assert_same,
    bumpy,
    by_rows,
    run_script,
    sphere,
    wait_until_gone,
)

SMALL = {"seed": 1, "max_evals": 80, "batch_size": 2}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as it,
    ):
        yield it


@pytest.fixture(scope="module")
def executor():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as it:
        yield it


@pytest.fixture(params=["count", "executor", "client"])
def workers(request):
    return 2 if request.param == "count" else request.getfixturevalue(request.param)


def marking(folder):
    """A sphere that leaves a file for each call."""
    return lambda x: (folder / uuid.uuid4().hex).touch() or sphere(x)


def test_processes_change_the_answer_only_through_batch_size():
    options = {"seed": 1, "max_evals": 300, "integrality": [True, False]}
    for (solve,), *_ in BATCHED:  # In one test, so that the same processes serve them all.
        is_classic = solve.keywords["variant"] == "classic"
        expected = solve(bumpy, BOX, batch_size=None if is_classic else 2, **options)
        assert_same(solve(lambda x: bumpy(x), BOX, workers=2, **options), expected)
        assert_same(solve(by_rows(bumpy), BOX, workers=2, vectorized=True, **options), expected)


def test_constraints_run_in_the_worker_that_ran_the_objective(workers):
    last = {}

    def simulate(x):
        last["x"] = x
        return bumpy(x)

    constraints = [
        {"type": "ineq", "fun": lambda x: last.pop("x") - 1},
        LinearConstraint([0.3, 0.7], 1),
    ]
    result = essaim.abc(simulate, BOX, constraints=constraints, workers=workers, **SMALL)
    assert not last
    assert_same(result, essaim.abc(simulate, BOX, constraints=constraints, **SMALL))


def test_the_order_of_arrival_does_not_matter():
    def uneven(x):
        time.sleep(0.002 * (x[0] % 1))
        return bumpy(x)

    seen = []
    with ThreadPoolExecutor(7) as threads:
        result = essaim.pso(uneven, BOX, workers=threads, callback=seen.append, **SMALL)
        assert threads.submit(int).result() == 0
    assert_same(result, essaim.pso(bumpy, BOX, **SMALL))
    assert [partial.nit for partial in seen] == list(range(1, result.nit + 1))


def test_large_arguments_are_pickled_once_and_opened_once_a_worker(workers, tmp_path):
    class Data:
        def __getstate__(self):
            (tmp_path / f"sent-{uuid.uuid4().hex}").touch()
            return np.ones(500_000)

        def __setstate__(self, table):
            (tmp_path / f"opened-{uuid.uuid4().hex}").touch()
            self.table = table

    result = essaim.pso(
        lambda x, data: data.table[0] * sphere(x), BOX, args=(Data(),), workers=workers, **SMALL
    )
    assert_same(result, essaim.pso(sphere, BOX, **SMALL))
    assert len(list(tmp_path.glob("sent-*"))) == 1
    assert len(list(tmp_path.glob("opened-*"))) in (1, 2)


def test_a_large_task_stops_travelling_once_the_workers_have_it(executor):

    sizes = []

    class Weighing(ThreadPoolExecutor):
        def submit(self, function, *args):
            sizes.append(len(pickle.dumps(args)))
            return executor.submit(function, *args)

    table = np.ones(100_000)
    with Pool(Weighing(2), lambda i: i + table[0]) as pool:
        assert dict(pool.results((i, i) for i in range(20))) == {i: i + 1 for i in range(20)}
        for i in range(200):
            assert list(pool.results([("key", i)])) == [("key", i + 1)]
    assert sum(size > table.nbytes for size in sizes[-100:]) <= 4


def test_an_exception_in_a_worker_comes_with_its_traceback(workers):
    def simulate(x):
        if x[0] == 4:
            time.sleep(0.3)
            raise ValueError("diverged")
        return sphere(x)

    with pytest.raises(ValueError, match="diverged") as caught:
        essaim.pso(simulate, BOX, x0=[[0, 0], [4, 4]], workers=workers, seed=1)
    assert "in simulate" in str(caught.getrepr(style="native"))
    assert caught.value.partial_result.fun == 0
    assert essaim.pso(sphere, BOX, workers=workers, max_evals=5).nfev == 5


def test_an_exception_that_cannot_travel_keeps_its_message(executor):
    class Awkward(Exception):
        def __init__(self, step, reason):
            super().__init__(f"step {step}: {reason}")

    def simulate(x):
        raise Awkward(3, "diverged")

    with pytest.raises(RuntimeError, match="Awkward: step 3: diverged"):
        essaim.pso(simulate, BOX, workers=executor)


def test_an_objective_that_cannot_travel_says_so():
    lock = threading.Lock()
    with pytest.raises(TypeError, match="pickle") as caught:
        essaim.pso(lambda x: lock.locked(), BOX, workers=2)
    assert "ThreadPoolExecutor" in caught.value.__notes__[-1]


def test_a_dead_local_worker_is_an_error_with_the_best_so_far():
    def crashing(x):
        return os._exit(1) if sphere(x) < 1e-3 else sphere(x)

    with pytest.raises(BrokenExecutor) as caught:
        essaim.pso(crashing, BOX, workers=2, seed=1)
    assert 1e-3 <= caught.value.partial_result.fun < np.inf
    assert essaim.pso(sphere, BOX, workers=2, max_evals=5).nfev == 5


def test_dask_retries_the_points_of_a_dead_worker(client, tmp_path):
    token = tmp_path / "one crash"
    token.touch()

    def crashing(x):
        if sphere(x) < 1:
            try:
                token.unlink()
            except FileNotFoundError:
                return sphere(x)
            os._exit(1)
        return sphere(x)

    result = essaim.pso(crashing, BOX, workers=client, **SMALL)
    assert not token.exists()
    assert_same(result, essaim.pso(sphere, BOX, **SMALL))
    client.wait_for_workers(2)
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "essaim" not in str(plugins)


@pytest.mark.parametrize("form", [lambda client: client, Client.get_executor])
def test_dask_evaluates_equal_points_again(client, form, tmp_path):
    options = {"x0": np.ones((10, 2)), "population": 10, "max_evals": 10, "workers": form(client)}
    essaim.pso(marking(tmp_path), BOX, **options)
    assert len(list(tmp_path.iterdir())) == 10


def test_an_ended_run_takes_its_tasks_off_the_cluster(client, tmp_path):
    mark = marking(tmp_path)
    options = {"workers": client, "population": 100, "max_time": 0.1}
    essaim.pso(lambda x: time.sleep(0.05) or mark(x), BOX, **options)
    while any(client.processing().values()):
        time.sleep(0.01)
    assert len(list(tmp_path.iterdir())) < 100
    assert client.submit(int).result() == 0


def test_max_time_abandons_a_slow_batch():
    recorder = Recorder(lambda x: time.sleep(0.1) or sphere(x))
    with ThreadPoolExecutor(2) as threads:
        result = essaim.pso(recorder, BOX, workers=threads, population=100, max_time=0.25)
    assert 1 <= result.nfev <= len(recorder.values) < 20
    assert "max_time" in result.message


def test_waiting_processes_are_used_again_unless_code_was_reloaded(tmp_path, monkeypatch):
    def pids():
        with Pool(2, lambda _: time.sleep(0.01) or os.getpid()) as pool:
            found = set()
            while len(found) < 2:
                found |= {pid for _, pid in pool.results(enumerate(range(4)))}
            return found

    source = tmp_path / "reloaded_model.py"
    source.write_text("def fun(x): return 1.0")
    monkeypatch.syspath_prepend(tmp_path)
    model = importlib.import_module("reloaded_model")
    assert pids() == pids()
    assert essaim.pso(model.fun, BOX, workers=2, max_evals=20).fun == 1
    source.write_text("def fun(x): return 22.0")
    assert essaim.pso(importlib.reload(model).fun, BOX, workers=2, max_evals=20).fun == 22


MODEL = """
    import functools, os, threading
    import settings
    LOCK, CENTRE, FOLDER = threading.Lock(), 0.0, f"scratch-{os.getpid()}"

    class Model:
        offset = 0.0
        def __call__(self, x):
            import imported_late
            with LOCK:
                assert FOLDER == f"scratch-{os.getpid()}"
                return (x[0] - centre()) ** 2 + self.offset + imported_late.KERNEL(2, 5)

    @functools.lru_cache(maxsize=0)
    def centre():
        return CENTRE + settings.SHIFTS["left"]
"""


def test_workers_see_what_was_set_in_the_users_modules(tmp_path):
    (tmp_path / "model.py").write_text(textwrap.dedent(MODEL))
    (tmp_path / "settings.py").write_text("SHIFTS = {'left': 0.0}")
    (tmp_path / "imported_late.py").write_text("KERNEL = min")
    source = """
        import essaim, imported_late, model, settings
        def check():
            result = essaim.pso(model.Model(), [(-5, 5)], workers=2, max_evals=30, seed=1)
            assert result.fun == model.Model()(result.x)
        check()
        model.CENTRE, model.Model.offset, imported_late.KERNEL = 3.0, 10.0, max
        settings.SHIFTS["left"] = -1.0
        check()
        model.CENTRE = 0.0
        check()
    """
    assert run_script(source, cwd=tmp_path).stderr == ""


def test_a_spawned_pool_keeps_its_own_state_and_returns_a_scripts_exception(tmp_path):
    (tmp_path / "model.py").write_text("DATA = None\nDEVICE = 0\ndef f(x): return DATA + DEVICE")
    source = """
        import multiprocessing, essaim, model, pytest
        from concurrent.futures import ProcessPoolExecutor

        class MeshError(Exception):
            pass

        def simulate(x):
            raise MeshError("inverted")

        def load():
            model.DATA, model.DEVICE = 10, 1

        if __name__ == "__main__":
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), load) as pool:
                assert essaim.pso(model.f, [(0, 1)], workers=pool, max_evals=3).fun == 11
                with pytest.raises(MeshError, match="inverted"):
                    essaim.pso(simulate, [(0, 1)], workers=pool)
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(source))
    command = [sys.executable, "script.py"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stderr == b""


STALE_MODEL = """
    CENTRE = 0.0
    CALLS: int = 0
    WEIGHTS = [1.0] * 2
    class Limits:
        floor = 5
    def cost(x):
        global CALLS
        CALLS += 1
        return (x[0] - CENTRE) ** 2 + (Limits.floor or 0)
    def weighted(x):
        return WEIGHTS[0]
    def move(centre):
        global CENTRE
        CENTRE = centre
"""


@pytest.mark.parametrize("method", [*multiprocessing.get_all_start_methods()[:2], "dask"])
def test_a_worker_that_had_imported_the_model_solves_the_same_problem_or_refuses(method, tmp_path):
    (tmp_path / "model.py").write_text(textwrap.dedent(STALE_MODEL))
    source = """
        import multiprocessing, os, sys, time, essaim, model, pytest
        from concurrent.futures import ProcessPoolExecutor

        def start():
            if sys.argv[1] != "dask":
                return ProcessPoolExecutor(1, multiprocessing.get_context(sys.argv[1]))
            from distributed import Client
            return Client(n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0")

        def check(fun):
            result = essaim.pso(fun, [(-5, 5)], workers=pool, max_evals=5)
            assert result.fun == fun(result.x)

        if __name__ == "__main__":
            with start() as pool:
                pool.submit(model.move, 1.0).result()
                at_zero = lambda: essaim.pso(model.cost, [(0, 0)], workers=pool, max_evals=1).fun
                assert at_zero() == 6  # The worker's value was meant.
                os.utime("model.py", (0, time.time() + 60))
                with pytest.raises(RuntimeError, match="model.CENTRE"):  # Or it is an old edit's.
                    at_zero()
                os.utime("model.py", (0, 0))
                model.CENTRE = 2.0
                with pytest.raises(RuntimeError, match="model.CENTRE is 2.0 .* and 1.0 on a w"):
                    at_zero()
                pool.submit(model.move, 0.0).result()
                for model.CENTRE, model.Limits.floor in [(3.0, None), (3.0, 2), (0.0, 5)]:
                    check(model.cost)
                model.WEIGHTS[0] = 2.0
                with pytest.raises(RuntimeError, match="model.WEIGHTS"):
                    check(model.weighted)
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(source))
    subprocess.run([sys.executable, "script.py", method], cwd=tmp_path, check=True)


def test_the_death_of_a_local_worker_fails_its_own_task_alone():
    def task(seconds):
        return time.sleep(seconds) if seconds else os._exit(7)

    with Pool(2, task) as pool:
        for key, seconds in enumerate([0.3, 0, 0.01]):
            pool.submit(key, seconds)
        errors = {it.key: it.error for it in (pool.arrival(60) for _ in range(3))}
    assert (errors[0], errors[2]) == (None, None)
    assert "code 7" in str(errors[1])


def test_closing_a_pool_ends_the_programs_that_its_workers_started(tmp_path):
    def simulate(_):
        program = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
        (tmp_path / str(program.pid)).touch()
        program.wait()

    with Pool(2, simulate) as pool:
        pool.submit(None, None)
        while not (started := list(tmp_path.iterdir())):
            assert pool.take() is None
        program = psutil.Process(int(started[0].name))
    wait_until_gone([program])


@pytest.mark.parametrize(("setting", "limit"), [("7,2", "7"), ("", "1")])
def test_workers_share_the_cores_unless_told_otherwise(setting, limit, monkeypatch):
    names = "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
    for name in names:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    with Pool(2, lambda name: os.environ[name]) as pool:
        assert dict(pool.results(enumerate(names))) == {0: limit, 1: limit}


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_silent_dask_worker_neither_holds_up_the_result_nor_loses_it(client):
    victim = next(iter(client.run(os.getpid).values()))

    def lose_a_node(result):
        os.kill(victim, signal.SIGSTOP)
        return True

    try:
        assert essaim.pso(sphere, BOX, workers=client, callback=lose_a_node, seed=1).nit == 1
    finally:
        os.kill(victim, signal.SIGCONT)


@pytest.mark.parametrize(
    ("start", "by_address", "size"),
    [
        (lambda cluster: cluster.scale(5), False, 10),
        (lambda cluster: threading.Timer(0.2, cluster.scale, [3]).start(), True, 6),
        (lambda cluster: cluster.adapt(maximum=1, interval="50ms"), False, 2),
    ],
    ids=["planned", "late", "adaptive"],
)
def test_a_cluster_that_is_still_starting_is_waited_for(start, by_address, size):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(
            n_workers=0, threads_per_worker=2, processes=False, protocol="tcp", **options
        ) as cluster,
        Client(cluster.scheduler_address if by_address else cluster) as client,
    ):
        assert expected_size(client, 0) > 1
        start(cluster)
        assert expected_size(client) == size


def test_batch_size_follows_the_workers(workers):
    assert essaim.minimize(sphere, BOX, workers=workers, max_evals=9).batch_size == 2


def test_batch_size_is_left_alone_where_workers_would_not_use_it():
    def size(fun=sphere, **options):
        return essaim.minimize(fun, BOX, max_evals=9, **options).batch_size

    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(5) as five:
        assert (size(workers=five), size(workers=five, batch_size=3)) == (5, 3)
        assert size() is size(workers=one) is size(workers=five, variant="classic") is None
    assert size(essaim.functions.sphere, workers=2) is None


@pytest.mark.parametrize("count", [1, 6])
def test_a_resumed_run_keeps_its_batch_size(count, tmp_path):
    options = {"seed": 1, "max_evals": 150, "checkpoint": tmp_path / "run"}
    with ThreadPoolExecutor(count) as before, ThreadPoolExecutor(3) as after:
        first = essaim.minimize(bumpy, BOX, workers=before, callback=lambda _: True, **options)
        with pytest.raises(ValueError, match=r"for batch_size \(this call has 3\)"):
            essaim.minimize(bumpy, BOX, batch_size=3, **options)
        result = essaim.minimize(bumpy, BOX, workers=after, **options)
    assert result.batch_size == first.batch_size == (6 if count == 6 else None)
    assert_same(essaim.minimize(bumpy, BOX, batch_size=first.batch_size, **options), result)
    assert_same(
        essaim.minimize(bumpy, BOX, batch_size=first.batch_size, seed=1, max_evals=150), result
    )
