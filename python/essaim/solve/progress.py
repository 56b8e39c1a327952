"""The progress bar. Until it is due it costs a look at the clock, and tqdm is not imported."""

import math
import sys
from time import perf_counter
from typing import Any

from essaim._core import Search

DELAY_SECONDS = 2.0
_REDRAW_SECONDS = 0.2


class Progress:
    """`wanted=None` shows the bar only once a run proves long, and only if someone is watching."""

    __slots__ = ("_bar", "_due", "_wanted")

    def __init__(self, wanted: bool | None) -> None:
        self._wanted = wanted
        self._bar: Any = None
        delay = DELAY_SECONDS if wanted is None else 0 if wanted else math.inf
        self._due = perf_counter() + delay

    def show(self, search: Search) -> None:
        if perf_counter() < self._due:
            return
        if self._bar is None:
            if not (self._wanted or is_watched()):
                self._due = math.inf
                return
            from tqdm import tqdm

            layout = "{percentage:3.0f}%|{bar}| {desc}"
            self._bar = tqdm(total=1.0, bar_format=layout, dynamic_ncols=True)
        self._draw(search)
        self._due = perf_counter() + _REDRAW_SECONDS

    def close(self, search: Search) -> None:
        if self._bar is not None:
            self._draw(search)
            self._bar.close()

    def _draw(self, search: Search) -> None:
        _, values, maxcv, nfev, _, _ = search.outcome()
        share = 1.0 if search.done else min(search.share, 1.0)
        clock = self._bar.format_interval
        left = clock(search.seconds * (1 - share) / share) if share > 0 else "?"
        best = f"best {values[0]:.6g}, " if nfev else ""
        violation = f"violation {maxcv:.2g}, " if nfev and maxcv > 0 else ""
        self._bar.n = share
        self._bar.set_description_str(f"{best}{violation}{nfev:,} evaluations, {left} left")


def is_watched() -> bool:
    ipython = sys.modules.get("IPython")
    in_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    try:
        return in_notebook or sys.stderr.isatty()
    except (AttributeError, ValueError):  # It may be None, closed, or a bare writer to a log.
        return False
