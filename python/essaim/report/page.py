"""One self-contained HTML page of paragraphs, figures and tables. It has no script.

Each figure is an SVG image in a data URL, so that one figure's ids cannot clash with another's.
"""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from os import PathLike
from pathlib import Path

import jinja2
import pandas as pd

from essaim.export.tables import Cells
from essaim.plot import style


@dataclass(frozen=True)
class Figure:
    """`draw` is given empty axes as its keyword `ax`."""

    draw: Callable[..., object]
    caption: str

    def url(self) -> str:
        ax = style.detached_axes()
        self.draw(ax=ax)
        image = io.BytesIO()
        with warnings.catch_warnings():
            # A name in a script that the font lacks is still whole in the tables.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            ax.figure.figure.savefig(image, format="svg", metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


@dataclass(frozen=True)
class Table:
    """A long table is folded away under its caption."""

    frame: pd.DataFrame
    caption: str

    def cells(self) -> Cells:
        return Cells(self.frame)


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, figures and tables."""

    heading: str
    parts: Sequence[str | Figure | Table]


def write_page(path: str | PathLike[str], title: str, sections: Sequence[Section]) -> None:
    """Write the page, with all text escaped."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files("essaim.report").joinpath("page.html").read_text())
    page = template.render(title=title, sections=sections)
    Path(path).expanduser().write_text(page, encoding="utf-8")
