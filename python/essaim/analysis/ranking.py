"""Rank solvers by the area under their quality profile, and say how sure the ranking is."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from essaim.analysis.matrix import Budget, RunMatrix
from essaim.analysis.measures import SOLVED_WITHIN
from essaim.profiles import QualityProfile
from essaim.study.run import Run, counted, crash_note

R1 = 5
"""On a linear axis every fair solver has an area near 1; this widens the accurate end."""

_SURE = 0.95
_FEWEST_PROBLEMS = 5
# A population may overshoot its budget by a generation, but not by this factor.
_UNEQUAL = 1.2


def by_area(quality: QualityProfile) -> pd.DataFrame:
    """The `area` of each solver, best first, and the chance that it `beats_next`."""
    areas, wins = quality.area(R1), quality.win_probability(r1=R1)
    if quality.problems == 1:  # every resampled test set is the same, so any lead would look sure
        wins = np.full_like(wins, np.nan)
    order = np.argsort(-areas, kind="stable")
    return pd.DataFrame(
        {"area": areas[order], "beats_next": [*wins[order[:-1], order[1:]], np.nan]},
        index=pd.Index([quality.solvers[place] for place in order], name="solver"),
    )


def verdict(ranking: pd.DataFrame, problems: int) -> str:
    """What `by_area` found on so many problems, with instances counted as one."""
    if len(ranking) == 1:
        return f"{ranking.index[0]} is the only solver, so there is no ranking."
    first, second = ranking.index[:2]
    if ranking["area"].iloc[0] == ranking["area"].iloc[1]:
        return f"{first} and {second} tie for first place."
    if problems < _FEWEST_PROBLEMS:
        return (
            f"{first} ranks first, ahead of {second}, but on only {counted(problems, 'problem')}: "
            "too few to say whether that holds on others."
        )
    chance = ranking["beats_next"].iloc[0]
    lead = "a clear lead" if chance >= _SURE else "too close to call"
    return (
        f"{first} ranks first. It stays ahead of {second} on {np.floor(100 * chance):.0f}% of "
        f"test sets resampled from these {problems:,} problems: {lead}."
    )


def wins_and_losses(tests: pd.DataFrame, solvers: Sequence[str]) -> pd.DataFrame:
    """How many of `Study.rank_tests` each solver won, and lost."""
    decided = tests.dropna(subset="winner")
    losers = decided["first"].where(decided["first"] != decided["winner"], decided["second"])
    counts = {"wins": decided["winner"].value_counts(), "losses": losers.value_counts()}
    return pd.DataFrame(
        {name: c.reindex(list(solvers), fill_value=0) for name, c in counts.items()}
    )


def mishaps(runs: pd.DataFrame, source: str) -> list[str]:
    """What went wrong in `Study.runs`, in sentences."""
    notes = [
        crash_note(str(solver), len(errors), errors.iloc[0])
        for solver, errors in runs.dropna(subset="error").groupby("solver", sort=False)["error"]
    ]
    for name, outside in runs.groupby("solver", sort=False)["outside"].sum().items():
        if outside:
            wasted = counted(outside, "evaluation")
            notes.append(f"{name} wasted {wasted} outside the box, or between integers.")
    repeats = runs.groupby(["problem", "solver"]).size().groupby("problem")
    if (repeats.min() < repeats.max()).any():
        notes.append(
            "The solvers made unequal numbers of runs; each is judged by all that it made."
        )
    starts = runs["f0"].where(runs["f0"].abs() < np.inf).groupby([runs["problem"], runs["seed"]])
    startless = int(starts.transform("max").isna().sum())
    if startless and source != "table":
        notes.append(
            f"The start is infeasible or has no finite value in {counted(startless, 'run')}: "
            "profiles measure there from the worst first value of any solver."
        )
    return notes


def noise_notes(runs: Sequence[Run]) -> list[str]:
    """Which scores are estimates, and which are luckiest draws, as stored by the first release."""
    estimated = dict.fromkeys(run.problem for run in runs if run.draws)
    notes = []
    if estimated:
        notes.append(
            f"Noise was found in {counted(len(estimated), 'problem')}, such as "
            f"{next(iter(estimated))}. Scores there are means of fresh evaluations; a true_fun "
            "would make them exact."
        )
    starts = defaultdict(list)
    for run in runs:
        if run.release is not None and math.isfinite(run.f0) and not run.noisy:
            starts[run.problem, run.seed].append(run.f0)
    for (problem, _), f0 in starts.items():
        if problem in estimated or not math.isclose(min(f0), max(f0)):
            return [*notes, f"{problem} seems noisy, and some runs have their luckiest draw."]
    return notes


def mixed_releases(runs: Sequence[Run]) -> list[str]:
    """A sentence for each solver whose runs were made under several releases."""
    releases: dict[str, dict[str | None, None]] = defaultdict(dict)
    for run in runs:
        releases[run.solver][run.release] = None
    return [
        f"The runs of {solver} were made with essaim {' and '.join(map(str, found))}."
        for solver, found in releases.items()
        if len(found) > 1
    ]


def beaten_optima(matrix: RunMatrix) -> list[str]:
    """A sentence, if some run ended clearly below its problem's optimum."""
    floors = matrix.floors()
    beaten = np.flatnonzero((floors < matrix.optima)[matrix.rows]).tolist()
    estimated = {run.problem for run in matrix.runs if run.draws}  # An estimate may well be below.
    places = [place for place in beaten if matrix.runs[place].problem not in estimated]
    if not places:
        return []
    problems = {matrix.runs[place].problem for place in places}
    run, least = matrix.runs[places[0]], floors[matrix.rows[places[0]]]
    return [
        f"The stated optimum was beaten on {counted(len(problems), 'problem')}: on {run.problem} "
        f"it is {run.optimum:.6g}, and a run reached {least:.6g}. Check it: success rates and "
        "targets still count from it."
    ]


def unequal_budgets(matrix: RunMatrix, budget: Budget) -> list[str]:
    """A sentence, if in some dimension a solver that had not succeeded stopped before another."""
    gaps = matrix.of_runs(matrix.values(budget) - matrix.optima[:, None])
    runs = pd.DataFrame(
        {
            "solver": [run.solver for run in matrix.runs],
            "dim": [run.dim for run in matrix.runs],
            "spent": np.minimum([run.nfev for run in matrix.runs], matrix.budgets(budget)),
            "solved": gaps <= SOLVED_WITHIN,
        }
    )
    for dim, part in runs.groupby("dim"):
        solvers = part.groupby("solver").agg({"spent": "max", "solved": "all"})
        spent, unfinished = solvers["spent"], solvers["spent"][~solvers["solved"]]
        if len(unfinished) and spent.max() > _UNEQUAL * unfinished.min():
            return [
                f"The budgets were unequal: with {dim} variables, {unfinished.idxmin()} stopped by "
                f"{unfinished.min():,.0f} evaluations and {spent.idxmax()} went on to "
                f"{spent.max():,.0f}. Give a budget to compare them at equal cost."
            ]
    return []
