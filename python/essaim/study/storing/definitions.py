"""What the names in a study stand for.

Definitions are stored beside the runs, so that runs are never passed off as those of other
settings, and shown in the report, so that the study can be repeated.
"""

import platform
import sys
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from essaim._core import __version__
from essaim.study.storing.fingerprint import OPTION

VARIES = "#varies"
"""In a fingerprint, stands for what changed during a run: a tally or a cache, not a setting."""


@dataclass(frozen=True)
class SolverDefinition:
    """`call` is for readers, `options` its place in a sweep, `fingerprint` tells it from others."""

    call: str
    options: dict[str, Any]
    fingerprint: dict[str, str]

    @cached_property
    def swept(self) -> dict[str, object]:
        """`options` with tuples where JSON has lists, so that runs can be grouped by them."""
        return {name: _hashable(value) for name, value in self.options.items()}

    def check_same(self, name: str, stored: "SolverDefinition", verify: bool = True) -> None:
        """Refuse to stand for the runs of `stored`; without `verify`, only if an option differs."""
        for part in stored.fingerprint | self.fingerprint:
            then, now = (it.fingerprint.get(part, "not set") for it in (stored, self))
            is_option = part.startswith(OPTION)
            if then == now or VARIES in (then, now) or not (is_option or verify):
                continue
            change = "has changed" if "#" in (then[:1], now[:1]) else f"was {then}, and is {now}"
            raise ValueError(
                f"the stored runs of the solver {name!r} have other settings: {part} {change}. "
                "Give it another name or another path"
                + ("" if is_option else ", or pass verify=False if its runs would be the same")
            )


@dataclass(frozen=True)
class ProblemDefinition:
    """A problem's box and optimum, and the budget of each run on it."""

    bounds: list[list[float]]
    optimum: float | None
    max_evals: int | None
    max_iter: int | None

    def check_same(self, name: str, stored: "ProblemDefinition") -> None:
        """Refuse to stand for the runs of `stored` if anything differs."""
        for part, now in vars(self).items():
            then = getattr(stored, part)
            if then != now:
                change = "have changed" if part == "bounds" else f"was {then}, and is {now}"
                raise ValueError(
                    f"the stored runs on the problem {name!r} have other settings: "
                    f"{part} {change}. Use another path"
                )

    def __str__(self) -> str:
        sides = [f"[{low:.15g}, {high:.15g}]" for low, high in self.bounds]
        box = f"{sides[0]}^{len(sides)}" if len(set(sides)) == 1 else " x ".join(sides)
        parts = [f"{part}={value}" for part, value in vars(self).items() if value is not None]
        return ", ".join([box, *parts[1:]])


@dataclass
class Definitions:
    """The solvers and problems by name, and each version of the software that made runs."""

    solvers: dict[str, SolverDefinition] = field(default_factory=dict)
    problems: dict[str, ProblemDefinition] = field(default_factory=dict)
    versions: dict[str, list[str]] = field(default_factory=dict)

    def add_versions(self, versions: dict[str, str]) -> None:
        for name, version in versions.items():
            if version not in self.versions.setdefault(name, []):
                self.versions[name].append(version)

    def settings(self, earlier: dict[str, list[str]]) -> dict[str, str]:
        """All of it in words, with any `earlier` versions that stored runs were made by."""
        versions = {
            name: ", then ".join(dict.fromkeys(earlier.get(name, []) + versions))
            for name, versions in self.versions.items()
        }
        by_iterations = any(problem.max_iter for problem in self.problems.values())
        budgets = "Equal iterations" if by_iterations else "Equal evaluations"
        return {
            "Protocol": f"{budgets} for all solvers; one start point for each problem "
            "and seed, which depends only on the problem's name, its box and the seed",
            **versions,
            **{f"Solver {name}": solver.call for name, solver in self.solvers.items()},
            **{f"Problem {name}": str(problem) for name, problem in self.problems.items()},
        }


def present_versions(packages: set[str]) -> dict[str, str]:
    """The versions of what runs the study, and of those `packages` that are loaded and have one."""
    others = {
        name: getattr(sys.modules.get(name), "__version__", None) for name in sorted(packages)
    }
    return {
        "essaim": __version__,
        "Python": platform.python_version(),
        "numpy": np.__version__,
        **{name: str(version) for name, version in others.items() if version is not None},
        "Platform": f"{platform.system()} {platform.machine()}",
    }


def _hashable(value: object) -> object:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
