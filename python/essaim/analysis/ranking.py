"""Rank solvers by the area under their quality profile, and say how sure the ranking is."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from essaim.analysis.matrix import Budget, RunMatrix
from essaim.analysis.measures import SOLVED_WITHIN
from essaim.profiles import QualityProfile
from essaim.study.run import counted, crash_note

R1 = 5
"""On a linear axis every fair solver has an area near 1; this widens the accurate end."""

_SURE = 0.95
_FEWEST_PROBLEMS = 5
# A population may overshoot its budget by a generation, but not by this factor.
_UNEQUAL = 1.2
_ROUNDING = 1e-9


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
    least, most = starts.transform("min"), starts.transform("max")
    unsteady = runs["problem"][most - least > _ROUNDING * most.abs()]
    if len(unsteady) and source == "runs":
        notes.append(
            f"{unsteady.iloc[0]} seems noisy, so each run is credited with its luckiest draw: "
            "give the problem a true_fun."
        )
    startless = int(most.isna().sum())
    if startless and source != "table":
        notes.append(
            f"The start is infeasible or has no finite value in {counted(startless, 'run')}: "
            "profiles measure there from the worst first value of any solver."
        )
    return notes


def beaten_optima(matrix: RunMatrix) -> list[str]:
    """A sentence, if some run ended clearly below its problem's optimum."""
    floors = matrix.floors()
    places = np.flatnonzero((floors < matrix.optima)[matrix.rows]).tolist()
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
