"""The report of a study: the ranking and how sure it is, then the evidence, then the settings."""

from functools import partial
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from essaim import plot
from essaim.analysis import ranking
from essaim.analysis.ranking import counted
from essaim.report.page import Figure, Section, Table, write_page

if TYPE_CHECKING:
    from essaim.analysis.results import Study

_MOST_CURVES = 12
_MOST_PROBLEMS_DRAWN = 12
_TOLERANCE = 1e-3

_Parts = list[str | Figure | Table]


def write_report(study: "Study", path: str | PathLike[str], title: str) -> None:
    order = study.ranking()
    tests = study.rank_tests()
    drawn = study.select(order.index[:_MOST_CURVES]) if len(order) > _MOST_CURVES else study
    sections = [
        Section("Ranking", _ranking(study, order, tests)),
        Section("Sweep", _sweep(study)),
        Section("Profiles", _profiles(drawn, len(order))),
        Section("Convergence", _convergence(drawn)),
        Section("Tables", _tables(study, tests, order.index[0])),
        Section("Settings", _settings(study)),
    ]
    write_page(path, title, [section for section in sections if section.parts])


def _ranking(study: "Study", order: pd.DataFrame, tests: pd.DataFrame) -> _Parts:
    friedman = study.friedman()
    decided = tests.dropna(subset="winner")
    losers = decided["first"].where(decided["first"] != decided["winner"], decided["second"])
    pooled = study.summary(by="solver")
    table = order.assign(
        mean_rank=friedman.ranks,
        wins=decided["winner"].value_counts().reindex(order.index, fill_value=0),
        losses=losers.value_counts().reindex(order.index, fill_value=0),
        success_rate=pooled["success_rate"],
        seconds=pooled["seconds"],
    )
    problems = len(study.problems)
    scope = (
        f"{counted(len(study.records), 'run')} of {counted(len(study.solvers), 'solver')} on "
        f"{counted(problems, 'problem')}."
    )
    if problems > 1 and len(order) > 1:
        scope += (
            f" Friedman's test that all the solvers rank alike gives p = {friedman.pvalue:.2g}."
        )
    key = (
        f"area: under the quality profile with r1 = {ranking.R1}; 1 is the best. beats_next: the "
        "share of resampled test sets on which the solver stays above the next. mean_rank: of its "
        "median, over the problems. wins, losses: rank-sum tests that it wins or loses against "
        "another solver on one problem, at the 5% level. seconds: the mean of a run."
    )
    notes = ranking.cautions(study.runs, study.lacks_starts)
    return [ranking.verdict(order, problems), scope, *notes, Table(table, key)]


def _sweep(study: "Study") -> _Parts:
    options = study.options
    parts: _Parts = [
        Figure(partial(plot.sweep, study, option), f"Median and quartiles against {option}.")
        for option in options
    ]
    if len(options) > 1:
        caption = f"The median for each {options[0]} and {options[1]}."
        parts.append(Figure(partial(plot.heatmap, study, options[0], options[1]), caption))
    return parts


def _profiles(study: "Study", solvers: int) -> _Parts:
    quality = study.quality_profile(strong=study.lacks_starts)
    solved = f"Solved means leaving {_TOLERANCE:g} of the gap from the start to the best found."
    parts: _Parts = [
        Figure(
            lambda ax: quality.plot(ranking.R1, ax=ax),
            "Quality profile: the share of runs that end within each precision of the best value "
            "found. Higher is better; accuracy is to the left, reliability to the right.",
        ),
        Figure(
            lambda ax: quality.test_set_profile().plot(ranking.R1, ax=ax),
            "Test set profile: the variance of the quality profile when the problems are "
            "resampled. Lower is surer.",
        ),
        Figure(
            lambda ax: study.performance_profile(_TOLERANCE).plot(ax=ax),
            f"Performance profile of evaluations. {solved}",
        ),
        Figure(lambda ax: study.data_profile(_TOLERANCE).plot(ax=ax), f"Data profile. {solved}"),
    ]
    if len(study.problems) == 1:
        del parts[1]  # one problem cannot be resampled
    if solvers > len(study.solvers):
        parts.insert(0, f"From here, figures compare only the best {len(study.solvers)} solvers.")
    return parts


def _convergence(study: "Study") -> _Parts:
    parts: _Parts = [
        Figure(
            partial(plot.targets, study),
            "The share reached of 51 targets, from 1e2 to 1e-8 above the optimum, or above the "
            "best value found where that is not known.",
        )
    ]
    problems = study.problems
    if len(problems) > 1:
        caption = "All problems together: the median and quartiles of the runs."
        parts.append(Figure(partial(plot.convergence, study), caption))
    places = np.unique(np.linspace(0, len(problems) - 1, _MOST_PROBLEMS_DRAWN).round().astype(int))
    if len(places) < len(problems):
        parts.append(f"A sample of {len(places)} of the {len(problems):,} problems follows.")
    for name in (problems[place] for place in places):
        caption = f"{name}: the median and quartiles of the runs."
        parts.append(Figure(partial(plot.convergence, study, name), caption))
    return parts


def _tables(study: "Study", tests: pd.DataFrame, best: str) -> _Parts:
    parts: _Parts = [
        Table(
            study.summary(),
            "Final values by problem and solver. Success means coming within 1e-8 of the optimum, "
            "or of the best value found; ert is the expected number of evaluations to succeed.",
        )
    ]
    if len(study.solvers) > _MOST_CURVES:  # the pairs grow as the square of the solvers
        tests = tests[(tests["first"] == best) | (tests["second"] == best)]
    if len(tests):
        caption = (
            "Rank-sum tests, with Holm's correction within each problem. effect is the chance "
            "that a run of the first beats one of the second."
        )
        parts.append(Table(tests, caption))
    crashes = study.runs.dropna(subset="error")[["solver", "problem", "seed", "nfev", "error"]]
    if len(crashes):
        parts.append(Table(crashes, "Runs that crashed. Each keeps the best that it had found."))
    return parts


def _settings(study: "Study") -> _Parts:
    seeds = sorted({run.seed for run in study.records})
    in_a_row = len(seeds) > 2 and seeds[-1] - seeds[0] + 1 == len(seeds)
    listed = f"{seeds[0]} to {seeds[-1]}" if in_a_row else ", ".join(map(str, seeds))
    settings = pd.DataFrame({"Seeds": listed, **study.settings}.items(), columns=["name", "value"])
    of_problems = settings["name"].str.startswith("Problem ")
    tables = [
        Table(settings[~of_problems], "Versions and solvers."),
        Table(settings[of_problems], "The box, optimum and budget of each problem."),
    ]
    return [table for table in tables if len(table.frame)]
