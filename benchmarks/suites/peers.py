"""Other libraries' solvers, each restarted until its referee ends the run, and a cache of runs.

Peers are helped as a careful user would help them: they see a large number in place of NaN,
integers are rounded for them, and those that depend on scale work in the unit cube.
"""

import contextlib
import hashlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from scipy import optimize

from suites.task import Floats, Referee, RunOver, Task, Trace, box, stream

CACHE = Path(__file__).parents[1] / ".cache"
PENALTY = 1e100


class Attempt:
    """The task as a peer sees it: real variables, finite values."""

    def __init__(self, referee: Referee, seed: int) -> None:
        self.referee, self.task = referee, referee.task
        self.rng = np.random.default_rng(seed)
        self.bounds = self.task.bounds.copy()
        if self.task.integers is not None:
            self.bounds[self.task.integers] += [-0.499, 0.499]
        self.low, self.high = self.bounds.T.copy()
        self.width = self.high - self.low

    @property
    def left(self) -> int:
        return self.referee.budget - self.referee.nfev

    def seed(self) -> int:
        return int(self.rng.integers(2**31))

    def _rounded(self, points: Floats) -> Floats:
        integers = self.task.integers
        return points if integers is None else np.where(integers, points.round(), points)

    def batch(self, points: Floats) -> Floats:
        return np.fmin(self.referee(self._rounded(points)), PENALTY)

    def point(self, x: Floats) -> float:
        value = self.referee(self._rounded(x)[None]).item()
        return value if value < PENALTY else PENALTY

    def from_cube(self, u: Floats) -> Floats:
        return np.minimum(self.low + self.width * u, self.high)


def _ipop_cma(attempt: Attempt, **settings: Any) -> None:
    from modcma import c_maes

    d = attempt.task.dim
    c_maes.utils.set_seed(attempt.seed())
    c_maes.fmin(
        lambda u: attempt.point(attempt.from_cube(u)),
        attempt.rng.uniform(0.1, 0.9, d),
        budget=attempt.left,
        lb=np.zeros(d),
        ub=np.ones(d),
        **settings,
    )


def _dual_annealing(attempt: Attempt) -> None:
    optimize.dual_annealing(attempt.point, attempt.bounds, maxfun=attempt.left, rng=attempt.rng)


def _differential_evolution(attempt: Attempt) -> None:
    if not attempt.task.constrained:
        optimize.differential_evolution(attempt.point, attempt.bounds, rng=attempt.rng)
        return
    row = _once_per_point(lambda x: attempt.batch(x[None])[0])
    split = 1 + attempt.task.equalities
    constraints = [optimize.NonlinearConstraint(lambda x: row(x)[split:], -np.inf, 0)]
    if attempt.task.equalities:
        constraints.append(optimize.NonlinearConstraint(lambda x: row(x)[1:split], -1e-4, 1e-4))
    optimize.differential_evolution(
        lambda x: row(x)[0],
        attempt.bounds,
        constraints=constraints,
        rng=attempt.rng,
        tol=1e-8,
        polish=False,
    )


def _biteopt(attempt: Attempt) -> None:
    from fcmaes import bitecpp

    bitecpp.minimize(
        # fcmaes would swallow `RunOver`.
        lambda x: PENALTY if attempt.referee.over else attempt.point(x),
        optimize.Bounds(attempt.low, attempt.high),
        max_evaluations=attempt.left,
        stop_fitness=attempt.referee.goal,
        rg=attempt.rng,
    )


def _minion(attempt: Attempt, algorithm: str) -> None:
    import minionpy

    def fun(points: list[list[float]]) -> list[float]:
        if attempt.referee.over:  # minionpy would turn `RunOver` into a RuntimeError
            return [PENALTY] * len(points)
        return attempt.batch(np.array(points)).tolist()

    getattr(minionpy, algorithm)(
        fun,
        [tuple(pair) for pair in attempt.bounds.tolist()],
        maxevals=attempt.left,
        callback=lambda _: attempt.referee.over,
        seed=attempt.seed(),
    ).optimize()


