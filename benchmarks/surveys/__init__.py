"""The sections of `survey.py`. Each yields rows: a run, and the peer or floor to set beside it."""

from dataclasses import dataclass

from harness import Run


@dataclass(frozen=True)
class Row:
    """A row with ten times the work of the one above gives `tenfold`: 1 if each evaluation is
    ten times the size, 10 if there are ten times as many of them in a run or a generation.
    """

    subject: str
    case: str
    run: Run
    beside: str
    reference: Run
    is_peer: bool = False
    tenfold: int | None = None
