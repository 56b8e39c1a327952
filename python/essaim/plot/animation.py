"""Film a solver on a landscape. The map is drawn once, and each frame adds only what moves."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from essaim.arrays import Floats
from essaim.plot import style
from essaim.plot.landscapes import add_markers, landscape, plane_of
from essaim.problem import Problem
from essaim.solve.result import Result

_MOST_FRAMES = 1000
_DEFAULT_ITERATIONS = 50
_FINAL_PAUSE_MS = 1500


class _Frame(NamedTuple):
    population: Floats
    best: Floats
    caption: str


@dataclass(frozen=True, eq=False)
class Animation:
    """A film of a run. It plays in a notebook; `ax` shows its last frame, `result` its outcome."""

    ax: Axes
    result: Result = field(repr=False)
    gif: bytes = field(repr=False)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the film to a `.gif` file."""
        if Path(path).suffix.lower() != ".gif":
            raise ValueError(f"an animation is saved as a .gif file, not as {Path(path).name!r}")
        Path(path).expanduser().write_bytes(self.gif)

    def _repr_html_(self) -> str:
        source = "data:image/gif;base64," + base64.b64encode(self.gif).decode()
        return f'<img alt="A population moving over a landscape" src="{source}">'


def animate(
    solver: Callable[..., Result],
    fun: Callable[..., Any] | Problem,
    bounds: Any = None,
    *,
    frames: int = 100,
    fps: float = 8,
    resolution: int = 150,
    ax: Axes | None = None,
    **options: Any,
) -> Animation:
    """Run `solver(fun, bounds, **options)`, one of essaim's, and film its population.

    It runs for 50 iterations unless `options` set a budget. A run of more iterations than `frames`
    is filmed at even intervals.

    >>> import essaim
    >>> from essaim import functions, plot
    >>> film = plot.animate(essaim.pso, functions.ackley.problem(2), max_iter=3, seed=1)
    >>> film.result.nit, film.gif[:3]
    (3, b'GIF')
    """
    fun, lower, upper = plane_of(fun, bounds)
    if not 2 <= frames <= _MOST_FRAMES:
        raise ValueError(f"frames must be from 2 to {_MOST_FRAMES}, not {frames}")
    if not 0.1 <= fps <= 50:
        raise ValueError(f"fps must be from 0.1 to 50, the most that a GIF can show, not {fps}")
    if all(options.get(limit) is None for limit in ("max_evals", "max_iter", "max_time")):
        options["max_iter"] = _DEFAULT_ITERATIONS
    box = list(zip(lower, upper, strict=True))
    camera = _Camera(frames, options.pop("callback", None))
    result = solver(fun, box, callback=camera, **options)
    ax = landscape(
        fun,
        box,
        args=options.get("args", ()),
        vectorized=options.get("vectorized", False),
        resolution=resolution,
        ax=style.detached_axes() if ax is None else ax,
    )
    return Animation(ax, result, _to_gif(_render(ax, camera.finish(result)), fps))


class _Camera:
    """A callback that keeps evenly spaced iterations of a run whose length it does not know."""

    def __init__(self, most: int, callback: Callable[[Result], object] | None) -> None:
        self._most = most
        self._callback = callback
        self._frames: list[_Frame] = []
        self._calls = 0
        self._stride = 1

    def __call__(self, result: Result) -> object:
        if self._calls % self._stride == 0:
            self._frames.append(_frame(result))
            if len(self._frames) > 2 * self._most:
                del self._frames[1::2]
                self._stride *= 2
        self._calls += 1
        return None if self._callback is None else self._callback(result)

    def finish(self, result: Result) -> list[_Frame]:
        last = _frame(result)
        frames = [*(frame for frame in self._frames if frame.caption != last.caption), last]
        places = np.linspace(0, len(frames) - 1, min(len(frames), self._most))
        return [frames[round(place)] for place in places]


def _frame(result: Result) -> _Frame:
    caption = f"Iteration {result.nit:,}: best {result.fun:.3g} in {result.nfev:,} evaluations"
    return _Frame(result.population.copy(), result.x.copy(), caption)


def _render(ax: Axes, frames: Sequence[_Frame]) -> list[Image.Image]:
    members, best = add_markers(ax, frames[-1].population, frames[-1].best)
    title = ax.set_title(frames[-1].caption, loc="left", fontsize="small")
    moving = (members, best, title)
    figure = ax.figure.figure
    usual_canvas = figure.canvas
    canvas: Any = FigureCanvasAgg(figure)
    images: list[Image.Image] = []
    try:
        canvas.draw()
        # One palette for all frames is quicker, and keeps the map from flickering.
        palette = _picture(canvas).quantize(255, Image.Quantize.FASTOCTREE)
        members.set_visible(False)
        best.set_visible(False)
        title.set_alpha(0)  # hidden, it would no longer take up room in the layout
        canvas.draw()
        background = canvas.copy_from_bbox(figure.bbox)
        for artist in moving:
            artist.set(visible=True, alpha=None)
        for frame in frames:
            members.set_data(frame.population.T)
            best.set_data(frame.best[:, None])
            title.set_text(frame.caption)
            canvas.restore_region(background)
            for artist in moving:
                ax.draw_artist(artist)
            images.append(_picture(canvas).quantize(palette=palette, dither=Image.Dither.NONE))
    finally:
        figure.set_canvas(usual_canvas)
    return images


def _picture(canvas: Any) -> Image.Image:
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _to_gif(images: Sequence[Image.Image], fps: float) -> bytes:
    durations = [1000 / fps] * (len(images) - 1) + [_FINAL_PAUSE_MS]
    gif = io.BytesIO()
    images[0].save(
        gif, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0,
        optimize=False,
    )  # fmt: skip
    return gif.getvalue()
