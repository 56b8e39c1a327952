"""perprof's files: one solver's `name exit time ...` rows, under a YAML header between `---`."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from essaim._extra import require_analysis
from essaim.readers.files import MAX_TABLE_BYTES, beside, read_text
from essaim.readers.numbers import parse_all

_DEFAULTS = {
    "algname": "",
    "success": "c",
    "free_format": "false",
    "mintime": "0",
    "maxtime": "inf",
    "subset": "",
    "col_name": "1",
    "col_exit": "2",
    "col_time": "3",
}
# These serve perprof's comparison of objective values, which is not made here.
_UNUSED = ("col_fval", "col_primal", "col_dual", "compare", "unc", "infeas_tol")
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?)^[ \t]*---[ \t]*$", re.DOTALL | re.MULTILINE)
_OPENING = re.compile(r"\s*(---[ \t]*\n|#Name[ \t])")
_MOST_HEADER_CHARACTERS = 10_000


def has_header(text: str) -> bool:
    """Whether `text` opens as only a perprof file does."""
    return _OPENING.match(text) is not None


def to_frame(text: str, path: Path, decimal: str | None) -> pd.DataFrame:
    """The solver's cost on each problem, as one column, with infinity for a failure."""
    header = _HEADER.match(text)
    options = _options(header[1] if header else "")
    name_at, exit_at, time_at = (_column(options, f"col_{c}") for c in ("name", "exit", "time"))
    width = max(name_at, exit_at, time_at) + 1
    flags = options["success"]
    flags = flags.split(",") if isinstance(flags, str) else flags
    success = {str(flag).strip() for flag in flags}
    any_flag = str(options["free_format"]).lower() in ("true", "yes", "on")
    solver = options["algname"] or path.stem
    lines: dict[str, int] = {}
    costs = []
    skipped = header[0].count("\n") + 1 if header else 0
    for number, line in enumerate(text.split("\n")[skipped:], start=skipped + 1):
        cells = line.split()
        if len(cells) > 1 and cells[0] == "#Name":
            solver = " ".join(cells[1:])
        if not cells or cells[0].startswith("#"):
            continue
        if len(cells) < width:
            raise ValueError(f"line {number} has {len(cells)} columns, and needs {width}")
        flag = cells[exit_at]
        if not (any_flag or flag in success or flag == "d"):
            raise ValueError(
                f"line {number}: the exit flag {cells[exit_at]!r} is neither a success nor 'd'; "
                "list it under success in the header, or set free_format to true"
            )
        if lines.setdefault(cells[name_at], number) != number:
            raise ValueError(f"line {number} repeats the problem {cells[name_at]!r}")
        costs.append(cells[time_at] if flag in success else "inf")
    if not costs:
        raise ValueError("it lists no problems")
    times = parse_all(
        costs, lambda row: f"line {[*lines.values()][row]}, column {time_at + 1}", decimal
    )
    times = np.maximum(times, least) if (least := _seconds(options, "mintime")) else times
    times[times >= _seconds(options, "maxtime")] = np.inf
    frame = pd.DataFrame({solver: times}, index=pd.Index(list(lines), name="problem"))
    if subset := options["subset"]:
        if isinstance(subset, str):
            subset = read_text(beside(path, subset), MAX_TABLE_BYTES).split()
        frame = frame[frame.index.map(_spelt).isin([*map(_spelt, subset)])]
        if frame.empty:
            raise ValueError("it lists none of the problems of its subset")
    frame.attrs = {"costs": True, "perprof": True}
    return frame


def with_one_spelling(frames: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """The frames, with each problem named as the first to have it does."""
    names = {name: None for frame in frames for name in frame.index.tolist()}
    first = {_spelt(name): name for name in reversed(names)}
    if len(first) == len(names):
        return frames
    renamed = [frame.rename(index=lambda name: first[_spelt(name)]) for frame in frames]
    return renamed if all(frame.index.is_unique for frame in renamed) else frames


def _spelt(problem: str) -> str:
    """perprof takes an underscore for a hyphen."""
    return problem.replace("_", "-")


def _options(header: str) -> dict[str, Any]:
    require_analysis("yaml")
    import yaml

    if len(header) > _MOST_HEADER_CHARACTERS:
        raise ValueError(f"the header is longer than {_MOST_HEADER_CHARACTERS:,} characters")
    try:
        # This loader builds only text, lists and mappings, so a flag such as `no` stays a word.
        given = yaml.load(header, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"the header is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(given, dict):
        raise ValueError("the header must have a `name: value` on each line")
    options = _DEFAULTS | {name.lower(): value for name, value in given.items()}
    for name, value in options.items():
        if name not in _DEFAULTS and name not in _UNUSED:
            raise ValueError(f"the header has {name!r}; the options are {', '.join(_DEFAULTS)}")
        words = value if name in ("success", "subset") and isinstance(value, list) else [value]
        if not all(isinstance(word, str) for word in words):
            raise ValueError(f"{name} in the header must be a plain value")
    if options.get("compare", "exitflag") != "exitflag":
        raise ValueError("only `compare: exitflag` is supported")
    return options


def _column(options: dict[str, Any], name: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,5}", options[name]):
        raise ValueError(f"{name} must be a column's number, from 1, not {options[name]!r}")
    return int(options[name]) - 1


def _seconds(options: dict[str, Any], name: str) -> float:
    text = options[name].lower().replace(".inf", "inf") or _DEFAULTS[name]
    seconds = float(parse_all([text], lambda _: name, ".")[0])
    if np.isnan(seconds):
        raise ValueError(f"{name} must be a number, not {options[name]!r}")
    return seconds
