"""Plots. Each takes `ax`, returns it, and leaves matplotlib's settings alone."""

from essaim._extra import require_analysis

require_analysis("matplotlib")

from essaim.plot.animation import Animation, animate  # noqa: E402
from essaim.plot.convergence import convergence, targets  # noqa: E402
from essaim.plot.fit import fit  # noqa: E402
from essaim.plot.landscapes import landscape  # noqa: E402
from essaim.plot.minima import minima  # noqa: E402
from essaim.plot.ranks import critical_difference  # noqa: E402
from essaim.plot.sweep import heatmap, sweep  # noqa: E402

__all__ = [
    "Animation",
    "animate",
    "convergence",
    "critical_difference",
    "fit",
    "heatmap",
    "landscape",
    "minima",
    "sweep",
    "targets",
]
