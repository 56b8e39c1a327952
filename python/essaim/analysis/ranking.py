"""Rank solvers by the area under their quality profile, and say how sure the ranking is."""

import numpy as np
import pandas as pd

from essaim.profiles import QualityProfile

R1 = 5
"""On a linear axis every fair solver has an area near 1; this widens the accurate end."""

_SURE = 0.95
_FEWEST_PROBLEMS = 5


def by_area(quality: QualityProfile) -> pd.DataFrame:
    """The `area` of each solver, best first, and the chance that it `beats_next`."""
    areas, wins = quality.area(R1), quality.win_probability(r1=R1)
    order = np.argsort(-areas, kind="stable")
    return pd.DataFrame(
        {"area": areas[order], "beats_next": [*wins[order[:-1], order[1:]], np.nan]},
        index=pd.Index([quality.solvers[place] for place in order], name="solver"),
    )


def verdict(ranking: pd.DataFrame, problems: int) -> str:
    """What `by_area` found on so many problems, in a sentence or two."""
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


def cautions(runs: pd.DataFrame, strong: bool) -> list[str]:
    """What a reader must know before trusting the ranking of `Study.runs`."""
    notes = []
    has_start = (runs["f0"].abs() < np.inf).groupby([runs["problem"], runs["seed"]])
    absent = len(has_start) * runs["solver"].nunique() - len(runs)
    if absent:
        notes.append(f"The study lacks {counted(absent, 'run')}; profiles count them as failures.")
    for solver, errors in runs.dropna(subset="error").groupby("solver", sort=False)["error"]:
        notes.append(f"{solver} crashed in {counted(len(errors), 'run')}: {errors.iloc[0]}")
    for name, outside in runs.groupby("solver", sort=False)["outside"].sum().items():
        if outside:
            notes.append(f"{name} wasted {counted(outside, 'evaluation')} outside the box.")
    startless = int((~has_start.transform("any")).sum())
    if startless:
        effect = (
            "the ranking uses the strong profile, which measures against the worst solver"
            if strong
            else "profiles credit nobody there"
        )
        notes.append(f"The start has no finite value in {counted(startless, 'run')}: {effect}.")
    return notes


def counted(count: int, noun: str) -> str:
    """Such as `1 run` or `1,200 runs`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
