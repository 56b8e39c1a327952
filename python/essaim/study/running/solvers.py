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

from essaim._core import Function
from essaim.solve.solvers import abc, minimize, pso, sa
from essaim.study.run import Run
from essaim.study.running.cases import Case, named_items
from essaim.study.running.recorder import Recorder
from essaim.study.storing.fingerprint import unwrapped

Solver = Callable[..., object]

_OURS = (pso, abc, sa, minimize)
_SET_BY_STUDY = ("x0", "max_evals", "seed")
_UNFIT_OPTIONS = {
    "maximize": "a study minimises, so negate the objective",
    "constraints": "a study would credit the points that break them",
    "integrality": "a study's start points are not whole, so round in the problem's function",
    "args": "bind them to the problem's function with functools.partial",
    "checkpoint": "every run would share the file; give path= to the study",
}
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
        for option, value in unwrapped(self.solver)[2].items():
            if option in _SET_BY_STUDY or (option == "max_iter" and case.max_iter is not None):
                raise ValueError(f"the solver {self.name!r} fixes {option}, which the study sets")
            if self._is_ours and option in _UNFIT_OPTIONS and _is_set(value):
                reason = _UNFIT_OPTIONS[option]
                raise ValueError(f"the solver {self.name!r} cannot have {option}: {reason}")
        try:
            function, arguments, options = unwrapped(self.solver)
            signature = inspect.signature(function, follow_wrapped=False)
            signature.bind(*arguments, None, None, **options | keywords)
        except ValueError:  # a compiled function may have no signature
            pass
        except TypeError as error:
            raise TypeError(
                f"the solver {self.name!r} cannot be called as solver(fun, bounds, *, "
                f"{', '.join(keywords)}): {error}"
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

    def is_native(self, case: Case) -> bool:
        """Whether the run stays in Rust."""
        return self._is_ours and isinstance(case.fun, Function)

    def run(self, case: Case, seed: int) -> Run:
        """Solve `case` once. A crash is part of the result."""
        x0 = case.start(seed)
        f0 = case.value_at(x0)
        solve = self._solve_natively if self.is_native(case) else self._solve_recorded
        keywords, started = self._keywords(case, seed, x0), perf_counter()
        outcome = solve(case, keywords)
        return self._record(case, seed, f0=f0, seconds=perf_counter() - started, **outcome)

    def fatal_run(self, case: Case, seed: int) -> Run:
        """The record of a run that killed its process, and with it all that it had found."""
        nothing = {"nfev": 0, "history_nfev": np.empty(0, np.int64), "history_fun": np.empty(0)}
        return self._record(case, seed, f0=np.nan, error="its process died, twice", **nothing)

    def _record(self, case: Case, seed: int, **outcome: Any) -> Run:
        return Run(
            solver=self.name,
            problem=case.name,
            dim=len(case.lower),
            seed=seed,
            optimum=case.optimum,
            options=self.options,
            **outcome,
        )

    def _keywords(self, case: Case, seed: int, x0: object) -> dict[str, object]:
        keywords = {"x0": x0, "max_evals": case.max_evals, "seed": seed}
        if case.max_iter is not None:
            keywords["max_iter"] = case.max_iter
        if self._is_ours:
            keywords["progress"] = False
        return keywords

    def _solve_natively(self, case: Case, keywords: dict[str, object]) -> dict[str, Any]:
        result: Any = self.solver(case.fun, case.bounds(), **keywords)
        nfev, fun = result.history.nfev, result.history.fun
        if len(fun) and not fun[0] < np.inf:
            nfev, fun = nfev[fun < np.inf], fun[fun < np.inf]
        x = result.x if len(fun) else None
        return {"nfev": result.nfev, "history_nfev": nfev, "history_fun": fun, "x": x}

    def _solve_recorded(self, case: Case, keywords: dict[str, object]) -> dict[str, Any]:
        recorder = Recorder(case.begin_run(), case.lower, case.upper, case.max_evals)
        error = None
        try:
            recorder.run(lambda fun: self.solver(fun, case.bounds(), **keywords))
        except (Exception, SystemExit) as crash:
            if self._is_ours and not recorder.nfev:
                raise  # an option was refused, and would be in every run
            error = f"{type(crash).__name__}: {crash}".removesuffix(": ")
        nfev, fun = recorder.history()
        found = {"nfev": recorder.nfev, "history_nfev": nfev, "history_fun": fun, "x": recorder.x}
        return found | {"outside": recorder.outside, "error": error}


def _is_set(value: object) -> bool:
    return isinstance(value, np.ndarray) or bool(value)


def read_solvers(solvers: Any) -> list[NamedSolver]:
    """A mapping from names to solvers, or one or several that go by their own names."""
    return [
        NamedSolver(name_of(solver) if name is None else str(name), solver)
        for name, solver in named_items(solvers)
    ]


def name_of(solver: object) -> str:
    function = unwrapped(solver)[0]
    return str(getattr(function, "__name__", type(function).__name__))
