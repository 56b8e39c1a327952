"""Profiles: for each solver, the share of problems that it solves as a demand is relaxed."""

from essaim._extra import require_analysis

require_analysis("pandas", "scipy")

from essaim.profiles.costs import CostProfile, data, performance  # noqa: E402
from essaim.profiles.curves import StepCurves  # noqa: E402
from essaim.profiles.gaps import QualityProfile, TestSetProfile, quality  # noqa: E402
from essaim.readers.tables import read_table  # noqa: E402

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
