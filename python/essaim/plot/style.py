"""The look that all plots share, applied artist by artist so that no global setting changes.

A curve differs from the others in colour, dashes and marker at once, so any one of the three can
be lost: in print, to a colour-blind reader, or under another curve.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

# Okabe and Ito's palette without its yellow, then three of Paul Tol's "muted" colours.
_COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7",
    "#E69F00", "#56B4E9", "#882255", "#999933", "#332288",
)  # fmt: skip
_ON_DARK = {"#000000": "#FFFFFF", "#882255": "#CC6677", "#332288": "#DDCC77"}
_DASHES = ("-", (0, (5, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (2.5, 2)))
_MARKERS = ("o", "s", "^", "D", "v", "P", "<", "X", ">", "*")
_MARKER_SPACING = 0.14  # a share of the axes' diagonal
_LEGEND_ROWS = 18
_CHARACTERS_AN_INCH, _HANDLE_WIDTH = 12.5, 9  # of a legend
_NARROW_INCHES = 5
_SMALL_LEGEND: dict[str, Any] = {
    "fontsize": 7,
    "handlelength": 2.4,
    "columnspacing": 0.8,
    "handletextpad": 0.4,
    "labelspacing": 0.2,
}
_SMALL_LEGEND_FITS = 1.35  # times as many characters
_FIGURE: dict[str, Any] = {"figsize": (7.2, 4.2), "layout": "constrained"}

AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties for a user's words, which must not be read as mathematics or TeX."""
COLOUR_MAP = "cividis"
"""Ordered by lightness, and nearly the same to colour-blind readers."""
BAND_OPACITY = 0.15


class PaperFigure(Figure):
    """Embeds TrueType fonts. Many journals refuse the Type 3 ones of matplotlib's default."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **options)


def is_dark(ax: Axes) -> bool:
    """Whether the background is dark, or transparent under light text."""
    return sum(to_rgb(ax.xaxis.label.get_color())) > 1.5 or sum(to_rgb(ax.get_facecolor())) < 1


def line_style(index: int, ax: Axes | None = None) -> dict[str, Any]:
    """Keywords for `Axes.plot` that set curve number `index` apart from a hundred others."""
    lap, place = divmod(index, len(_COLOURS))
    colour, paper = _COLOURS[place], "white"
    if ax is not None and is_dark(ax):
        colour, paper = _ON_DARK.get(colour, colour), "black"
    # Stagger the markers, so that curves which coincide show them in turn.
    first_marker = _MARKER_SPACING * ((0.3 + 0.382 * index) % 1)
    scale = 0.75 if ax is not None and is_narrow(ax) else 1
    return {
        "color": colour,
        "linestyle": _DASHES[(place + 2 * lap) % len(_DASHES)],
        "linewidth": 1.5 * scale,
        "marker": _MARKERS[(place + lap) % len(_MARKERS)],
        "markersize": 5.5 * scale,
        "markerfacecolor": paper if index % 2 else colour,
        "markevery": (first_marker, _MARKER_SPACING),
    }


def axes_or_new(ax: Axes | None) -> Axes:
    """`ax`, or those of a new pyplot figure, which `plt.show()` and notebooks display."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # picks a backend, so only when it is needed

    return pyplot.figure(FigureClass=PaperFigure, **_FIGURE).add_subplot()


def detached_axes() -> Axes:
    """The axes of a new figure that pyplot does not know: for files, with nothing to close."""
    return PaperFigure(**_FIGURE).add_subplot()


def label_axes(ax: Axes, x: str, y: str) -> None:
    """Name both axes, as typed, and lay a faint grid under the data."""
    # To wrap a text, matplotlib measures it as mathematics, whatever `parse_math` says.
    ax.set_xlabel(x, wrap=x.count("$") < 2, **AS_TYPED)
    ax.set_ylabel(y, wrap=y.count("$") < 2, **AS_TYPED)
    fit_type(ax)
    ax.grid(color="0.3" if is_dark(ax) else "0.9", linewidth=0.6)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines["left"].set_position(("outward", 4))  # or it would hide a step at the edge


def fit_type(ax: Axes) -> None:
    """Set the labels, the ticks and any title in smaller type if the figure is narrow."""
    if is_narrow(ax):
        ax.tick_params(labelsize="small")
        for label in (ax.xaxis.label, ax.yaxis.label, ax.title):
            label.set_fontsize("small")


def add_legend(ax: Axes, handles: Sequence[Artist], names: Iterable[object]) -> None:
    """Show `names` as typed: outside the axes if the figure will make room, else inside them."""
    texts = list(map(str, names))
    columns = 1 + (len(texts) - 1) // _LEGEND_ROWS
    longest = max(map(len, texts), default=0)
    page = _inches(ax) * _CHARACTERS_AN_INCH
    place: dict[str, Any] = {"loc": "best", "ncols": columns, "handlelength": 3.2}
    place |= _SMALL_LEGEND if is_narrow(ax) else {"fontsize": "small"}
    if ax.figure.get_constrained_layout():
        place |= {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}
        if is_narrow(ax) or columns * (longest + _HANDLE_WIDTH) > page / 2:  # no room beside
            room = page * (_SMALL_LEGEND_FITS if is_narrow(ax) else 1)
            place |= {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
            place["ncols"] = _columns_within(room, texts)
            place["borderaxespad"] = 4.5  # clear of the ticks and the label
    # matplotlib drops a label that starts with an underscore, so the names go in afterwards.
    legend = ax.legend(handles, ["name"] * len(texts), **place)
    for label, text in zip(legend.get_texts(), texts, strict=True):
        label.set(text=text, **AS_TYPED)


def is_narrow(ax: Axes) -> bool:
    """Whether the figure is about as wide as a journal's column, and so needs smaller type."""
    return _inches(ax) < _NARROW_INCHES


def _inches(ax: Axes) -> float:
    return float(ax.figure.bbox.width / ax.figure.dpi)


def _columns_within(characters: float, texts: list[str]) -> int:
    """The most columns in which a legend of `texts` is no wider."""
    lengths = np.array([len(text) + _HANDLE_WIDTH for text in texts])
    counts = range(min(len(texts), int(characters // _HANDLE_WIDTH)), 1, -1)
    fitting = (n for n in counts if sum(map(max, np.array_split(lengths, n))) <= characters)
    return next(fitting, 1)