def _bee_colony(attempt: Attempt, sources: int, limit_per_variable: int) -> None:
    import pygmo

    class Problem:
        def fitness(self, x: Floats) -> list[float]:
            return [attempt.point(x)]

        def get_bounds(self) -> tuple[Floats, Floats]:
            return attempt.low, attempt.high

    limit = limit_per_variable * attempt.task.dim
    colony = pygmo.bee_colony(attempt.left, limit, attempt.seed())
    pygmo.algorithm(colony).evolve(pygmo.population(Problem(), sources, seed=attempt.seed()))


def _once_per_point(fun: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """SciPy asks for the objective and the constraints apart, and that is one evaluation."""
    remembered = lru_cache(maxsize=1024)(lambda key: fun(np.frombuffer(key)))
    return lambda x: remembered(x.tobytes()).copy()


def _slsqp(attempt: Attempt, **options: Any) -> None:
    """From a random point, on forward differences shared by the objective and the constraints."""
    if not attempt.task.constrained:
        start = attempt.rng.uniform(attempt.low, attempt.high)
        optimize.minimize(
            attempt.point, start, method="SLSQP", bounds=attempt.bounds, options=options
        )
        return
    row = _once_per_point(lambda x: attempt.batch(np.clip(x, attempt.low, attempt.high)[None])[0])

    @_once_per_point
    def jacobian(x: Floats) -> Floats:
        steps = 1.5e-8 * np.maximum(1, abs(x))
        steps[x + steps > attempt.high] *= -1
        return (attempt.batch(x + np.diag(steps)) - row(x)).T / steps

    def constraint(kind: str, rows: slice) -> dict[str, Any]:
        return {"type": kind, "fun": lambda x: -row(x)[rows], "jac": lambda x: -jacobian(x)[rows]}

    split = 1 + attempt.task.equalities
    optimize.minimize(
        lambda x: row(x)[0],
        attempt.rng.uniform(attempt.low, attempt.high),
        method="SLSQP",
        jac=lambda x: jacobian(x)[0],
        bounds=attempt.bounds,
        constraints=[constraint("eq", slice(1, split)), constraint("ineq", slice(split, None))],
        options=options,
    )


def _cobyqa(attempt: Attempt, **options: Any) -> None:
    optimize.minimize(
        lambda u: attempt.point(attempt.from_cube(u)),
        attempt.rng.uniform(0.1, 0.9, attempt.task.dim),
        method="COBYQA",
        bounds=box(0, 1, attempt.task.dim),
        options={"maxfev": attempt.left + 1, **options},
    )


def _pycma_start(rng: np.random.Generator, dim: int) -> tuple[Floats, float, dict[str, Any]]:
    """A start, a step size and options, for the unit cube."""
    options = {"bounds": [0, 1], "seed": int(rng.integers(1, 2**31)), "verbose": -9}
    return rng.uniform(0.1, 0.9, dim), 0.2, options


def _pycma(attempt: Attempt) -> None:
    """On several workers, with a population of one point for each."""
    import cma

    start, sigma, options = _pycma_start(attempt.rng, attempt.task.dim)
    if attempt.referee.width > 1:
        options["popsize"] = attempt.referee.width
    strategy = cma.CMAEvolutionStrategy(start, sigma, options)
    while not strategy.stop():
        points = strategy.ask()
        strategy.tell(points, attempt.batch(attempt.from_cube(np.array(points))).tolist())


def _lq_cma(attempt: Attempt) -> None:
    import cma

    start = _pycma_start(attempt.rng, attempt.task.dim)
    cma.fmin_lq_surr2(lambda u: attempt.point(attempt.from_cube(u)), *start)


def _pycma_noise_handler(fun: Callable, bounds: Floats, budget: int, seed: int) -> Floats:
    import cma

    low, width = bounds[:, 0], np.ptp(bounds, axis=1)
    start, sigma, options = _pycma_start(np.random.default_rng(seed), len(low))
    _, strategy = cma.fmin2(
        lambda u: fun(low + width * u[None]).item(),
        start,
        sigma,
        {**options, "maxfevals": budget, "eval_final_mean": False},
        noise_handler=True,
    )
    return low + width * strategy.result.xfavorite


def _cmaes(
    fun: Callable, bounds: Floats, budget: int, seed: int, times: int, **more: Any
) -> Floats:
    """The `cmaes` package, with `times` its usual population."""
    from cmaes import CMA

    low, width = bounds[:, 0], np.ptp(bounds, axis=1)
    start, sigma, _ = _pycma_start(np.random.default_rng(seed), len(low))
    size = times * (4 + int(3 * np.log(len(low))))
    strategy = CMA(start, sigma, box(0, 1, len(low)), seed=seed, population_size=size, **more)
    for _ in range(budget // size):
        points = np.array([strategy.ask() for _ in range(size)])
        strategy.tell(list(zip(points, fun(low + width * points), strict=True)))
    return low + width * strategy.mean


NOISY_PEERS = {
    "pycma-noise": _pycma_noise_handler,
    "cmaes-lr": partial(_cmaes, times=1, lr_adapt=True),
    "cmaes-4x": partial(_cmaes, times=4),
}
"""Each returns the centre of its distribution, where the others are scored on their best draw."""

_version = cache(version)


@dataclass(frozen=True)
class Peer:
    package: str
    start: Callable[..., None]
    settings: dict[str, Any] = field(default_factory=dict)

    def run(self, task: Task, budget: int, goal: float, seed: int, width: int = 1) -> Trace:
        """The trace of one run, from the cache if it is there."""
        path = self.cache_path(task, budget, goal, seed, width)
        if not path.exists():
            trace = self._restart_until_over(Referee(task, budget, goal, seed, width), seed)
            CACHE.mkdir(exist_ok=True)
            unfinished = path.with_suffix(".part.npy")
            np.save(unfinished, trace)
            unfinished.replace(path)
        return np.load(path)

    def cache_path(self, task: Task, budget: int, goal: float, seed: int, width: int = 1) -> Path:
        # A task is known by its values at a few points, so editing it makes its peers run again.
        probes = stream("probes").uniform(*task.bounds.T, (8, task.dim))
        numbers = [goal, task.noise, *task.bounds.flat, *task.fun(probes).flat]
        solver = (self.package, _version(self.package), self.start.__name__, self.settings)
        key = (solver, task.name, budget, seed, width, [f"{number:.6e}" for number in numbers])
        return CACHE / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.npy"

    def _restart_until_over(self, referee: Referee, seed: int) -> Trace:
        attempt = Attempt(referee, seed)
        with contextlib.suppress(RunOver), warnings.catch_warnings(action="ignore"):
            while not referee.over:
                before = referee.nfev
                self.start(attempt, **self.settings)
                if referee.nfev == before:
                    raise RuntimeError(f"{self.package} evaluated nothing on {referee.task.name}")
        return referee.trace


PEERS = {
    "ipop-cma": Peer(
        "modcma",
        _ipop_cma,
        {"sigma0": 0.2, "active": True, "restart_strategy": "IPOP", "bound_correction": "SATURATE"},
    ),
    "dual-annealing": Peer("scipy", _dual_annealing),
    "scipy-de": Peer("scipy", _differential_evolution),
    "biteopt": Peer("fcmaes", _biteopt),
    "arrde": Peer("minionpy", _minion, {"algorithm": "ARRDE"}),
    "dmspso": Peer("minionpy", _minion, {"algorithm": "DMSPSO"}),
    "pygmo-abc": Peer("pygmo", _bee_colony, {"sources": 20, "limit_per_variable": 20}),
    "slsqp": Peer("scipy", _slsqp, {"maxiter": 200, "ftol": 1e-12}),
    "cobyqa": Peer("scipy", _cobyqa, {"initial_tr_radius": 0.2, "final_tr_radius": 1e-10}),
    "pycma": Peer("cma", _pycma),
    "lq-cma": Peer("cma", _lq_cma),
}
