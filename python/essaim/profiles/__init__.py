"""Profiles: for each solver, the share of problems that it solves as a demand is relaxed."""

from importlib import import_module
from typing import TYPE_CHECKING

from essaim._extra import require_analysis

require_analysis("pandas", "scipy")

from essaim.profiles.cost_profiles import CostProfile, data, performance  # noqa: E402
from essaim.profiles.curves import StepCurves  # noqa: E402
from essaim.profiles.quality_profiles import QualityProfile, TestSetProfile, quality  # noqa: E402

__all__ = [
    "CostProfile",
    "QualityProfile",
    "StepCurves",
    "TestSetProfile",
    "data",
    "performance",
    "quality",
    "read_table",
]

if TYPE_CHECKING:
    from essaim.readers.tables import read_table
else:

    def __getattr__(name: str) -> object:
        # The readers build on the profiles, so their public name here is loaded on first use.
        if name != "read_table":
            raise AttributeError(f"module 'essaim.profiles' has no attribute {name!r}")
        return import_module("essaim.readers.tables").read_table
