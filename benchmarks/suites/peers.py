"""Other libraries' solvers, each restarted until the study ends the run.

Peers are helped as a careful user would help them: they see a large number in place of NaN,
integers are rounded for them, and those that depend on scale work in the unit cube.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from suites.task import Floats, box, in_rounds

PENALTY = 1e100


class Attempt:
    """A study's problem as a peer sees it: real variables, finite values, rows `[f, c...]`."""

    def __init__(
        self,
        fun: Callable[[Floats], Any],
        bounds: Floats,
        goal: float,
        workers: int,
        *,
        max_evals: int,
        seed: int,
        constraints: Sequence[optimize.NonlinearConstraint] = (),
        integrality: NDArray[np.bool_] | None = None,
    ) -> None:
        self._fun, self._integers = fun, integrality
        self._constraint = constraints[0].fun if constraints else None
        self.constrained = bool(constraints)
        self.equalities = sum(int((stated.lb == stated.ub).sum()) for stated in constraints)
        self.goal, self.workers, self.left, self.dim = goal, workers, max_evals, len(bounds)
        self.ending: BaseException | None = None
        self.rng = np.random.default_rng(seed)
        self.bounds = bounds
        if integrality is not None:
            self.bounds[integrality] += [-0.499, 0.499]
        self.low, self.high = self.bounds.T.copy()
        self.width = self.high - self.low

    def seed(self) -> int:
        return int(self.rng.integers(2**31))

    def _rounded(self, points: Floats) -> Floats:
        integers = self._integers
        return points if integers is None else np.where(integers, points.round(), points)

    def batch(self, points: Floats) -> Floats:
        points = self._rounded(points)
        self.left -= len(points) + -len(points) % self.workers
        rows = in_rounds(self._fun, self.workers, points)
        if self._constraint is not None:
            rows = np.column_stack([rows, self._constraint(points)])
        return np.fmin(rows, PENALTY)

    def point(self, x: Floats) -> float:
        if self.workers > 1:
            return self.batch(x[None]).item()
        self.left -= 1
        value = self._fun(self._rounded(x))
        return value if value < PENALTY else PENALTY

    def deferring(self, evaluate: Callable[[Any], Any], points: Any, otherwise: Any) -> Any:
        """For a library that would swallow the exception that ends a run: keep it for later."""
        if self.ending is None:
            try:
                return evaluate(points)
            except BaseException as ending:
                self.ending = ending
        return otherwise

    def from_cube(self, u: Floats) -> Floats:
        return np.minimum(self.low + self.width * u, self.high)


def _ipop_cma(attempt: Attempt, **settings: Any) -> None:
    from modcma import c_maes

    d = attempt.dim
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
    if not attempt.constrained:
        optimize.differential_evolution(attempt.point, attempt.bounds, rng=attempt.rng)
        return
    row = _once_per_point(lambda x: attempt.batch(x[None])[0])
    split = 1 + attempt.equalities
    constraints = [optimize.NonlinearConstraint(lambda x: row(x)[split:], -np.inf, 0)]
    if attempt.equalities:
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
        lambda x: attempt.deferring(attempt.point, x, PENALTY),
        optimize.Bounds(attempt.low, attempt.high),
        max_evaluations=attempt.left,
        stop_fitness=attempt.goal,
        rg=attempt.rng,
    )


def _minion(attempt: Attempt, algorithm: str) -> None:
    import minionpy

    def fun(points: list[list[float]]) -> list[float]:
        failed = np.full(len(points), PENALTY)
        return attempt.deferring(attempt.batch, np.array(points), failed).tolist()

    getattr(minionpy, algorithm)(
        fun,
        [tuple(pair) for pair in attempt.bounds.tolist()],
        maxevals=attempt.left,
        callback=lambda _: attempt.ending is not None,
        seed=attempt.seed(),
    ).optimize()


def _bee_colony(attempt: Attempt, sources: int, limit_per_variable: int) -> None:
    import pygmo

    class Problem:
        def fitness(self, x: Floats) -> list[float]:
            return [attempt.point(x)]

        def get_bounds(self) -> tuple[Floats, Floats]:
            return attempt.low, attempt.high

    limit = limit_per_variable * attempt.dim
    colony = pygmo.bee_colony(attempt.left, limit, attempt.seed())
    pygmo.algorithm(colony).evolve(pygmo.population(Problem(), sources, seed=attempt.seed()))


def _once_per_point(fun: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """SciPy asks for the objective and the constraints apart, and that is one evaluation."""
    remembered = lru_cache(maxsize=1024)(lambda key: fun(np.frombuffer(key)))
    return lambda x: remembered(x.tobytes()).copy()


def _slsqp(attempt: Attempt, **options: Any) -> None:
    """From a random point, on forward differences shared by the objective and the constraints."""
    if not attempt.constrained:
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

    split = 1 + attempt.equalities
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
        attempt.rng.uniform(0.1, 0.9, attempt.dim),
        method="COBYQA",
        bounds=box(0, 1, attempt.dim),
        options={"maxfev": attempt.left + 1, **options},
    )


def _pycma_start(rng: np.random.Generator, dim: int) -> tuple[Floats, float, dict[str, Any]]:
    """A start, a step size and options, for the unit cube."""
    options = {"bounds": [0, 1], "seed": int(rng.integers(1, 2**31)), "verbose": -9}
    return rng.uniform(0.1, 0.9, dim), 0.2, options


def _pycma(attempt: Attempt) -> None:
    """On several workers, with a population of one point for each."""
    import cma

    start, sigma, options = _pycma_start(attempt.rng, attempt.dim)
    if attempt.workers > 1:
        options["popsize"] = attempt.workers
    strategy = cma.CMAEvolutionStrategy(start, sigma, options)
    while not strategy.stop():
        points = strategy.ask()
        strategy.tell(points, attempt.batch(attempt.from_cube(np.array(points))).tolist())


def _lq_cma(attempt: Attempt) -> None:
    import cma

    start = _pycma_start(attempt.rng, attempt.dim)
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


@dataclass(frozen=True)
class Peer:
    package: str
    start: Callable[..., None]
    settings: dict[str, Any] = field(default_factory=dict)

    def __call__(
        self, goal: float, workers: int, fun: Callable, bounds: Floats, *, x0: Floats, **given: Any
    ) -> None:
        """A solver for a study, once `goal` and `workers` are bound. It picks its own starts."""
        attempt = Attempt(fun, bounds, goal, workers, **given)
        with warnings.catch_warnings(action="ignore"):
            while attempt.left > 0:
                before = attempt.left
                self.start(attempt, **self.settings)
                if attempt.ending is not None:
                    raise attempt.ending
                if attempt.left == before:
                    raise RuntimeError(f"{self.package} evaluated nothing")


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
