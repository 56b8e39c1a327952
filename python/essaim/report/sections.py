"""The report of a study: the ranking and how sure it is, then the evidence, then the settings."""

from functools import partial
from os import PathLike

import numpy as np
import pandas as pd

from essaim import plot
from essaim.analysis import ranking, statistics
from essaim.analysis.results import Study
from essaim.export.tables import in_words
from essaim.report.page import Figure, Section, Table, write_page
from essaim.study.run import counted

_MOST_CURVES = 12
_MOST_PROBLEMS_DRAWN = 12
_MOST_PARTS = 40
_MOST_PARTS_DRAWN = 6
_TOLERANCE = 1e-3
_ALPHA = 0.05

_Parts = list[str | Figure | Table]


def write_report(study: Study, path: str | PathLike[str], title: str) -> None:
    quality = study.quality_profile()
    order = ranking.by_area(quality)
    tests, table = study.rank_tests(), study.table(baseline=order.index[0])
    drawn = study.select(order.index[:_MOST_CURVES]) if len(order) > _MOST_CURVES else study
    sections = [
        Section("Ranking", _ranking(study, order, quality.problems, tests)),
        Section("Sweep", _sweep(study)),
        Section("Profiles", _profiles(drawn, len(order))),
        Section("By dimension", _split(drawn, "dim", "{} variables")),
        Section("By group", _split(drawn, "group", "{}")),
        Section("Convergence", _convergence(drawn)),
        Section("Tables", _tables(study, table, tests, order.index[0])),
        Section("Settings", _settings(study)),
    ]
    write_page(path, title, [section for section in sections if section.parts])


def _ranking(study: Study, order: pd.DataFrame, problems: int, tests: pd.DataFrame) -> _Parts:
    friedman = study.friedman()
    table = order.assign(mean_rank=friedman.ranks)
    table = table.join(ranking.wins_and_losses(tests, study.solvers))
    table = table.join(study.common().summary(by="solver").filter(["success_rate", "seconds"]))
    table = table.dropna(axis=1, how="all")
    scope = (
        f"{counted(len(study.records), 'run')} of {counted(len(study.solvers), 'solver')} on "
        f"{counted(problems, 'problem')}"
    )
    scope += "." if problems == len(study.problems) else f", in {len(study.problems):,} instances."
    key = (
        f"Area: under the quality profile with r1 = {ranking.R1}; 1 is the best. Ahead of the "
        "next: on what share of resampled test sets. Mean rank: of its median, over the problems. "
        "Wins, losses: rank-sum tests against another solver on one problem, at the 5% level."
    )
    parts: _Parts = [*study.cautions(), *_too_few_runs(study, tests), Table(in_words(table), key)]
    if problems > 1 and len(order) > 1:
        scope += (
            f" Friedman's test that all the solvers rank alike gives p = {friedman.pvalue:.2g}."
        )
        if len(order) <= _MOST_CURVES:
            caption = "Mean ranks. A bar joins solvers that Nemenyi's test cannot tell apart."
            parts.append(Figure(partial(plot.critical_difference, study), caption))
    return [ranking.verdict(order, problems), scope, *parts]


def _too_few_runs(study: Study, tests: pd.DataFrame) -> list[str]:
    if tests.empty or tests["winner"].notna().any():
        return []
    needed = statistics.runs_needed(int(tests["problem"].value_counts().max()), _ALPHA)
    if study.runs.groupby(["function", "dim", "solver"]).size().max() >= needed:
        return []
    return [
        "There are too few runs for any rank-sum test to be won: with so many solvers, each needs "
        f"at least {needed} runs on a problem."
    ]


def _sweep(study: Study) -> _Parts:
    options = study.options
    parts: _Parts = [
        Figure(partial(plot.sweep, study, option), f"Median and quartiles against {option}.")
        for option in options
    ]
    if len(options) > 1:
        caption = f"The median for each {options[0]} and {options[1]}."
        parts.append(Figure(partial(plot.heatmap, study, options[0], options[1]), caption))
    return parts


