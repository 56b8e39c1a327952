"""Read tables of results in any of the supported formats, and join them by problem."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from essaim.profiles.table import FACTS
from essaim.readers import delimited, layouts, perprof, sheets, workbook
from essaim.readers.columns import Options
from essaim.readers.files import MAX_TABLE_BYTES, Paths, as_paths, naming, read_text


def read_table(
    path: Paths,
    *,
    value: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    failures: object = (),
    success: object = (),
    ignore: str | Iterable[str] = (),
) -> pd.DataFrame:
    """Read results from delimited text, xlsx or perprof files, ready for any profile.

    The answer has one problem a row, the columns `n`, `f0` and `reference` if the file has them,
    and then a column for each solver. Several paths, or a folder of perprof's `.table` files, are
    joined by problem name. Its `attrs["note"]` says how each column was read, which is also a
    warning if one was taken not to be a solver.

    Args:
        value: The column of results in a long table.
        decimal: "." or ",", where the numbers could be read either way.
        sheet: The sheet of a workbook.
        encoding: That of a text file.
        failures: Words or numbers that stand for a failure, such as `["F", -1]`.
        success: The entries of a column of statuses that mean success.
        ignore: Columns to leave out.

    >>> import pathlib, tempfile
    >>> from essaim import profiles
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "results.csv")
    ...     _ = path.write_text("Problem;F0;a;b\\nbeale;14,2;0,5;NA\\n")
    ...     profiles.read_table(path).loc["beale"].to_dict()
    {'f0': 14.2, 'a': 0.5, 'b': nan}
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    options = Options(value, decimal, _words(failures), _words(success), _words(ignore))
    files = [file for given in as_paths(path) for file in _files_at(given)]
    frames = []
    for file in files:
        with naming(file):
            frames.append(_read(file, options, sheet, encoding))
    return frames[0] if len(frames) == 1 else _join(files, frames)


def _words(given: object) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    items: Iterable[object] = given if several else [given]  # type: ignore[assignment]
    return tuple(str(item).strip().lower() for item in items)


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(path.glob("*.table"))
    if not files:
        raise ValueError(f"{path} is a folder with no .table files; name the files to read")
    return files


def _read(path: Path, options: Options, sheet: str | None, encoding: str) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        cells = sheets.of_workbook(workbook.sheets(path, sheet, options.decimal or "."))
        return layouts.to_frame(cells, options)
    if suffix in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{suffix} files cannot be read; save it as xlsx or CSV")
    if sheet is not None:
        raise ValueError("only an xlsx workbook has sheets")
    text = read_text(path, MAX_TABLE_BYTES, encoding)
    if suffix != ".table" and not perprof.has_header(text):
        cells = delimited.read(text, options.decimal)
        return layouts.to_frame(cells, options)
    if options.value is not None:
        raise ValueError("value does not apply to a perprof file; set col_time in its header")
    return perprof.to_frame(text, path, options.decimal)


def _join(files: list[Path], frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Set the files' solvers side by side. A problem that a file lacks is a failure there."""
    for file, frame in zip(files, frames, strict=True):
        names = frame.index.names
        if "problem" not in names or names != frames[0].index.names or not frame.index.is_unique:
            raise ValueError(
                f"{file}: to be joined, each table must name each of its problems once, "
                "and all or none must have seeds"
            )
    if all(frame.attrs.get("perprof") for frame in frames):
        frames = perprof.with_one_spelling(frames)
    joined = pd.concat(frames, axis=1)
    solvers = joined.drop(columns=list(FACTS), errors="ignore")
    name, count = Counter(solvers.columns).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} of the files have a solver named {name!r}")
    facts = {fact: _agreed(joined, fact) for fact in FACTS if fact in joined}
    table = pd.concat([pd.DataFrame(facts), solvers], axis=1) if facts else solvers
    notes = dict.fromkeys(frame.attrs.get("note", "") for frame in frames)
    table.attrs = {
        "note": " ".join(notes).strip(),
        "costs": all(frame.attrs.get("costs") for frame in frames),
        "values": next(filter(None, (frame.attrs.get("values") for frame in frames)), None),
    }
    return table


def _agreed(joined: pd.DataFrame, fact: str) -> "pd.Series[float]":
    columns = joined.loc[:, joined.columns == fact]
    most = columns.max(axis=1)
    differs = most - columns.min(axis=1) > layouts.SAME_FACT * most.abs()
    if differs.any():
        raise ValueError(f"the files disagree on the {fact} of {differs.idxmax()!r}")
    return most
