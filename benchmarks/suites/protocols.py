"""The measures that are more than one score on one budget. Each prints its own table."""

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from harness import print_table

from suites import bbob, ours, real, statements
from suites.cases import Case, cases_of, check_clock, describe, run_of, run_with, solvers_of
from suites.peers import NOISY_PEERS
from suites.statements import NOISY_TARGETS, Objective, Statement
from suites.task import BBOB_TARGETS, Floats, Suite, gap_after, stream

DEFAULT_BUDGET = 5000
BBOB = Suite(bbob.plain, BBOB_TARGETS, 2000, 200, [], instances=3)
SMOOTH = ["f01", "f02", "f10", "f11"]
Scores = Mapping[tuple[str, str], Floats]
"""By row and column, a score for each case; NaN for a case that is left out."""


def _scores(gaps: Sequence[float], targets: Floats = BBOB_TARGETS) -> Floats:
    return (np.array(gaps)[:, None] <= targets).mean(axis=1)


def _print(title: str, scores: Scores, cases: Sequence[Case], cli: Namespace) -> None:
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*scores, strict=True))
    names = np.array([case.task.name for case in cases])

    def cells(row: str, chosen: object = ...) -> Iterator[str]:
        for column in columns:
            values = scores.get((row, column), np.full(len(cases), np.nan))[chosen]
            yield "" if np.isnan(values).all() else f"{np.nanmean(values):.3f}"

    table = [[row, *cells(row)] for row in rows]
    if cli.each:
        each = dict.fromkeys(names)
        table += [[f"{row}, {name}", *cells(row, names == name)] for row in rows for name in each]
    print_table(f"{title}: {describe(cases, cli)}", ["", *columns], table)


def _final_scores(solver: str, cases: Sequence[Case], cli: Namespace) -> Floats:
    return _scores([gap_after(c.task, run_of(solver, c, cli), c.budget) for c in cases])


def _gap_of(case: Case) -> Objective:
    return lambda points: case.task.fun(points) - case.task.optimum


def _ours(cli: Namespace) -> list[str]:
    return [solver for solver in solvers_of([], cli) if solver in ours.METHODS]


def _returned_gap(solver: str, case: Case, name: str, cli: Namespace) -> float:
    """The true gap at the point returned; infinite if it is infeasible, or the call refused."""
    check_clock(cli)
    statement: Statement = statements.restatements(case.task.solution, stream("", case.seed))[name]
    gap = _gap_of(case)
    options = {
        "max_evals": case.budget,
        "target": statement.shown(np.array([statements.SOLVED]))[0],
        **statement.options,
        **dict(cli.options),
    }
    try:
        result = ours.solve(
            solver, statement.objective(gap), statement.bounds, case.seed, **options
        )
    except (TypeError, ValueError) as error:
        if hasattr(error, "partial_result"):
            raise
        return np.inf
    # The small equality is in units of 1e-9, and must hold to a millionth of that.
    feasible = np.isfinite(result.fun) and result.maxcv <= 1e-15
    return gap(statement.plain(result.x[None]))[0] if feasible else np.inf


def restated(cli: Namespace) -> None:
    """Each statement's score, and its ratio to the plain one's on the same functions."""
    names = statements.restatements(np.zeros(2), stream(""))
    chosen = [name for name in names if any(word in name for word in cli.rows or [""])]
    for solver in _ours(cli):
        scores = {}
        for budget in cli.budget or (200, 2000):
            cases = cases_of(BBOB, cli, (cli.dim or [5])[0], budget)
            for name in dict.fromkeys(["plain", *chosen]):
                out = np.array([c.task.name == "f05" for c in cases])
                out &= name in statements.ANOTHER_BOX
                row = np.full(len(cases), np.nan)
                kept = [cases[i] for i in np.flatnonzero(~out)]
                row[~out] = _scores([_returned_gap(solver, case, name, cli) for case in kept])
                scores[name, f"{budget} d"] = row
                scores[name, f"ratio at {budget} d"] = (
                    row / scores["plain", f"{budget} d"][~out].mean()
                )
        _print(f"restated, {solver}", scores, cases, cli)


