"""What the names in a study stand for.

Definitions are stored beside the runs, so that runs are never passed off as those of other
settings, and shown in the report, so that the study can be repeated.
"""

import platform
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib import metadata
from typing import Any

import numpy as np

from essaim._core import __version__
from essaim.study.storing.fingerprint import OPTION, SCHEME

VARIES = "#varies"
"""In a fingerprint, stands for what changed during a run: a tally or a cache, not a setting."""
# Another machine's mathematical library may round differently.
_SAME = 1e-9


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
        one_scheme = stored.fingerprint.get(SCHEME) == self.fingerprint.get(SCHEME)
        for part in stored.fingerprint | self.fingerprint:
            then, now = (it.fingerprint.get(part, "not set") for it in (stored, self))
            is_option = part.startswith(OPTION)
            if then == now or VARIES in (then, now) or not (is_option or verify):
                continue
            is_digest, is_unset = "#" in (then[:1], now[:1]), "not set" in (then, now)
            if not one_scheme and (not is_option if is_unset else is_digest):
                continue
            change = "has changed" if is_digest else f"was {then}, and is {now}"
            raise ValueError(
                f"the stored runs of the solver {name!r} have other settings: {part} {change}. "
                "Give it another name or another path"
                + ("" if is_option else ", or pass verify=False if its runs would be the same")
            )


@dataclass(frozen=True)
class ProblemDefinition:
    """What a run on a problem depends on, and the problem's labels.

    `integers` are the places of those variables. `constraints` holds their limits, and their values
    at a few points.
    """

    bounds: list[list[float]]
    optimum: float | None
    max_evals: int | None
    max_iter: int | None
    integers: list[int] | None = None
    x0: list[float] | None = None
    target: float | None = None
    noisy: bool = False
    constraints: list[float] | None = None
    equality_tol: float | None = None
    function: str | None = None
    group: str | None = None

    def check_same(self, name: str, stored: "ProblemDefinition", verify: bool = True) -> None:
        """Refuse to stand for the runs of `stored` if anything but a label differs."""
        for part, now in vars(self).items():
            then = getattr(stored, part)
            if then == now or part in ("function", "group"):
                continue
            are_values = part == "constraints" and then and now and len(then) == len(now)
            if are_values and (not verify or np.allclose(then, now, _SAME, 0, equal_nan=True)):
                continue
            is_long = part in ("bounds", "constraints", "integers")
            change = "have changed" if is_long else f"was {then}, and is {now}"
            raise ValueError(
                f"the stored runs on the problem {name!r} have other settings: {part} {change}. "
                "Use another path" + (", or pass verify=False if they are noisy" * bool(are_values))
            )

    def __str__(self) -> str:
        sides = [f"[{low:.15g}, {high:.15g}]" for low, high in self.bounds]
        box = f"{sides[0]}^{len(sides)}" if len(set(sides)) == 1 else " x ".join(sides)
        stated = ("optimum", "max_evals", "max_iter", "integers", "x0", "target", "equality_tol")
        parts = [f"{part}={vars(self)[part]}" for part in stated if vars(self)[part] is not None]
        kinds = ["constrained"] * bool(self.constraints) + ["noisy"] * self.noisy
        return ", ".join([box, *parts, *kinds])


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
            "and seed, which depends only on the problem's name, its box and the seed, unless the "
            "problem has its own x0",
            **versions,
            **{f"Solver {name}": solver.call for name, solver in self.solvers.items()},
            **{f"Problem {name}": str(problem) for name, problem in self.problems.items()},
        }


def present_versions(packages: set[str]) -> dict[str, str]:
    """The versions of what runs the study, and of those `packages` that are loaded and have one."""
    others = {name: _version(name) for name in sorted(packages)}
    return {
        "essaim": __version__,
        "Python": platform.python_version(),
        "numpy": np.__version__,
        **{name: str(version) for name, version in others.items() if version is not None},
        "Platform": f"{platform.system()} {platform.machine()}",
    }


def _version(package: str) -> object:
    version = getattr(sys.modules.get(package), "__version__", None)
    if version is None and package in sys.modules:
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(package)
    return version


def _hashable(value: object) -> object:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
