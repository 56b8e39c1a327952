"""A solver as a study uses it, and the making of one run.

Every solver is scored by a `Recorder`, with one exception. On a built-in function, essaim's own
solvers never leave Rust, and keep the very history that a recorder would.
"""

import inspect
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np

from essaim._core import Function, __version__
from essaim.arrays import Floats
from essaim.solve.solvers import abc, minimize, pso, sa
from essaim.study.run import Run
from essaim.study.running.cases import Case, named_items
from essaim.study.running.recorder import Recorder
from essaim.study.storing.fingerprint import packages, unwrapped

Solver = Callable[..., object]

_OURS = (pso, abc, sa, minimize)
_SET_BY_STUDY = ("x0", "max_evals", "seed")
_UNFIT_OPTIONS = {
    "maximize": "a study minimises, so negate the objective",
    "constraints": "give them to the Problem, so that every solver meets them",
    "integrality": "give it to the Problem, so that every solver meets it",
    "args": "bind them to the problem's function with functools.partial",
    "checkpoint": "every run would share the file; give path= to the study",
}
# Seed 0 reaches a solver as this, since pycma and others read 0 as "use the clock".
SEED_FOR_ZERO = 1_234_567_891
_SHOWN = reprlib.Repr()
_SHOWN.maxstring = _SHOWN.maxother = 80
_SHOWN.maxlist = _SHOWN.maxtuple = _SHOWN.maxdict = 20


