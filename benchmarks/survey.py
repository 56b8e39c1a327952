"""Where is essaim slow? The time of every feature, through every way in, and over every size.

    python benchmarks/survey.py                              every section
    python benchmarks/survey.py dims options --engines abc --variants adaptive
    python benchmarks/survey.py features fits tables --flagged

Each row stands beside a peer, which it should beat twice over, or beside a floor (the objective
alone, or the same run without the feature), which it should not exceed twice over. "Growth" is
the time for ten times the work of the row above, and should be at most 13. Times are nanoseconds
for an evaluation, a fit, a row of a table or a run of a study.
"""

from collections.abc import Iterator

from harness import best_times, nanoseconds, print_table, section_parser

# isort: split
from contenders import ENGINES
from surveys import Row, analysis, engines, features, fits

SECTIONS = engines.SECTIONS | features.SECTIONS | fits.SECTIONS | analysis.SECTIONS


def measure(rows: Iterator[Row], rounds: int) -> Iterator[list[str]]:
    above = 0.0
    for row in rows:
        mine, other = best_times({"ours": row.run, "other": row.reference}, rounds).values()
        flags = ["slow"] if mine / other > (0.5 if row.is_peer else 2) else []
        growth = ""
        if row.tenfold:
            factor = mine / above * row.tenfold
            growth = f"{factor:.1f}x"
            flags += ["superlinear"] if factor > 13 else []
        above = mine
        times = nanoseconds(mine), row.beside, nanoseconds(other), f"{mine / other:.2f}"
        yield [row.subject, row.case, *times, growth, ", ".join(flags)]


def main() -> None:
    parser = section_parser(__doc__, SECTIONS)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--variants", nargs="+", choices=engines.VARIANTS, default=engines.VARIANTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--flagged", action="store_true", help="print only the flagged rows")
    cli = parser.parse_args()
    header = ["subject", "case", "ours", "beside", "theirs", "ours / theirs", "growth", "flags"]
    for name in cli.sections or SECTIONS:
        rows = measure(SECTIONS[name](cli), cli.rounds)
        print_table(name, header, (row for row in rows if row[-1] or not cli.flagged))


if __name__ == "__main__":
    main()