def _profiles(study: Study, solvers: int) -> _Parts:
    quality = study.quality_profile()
    solved = f"Solved means leaving {_TOLERANCE:g} of the gap from the start to the best found."
    parts: _Parts = [
        Figure(
            partial(quality.plot, ranking.R1),
            "Quality profile: the share of runs that end within each precision of the best value "
            "found. Higher is better; accuracy is to the left, reliability to the right.",
        )
    ]
    if quality.problems > 1:  # one problem cannot be resampled
        parts.append(
            Figure(
                lambda ax: quality.test_set_profile().plot(ranking.R1, ax=ax),
                "Test set profile: the variance of the quality profile when the problems are "
                "resampled. Lower is surer.",
            )
        )
    if study.source != "table":
        parts += [
            Figure(
                lambda ax: study.performance_profile(_TOLERANCE).plot(ax=ax),
                f"Performance profile of evaluations. {solved}",
            ),
            Figure(
                lambda ax: study.data_profile(_TOLERANCE).plot(ax=ax), f"Data profile. {solved}"
            ),
        ]
    if solvers > len(study.solvers):
        parts.insert(0, f"From here, figures compare only the best {len(study.solvers)} solvers.")
    return parts


def _split(study: Study, by: str, title: str) -> _Parts:
    """The areas, and the quality profiles, for each value of the column `by`."""
    if not 1 < study.runs[by].nunique() <= _MOST_PARTS:
        return []
    profiles = {title.format(v): part.quality_profile() for v, part in study.split(by).items()}
    areas = pd.DataFrame(
        {name: pd.Series(q.area(ranking.R1), q.solvers) for name, q in profiles.items()},
        pd.Index(study.solvers, name="Solver"),
    )
    parts: _Parts = [Table(areas, "The area under each quality profile; 1 is the best.")]
    for name in _sample(list(profiles), _MOST_PARTS_DRAWN):
        caption = f"Quality profile, {name}: {counted(profiles[name].problems, 'problem')}."
        parts.append(Figure(partial(profiles[name].plot, ranking.R1), caption))
    return parts


def _convergence(study: Study) -> _Parts:
    if study.source == "table":
        return []
    parts: _Parts = [
        Figure(
            partial(plot.targets, study),
            "The share reached of 51 targets, from 1e2 to 1e-8 above the optimum, or above the "
            "best value found where that is not known.",
        )
    ]
    problems = study.table().index.tolist()
    if len(problems) > 1:
        caption = "All problems together: the median and quartiles of the runs."
        parts.append(Figure(partial(plot.convergence, study), caption))
    shown = _sample(problems, _MOST_PROBLEMS_DRAWN)
    if len(shown) < len(problems):
        parts.append(f"A sample of {len(shown)} of the {len(problems):,} problems follows.")
    for name in shown:
        caption = f"{name}: the median and quartiles of the runs."
        parts.append(Figure(partial(plot.convergence, study, name), caption))
    return parts


def _tables(study: Study, table: pd.DataFrame, tests: pd.DataFrame, best: str) -> _Parts:
    parts: _Parts = [
        Table(
            table.rename_axis("Problem"),
            "By function: the mean and deviation of the gap to the optimum. The least mean is "
            "bold, unless it lost a test. The marks say whether a solver is better than "
            f"{best} (+), worse, or neither (=). "
            "With no known optimum it is the value, or over instances the gap to the best found.",
        ),
        Table(
            in_words(study.short_summary()),
            "Final values by problem and solver, less any optimum shown. Success means "
            "reaching a set target, or with none, coming within 1e-8 of the optimum or of the best "
            "value found.",
        ),
    ]
    if len(study.solvers) > _MOST_CURVES:  # the pairs grow as the square of the solvers
        tests = tests[(tests["first"] == best) | (tests["second"] == best)]
    if len(tests):
        caption = "Rank-sum tests, with Holm's correction within each problem."
        parts.append(Table(in_words(tests), caption))
    crashes = study.runs.dropna(subset="error")[["solver", "problem", "seed", "nfev", "error"]]
    if len(crashes):
        caption = "Runs that crashed. Each keeps the best that it had found."
        parts.append(Table(in_words(crashes), caption))
    return parts


def _settings(study: Study) -> _Parts:
    seeds = sorted({run.seed for run in study.records})
    in_a_row = len(seeds) > 2 and seeds[-1] - seeds[0] + 1 == len(seeds)
    listed = f"{seeds[0]} to {seeds[-1]}" if in_a_row else ", ".join(map(str, seeds))
    settings = pd.DataFrame({"Seeds": listed, **study.settings}.items(), columns=["Name", "Value"])
    of_problems = settings["Name"].str.startswith("Problem ")
    tables = [
        Table(settings[~of_problems], "Versions and solvers."),
        Table(settings[of_problems], "The box, optimum and budget of each problem."),
    ]
    return [table for table in tables if len(table.frame)]


def _sample(names: list[str], most: int) -> list[str]:
    """At most so many, evenly spread."""
    places = np.unique(np.linspace(0, len(names) - 1, min(most, len(names))).round().astype(int))
    return [names[place] for place in places]
