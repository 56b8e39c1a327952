"""Open the files that readers are given, within a size limit, and name the file in any error."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]

MAX_TABLE_BYTES = 100_000_000
MAX_CELLS = 10_000_000
MAX_LOG_BYTES = 500_000_000


def as_paths(given: Paths) -> list[Path]:
    """One path or several, as a list that is not empty."""
    several = [given] if isinstance(given, str | PathLike) else given
    paths = [Path(path).expanduser() for path in several]
    if not paths:
        raise ValueError("no file was given")
    return paths


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before the message of a `ValueError`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def check_size(size: int, limit: int) -> None:
    """Refuse more than `limit` bytes."""
    if size > limit:
        raise ValueError(f"it holds more than the limit of {limit // 1_000_000} MB")


def check_cells(count: int) -> None:
    """Refuse a table of too many cells, which a small file can describe if most are empty."""
    if count > MAX_CELLS:
        raise ValueError(f"the table has more than the limit of {MAX_CELLS:,} cells")


def read_text(path: Path, limit: int, encoding: str = "utf-8") -> str:
    """The text of a file, with plain newlines and no byte-order mark."""
    check_size(path.stat().st_size, limit)
    try:
        with path.open(encoding=encoding) as file:
            text = file.read(limit + 1)  # a pipe does not tell its size
    except UnicodeError:
        raise ValueError(
            f"it is not {encoding} text; save it as UTF-8, or give its encoding"
        ) from None
    check_size(len(text), limit)
    return text.removeprefix("\ufeff")


def beside(index: Path, relative: str) -> Path:
    """The data file that a log's index names, which must lie under the index's own folder."""
    place = Path(relative.replace("\\", "/"))
    if place.anchor or ".." in place.parts:
        raise ValueError(f"the data file {relative!r} is outside the log's folder")
    path = index.parent / place
    if not path.is_file():
        raise ValueError(f"the data file {relative!r} is missing")
    return path
