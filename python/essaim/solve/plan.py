"""A plan is a call's arguments, read and checked: all that is needed to start its search."""

from collections.abc import Mapping, Sequence
from typing import Any

from essaim._core import Search
from essaim.objectives.constraints import Constraint, read_constraints
from essaim.objectives.variables import Variables
from essaim.solve.bounds import read_bounds
from essaim.solve.names import read_names
from essaim.solve.options import fresh_seed, options_of, read_method, read_options
from essaim.solve.result import Origin


class Plan:
    """`settings` are the core's keywords; `calling` says how to call, watch and save."""

    def __init__(
        self,
        method: str,
        bounds: object,
        options: Mapping[str, Any],
        labels: Sequence[str] | None = None,
    ) -> None:
        """`labels` name variables that the functions take by position."""
        self.method = read_method(method, options)
        self.names, bounds, options = read_names(bounds, options, labels)
        self.settings, self.calling = read_options(self.method, options)
        if bounds is None:
            if "x0" not in self.settings:
                raise ValueError("give bounds, a (low, high) pair for each variable, or x0")
            bounds = [(None, None)] * self.settings["x0"].shape[1]
        self.lower, self.upper = read_bounds(bounds)
        self.seeded = "seed" in self.settings
        self.seed: int = self.settings.pop("seed") if self.seeded else fresh_seed()
        self.constraints: tuple[Constraint, ...] = ()
        if "constraints" in self.calling:
            self.constraints = read_constraints(self.calling.pop("constraints"), len(self.lower))
            if self.has_equality and "refine" in options_of(self.method):
                # A population alone does not land within the tolerance of an equality.
                self.settings.setdefault("refine", True)
        if len(self.settings.get("integrality", ())) == 1:
            self.settings["integrality"] *= len(self.lower)
        starts, integrality = self.settings.get("x0"), self.settings.get("integrality")
        by_keyword = self.names is not None and labels is None
        self.variables = Variables(
            self.lower, self.upper, starts, self.names, integrality, by_keyword
        )

    @property
    def has_equality(self) -> bool:
        return any(constraint.has_equality for constraint in self.constraints)

    @property
    def origin(self) -> Origin:
        return Origin(self.seed, self.variables)

    def start(self) -> Search:
        return Search(self.lower, self.upper, method=self.method, seed=self.seed, **self.settings)