def noisy(cli: Namespace) -> None:
    """Three kinds of noise, and under the first the error of `fun` in standard deviations."""
    budget = (cli.budget or [1000])[0]
    cases = cases_of(replace(BBOB, instances=8), cli, (cli.dim or [5])[0], budget)
    cases = [case for case in cases if case.task.name in statements.NOISY_FUNCTIONS]
    kinds = [k for k in statements.noises(stream("")) if any(w in k for w in cli.rows or [""])]
    scores = {}
    for solver in solvers_of(list(NOISY_PEERS), cli):
        errors = []
        for kind in kinds:
            gaps = []
            for case in cases:
                check_clock(cli)
                gap, bounds = _gap_of(case), case.task.bounds
                shown = statements.noises(stream(kind, case.seed))[kind]
                fun = Statement(bounds, shown=shown).objective(gap)
                if solver in NOISY_PEERS:
                    x, value = NOISY_PEERS[solver](fun, bounds, case.budget, case.seed), np.nan
                else:
                    options = {"max_evals": case.budget, **dict(cli.options)}
                    result = ours.solve(solver, fun, bounds, case.seed, **options)
                    x, value = result.x, result.fun
                gaps.append(gap(x[None])[0])
                if kind == "additive":
                    errors.append(abs(value - gaps[-1]) / statements.ADDITIVE_NOISE)
            scores[solver, kind] = _scores(gaps, NOISY_TARGETS)
        scores[solver, "mean"] = np.mean([scores[solver, kind] for kind in kinds], axis=0)
        scores[solver, "median error of fun"] = np.full(len(cases), np.median(errors or np.nan))
    _print(f"noisy, {budget:,} d evaluations", scores, cases, cli)


def unstopped(cli: Namespace) -> None:
    """A call with no stopping rule, beside one that is given the whole default budget."""
    cases = cases_of(BBOB, cli, (cli.dim or [5])[0], DEFAULT_BUDGET)
    smooth = np.isin([case.task.name for case in cases], SMOOTH)
    scores = {}
    for solver in _ours(cli):
        options = dict(cli.options)
        ends = [ours.solve(solver, _gap_of(c), c.task.bounds, c.seed, **options) for c in cases]
        spent = np.array([end.nfev / case.budget for end, case in zip(ends, cases, strict=True)])
        scores[solver, "no rule"] = _scores([end.fun for end in ends])
        scores[solver, "whole budget"] = _final_scores(solver, cases, cli)
        scores[solver, "share spent"] = spent
        scores[solver, "on one smooth minimum"] = np.where(smooth, spent, np.nan)
    _print("unstopped", scores, cases, cli)


def few(cli: Namespace) -> None:
    """Small budgets, each a run of its own; and a run at the default budget, read early."""
    for dim in cli.dim or (5, 10):
        scores = {}
        for solver in solvers_of(["cobyqa", "slsqp", "lq-cma"], cli):
            for budget in cli.budget or (10, 25, 50, 200):
                cases = cases_of(BBOB, cli, dim, budget)
                scores[solver, f"{budget} d"] = _final_scores(solver, cases, cli)
            if solver in ours.METHODS and not cli.budget:
                unaware = partial(ours.ask_and_tell, solver, dict(cli.options), 1)
                cases = cases_of(BBOB, cli, dim, 25)
                gaps = [gap_after(c.task, run_with(unaware, c), c.budget) for c in cases]
                scores[solver, "default, after 25 d"] = _scores(gaps)
        _print("few", scores, cases, cli)


def workers(cli: Namespace) -> None:
    """So many rounds of W evaluations each. A batch of n points takes ceil(n / W) rounds."""
    serial = cases_of(BBOB, cli, (cli.dim or [10])[0], 0)
    scores = {}
    for solver in solvers_of(["pycma"], cli):
        for shape in cli.rows or ("8x50", "32x50", "128x50", "32x200", "128x200"):
            width, rounds = map(int, shape.split("x"))
            cases = [case._replace(budget=width * rounds, width=width) for case in serial]
            scores[solver, shape] = _final_scores(solver, cases, cli)
    _print("workers x rounds", scores, serial, cli)


def real_problems(cli: Namespace) -> None:
    """The chance that a run ends below one of a peer's on the same problem, with ties as half."""
    suite = replace(BBOB, tasks=real.tasks, targets=np.array([-np.inf]), instances=4)
    budget = (cli.budget or [2000])[0]
    cases = cases_of(suite, cli, 0, budget)
    solvers = dict.fromkeys([*solvers_of(["biteopt", "ipop-cma"], cli), "arrde"])
    ends = {s: np.array([run_of(s, case, cli).fun for case in cases]) for s in solvers}
    names = np.array([case.task.name for case in cases])

    def chances(mine: Floats, theirs: Floats) -> Floats:
        tied = np.isclose(mine[:, None], theirs, rtol=1e-8, atol=1e-8)
        wins = np.where(tied, 0.5, mine[:, None] < theirs)
        return wins.mean(axis=1, where=names[:, None] == names)

    scores = {
        (solver, f"below {peer}"): chances(ends[solver], ends[peer])
        for solver in _ours(cli)
        for peer in solvers
        if peer not in ours.METHODS
    }
    _print(f"real, {budget:,} d evaluations", scores, cases, cli)


PROTOCOLS = {
    "restated": restated,
    "noisy": noisy,
    "unstopped": unstopped,
    "few": few,
    "workers": workers,
    "real": real_problems,
}