@dataclass
class NamedSolver:
    """One solver of a study. `options` is its place in a sweep."""

    name: str
    solver: Solver
    options: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        function = unwrapped(self.solver)[0]
        self._is_ours = any(function is ours for ours in _OURS)

    def check(self, case: Case) -> None:
        """Refuse a solver that cannot be called as a study calls it."""
        if not callable(self.solver):
            raise TypeError(f"the solver {self.name!r} is not callable: {_SHOWN.repr(self.solver)}")
        keywords = self._keywords(case, 0, case.lower)
        function, arguments, options = unwrapped(self.solver)
        for option, value in options.items():
            if option in _SET_BY_STUDY or (option == "max_iter" and case.max_iter is not None):
                raise ValueError(f"the solver {self.name!r} fixes {option}, which the study sets")
            if self._is_ours and option in _UNFIT_OPTIONS and _is_set(value):
                reason = _UNFIT_OPTIONS[option]
                raise ValueError(f"the solver {self.name!r} cannot have {option}: {reason}")
        try:
            signature = inspect.signature(function, follow_wrapped=False)
            signature.bind(*arguments, None, None, **options | keywords)
        except ValueError:  # a compiled function may have no signature
            pass
        except TypeError as error:
            raise TypeError(
                f"the solver {self.name!r} cannot be called as solver(fun, bounds, *, "
                f"{', '.join(keywords)}), as {case.name!r} needs: {error}"
            ) from None

    def call(self) -> str:
        """The function and its options, for readers."""
        function, arguments, options = unwrapped(self.solver)
        owner = function if hasattr(function, "__qualname__") else type(function)
        module = "essaim" if self._is_ours else getattr(owner, "__module__", None)
        shown = [
            *map(_SHOWN.repr, arguments),
            *(f"{k}={_SHOWN.repr(v)}" for k, v in options.items()),
        ]
        return f"{module}.{owner.__qualname__}" + (f"({', '.join(shown)})" if shown else "")

    def changes_with_essaim(self) -> bool:
        """Whether it is or calls a solver of essaim's, other than a baseline or a plain textbook
        swarm or annealing, which stay the same from one release to the next.
        """
        function, _, options = unwrapped(self.solver)
        if getattr(function, "__module__", None) == f"{__package__}.baselines":
            return False
        if (function is pso or function is sa) and options.get("variant") == "classic":
            return bool(options.get("refine") or options.get("restarts"))
        return "essaim" in packages(self.solver)

    def is_native(self, case: Case) -> bool:
        """Whether the run stays in Rust."""
        is_plain = case.feasibility is None and case.true_fun is None
        return self._is_ours and is_plain and isinstance(case.fun, Function)

    def run(self, case: Case, seed: int, sampled: bool = False) -> Run:
        """Solve `case` once. A crash is part of the result. `sampled` is as for `Recorder`."""
        keywords = self._keywords(case, seed, case.start(seed))
        if self.is_native(case):
            outcome = self._solve_natively(case, keywords)
        else:
            outcome = self._solve_recorded(case, keywords, sampled, case.start(seed))
        if outcome["f0"] is None:
            outcome["f0"] = case.score(case.start(seed))
        return self._record(case, seed, **outcome)

    def fatal_run(self, case: Case, seed: int) -> Run:
        """The record of a run that killed its process, and with it all that it had found."""
        nothing = {"nfev": 0, "history_nfev": np.empty(0, np.int64), "history_fun": np.empty(0)}
        return self._record(case, seed, f0=np.nan, error="its process died, twice", **nothing)

    def _record(self, case: Case, seed: int, **outcome: Any) -> Run:
        return Run(
            solver=self.name,
            problem=case.name,
            dim=case.dim,
            seed=seed,
            optimum=case.optimum,
            options=self.options,
            function=case.function,
            group=case.group,
            target=case.target,
            noisy=case.true_fun is not None or bool(outcome.get("draws")),
            release=__version__,
            **outcome,
        )

    def _keywords(self, case: Case, seed: int, x0: object) -> dict[str, object]:
        keywords = {"x0": x0, "max_evals": case.max_evals, "seed": seed or SEED_FOR_ZERO}
        if case.max_iter is not None:
            keywords["max_iter"] = case.max_iter
        if case.integers is not None:
            keywords["integrality"] = case.integers.copy()
        if case.feasibility is not None:
            keywords["constraints"] = case.feasibility.for_solvers()
        if self._is_ours:
            keywords["progress"] = False
            if case.vectorized:
                keywords["vectorized"] = True
            if case.feasibility is not None and case.feasibility.has_equality:
                keywords["equality_tol"] = case.feasibility.tolerance
        return keywords

    def _solve_natively(self, case: Case, keywords: dict[str, object]) -> dict[str, Any]:
        if case.target is not None:
            keywords["target"] = case.target
        started = perf_counter()
        result: Any = self.solver(case.fun, case.bounds(), **keywords)
        seconds = perf_counter() - started
        nfev, fun = result.history.nfev, result.history.fun
        if len(fun) and not fun[0] < np.inf:
            nfev, fun = nfev[fun < np.inf], fun[fun < np.inf]
        x = result.x if len(fun) else None
        found = {"nfev": result.nfev, "history_nfev": nfev, "history_fun": fun, "x": x}
        return found | {"f0": None, "seconds": seconds}

    def _solve_recorded(
        self, case: Case, keywords: dict[str, object], sampled: bool, x0: Floats
    ) -> dict[str, Any]:
        # A sample holds the value that the solver saw, which must be the one that is scored.
        recorder = Recorder(case, sampled and case.feasibility is None and case.true_fun is None)
        error = answer = None
        started = perf_counter()
        try:
            answer = recorder.run(lambda fun: self.solver(fun, case.bounds(), **keywords))
        except (Exception, SystemExit) as crash:
            if self._is_ours and not recorder.nfev and not hasattr(crash, "partial_result"):
                raise  # an option was refused, and would be in every run
            error = f"{type(crash).__name__}: {crash}".removesuffix(": ")
        seconds, f0 = perf_counter() - started, recorder.value_if_first(x0)
        draws = recorder.discount_luck(answer)
        nfev, fun = recorder.history()
        return {
            "nfev": recorder.nfev,
            "history_nfev": nfev,
            "history_fun": fun,
            "x": recorder.x,
            "f0": f0,
            "seconds": seconds,
            "outside": recorder.outside,
            "error": error,
            "samples": recorder.samples(),
            "draws": draws,
        }


def _is_set(value: object) -> bool:
    return isinstance(value, np.ndarray) or bool(value)


def read_solvers(solvers: Any) -> list[NamedSolver]:
    """A mapping from names to solvers, or one or several that go by their own names."""
    return [
        NamedSolver(name_of(solver) if name is None else str(name), solver)
        for name, solver in named_items(solvers)
    ]


def name_of(solver: object) -> str:
    function = solver if hasattr(solver, "__name__") else unwrapped(solver)[0]
    return str(getattr(function, "__name__", type(function).__name__))
