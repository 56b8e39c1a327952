"""The figures of the Search-11b notebooks of jsboige/CoursIA, and their spread over 300 seeds.

On the notebooks' own stream the reference prints what they print. The Rust engines, on another
stream, match what an independent implementation measured, within its sampling error.
"""

import essaim
import numpy as np
import pytest
from essaim import functions
from reference import classic, formulas
from reference.draws import DotNetDraws
from reference.search import Search

WIDE, RASTRIGIN_BOX = [(-5, 10)], [(-5.12, 5.12)]
SEEDS = 300


def notebook(engine, fun, bounds, seed, **options):
    search = Search(fun, bounds, max_iter=200)
    return search.run(engine, DotNetDraws(seed), updating="immediate", **options).best_after


def printed(digits):
    return {"rel": 0, "abs": 0.5 * 10.0**-digits}


def test_the_dot_net_stream():
    draws = DotNetDraws(42)
    expected = [0.6681064659115423, 0.14090729837348093, 0.12551828945312568]
    assert [draws.uniform() for _ in range(3)] == expected


@pytest.mark.parametrize("source", [formulas, functions])
def test_notebook_function_values(source):
    assert source.rosenbrock(np.array([1.2, 1])) == pytest.approx(19.4, **printed(6))
    assert source.rastrigin(np.array([3, -2])) == pytest.approx(13, **printed(6))
    assert source.ackley(np.array([2.5, -1.3])) == pytest.approx(8.772021, **printed(6))


def test_notebook_colony_on_sphere():
    best = notebook(classic.abc, functions.sphere, WIDE * 10, 42, limit=50)
    assert best[0] == pytest.approx(83.1339, **printed(4))
    assert best[200] < 1e-8


def test_notebook_colony_on_rosenbrock():
    best = notebook(classic.abc, formulas.rosenbrock, WIDE * 10, 7, limit=50)
    expected = [60008.790896, 9.932287, 6.186300, 3.536944, 2.358070, 2.308739]
    assert best[::40] == pytest.approx(expected, **printed(6))


@pytest.mark.parametrize(("limit", "mean"), [(50, 0.898165), (100, 1.126053), (200, 0.551718)])
def test_notebook_effect_of_the_limit(limit, mean):
    runs = [
        notebook(classic.abc, functions.rosenbrock, WIDE * 10, s, limit=limit) for s in (1, 7, 42)
    ]
    assert np.mean([best[200] for best in runs]) == pytest.approx(mean, **printed(6))


def test_notebook_swarm_on_rastrigin():
    best = notebook(classic.pso, formulas.rastrigin, RASTRIGIN_BOX * 2, 42)
    assert best[0] == pytest.approx(8.5486, **printed(4))
    assert best[40] == pytest.approx(1.767e-5, **printed(8))
    assert best[200] == 0


def over_seeds(solver, fun, bounds, **options):
    options |= {"variant": "classic", "updating": "immediate"}
    return np.array([solver(fun, bounds, seed=seed, **options).fun for seed in range(SEEDS)])


def assert_share(hits, expected):
    """Within three standard errors of the difference of two such samples."""
    error = np.sqrt(2 * expected * (1 - expected) / SEEDS)
    assert np.mean(hits) == pytest.approx(expected, abs=3 * error)


def test_colony_medians_by_limit():
    values = {
        limit: over_seeds(essaim.abc, functions.rosenbrock, WIDE * 10, max_iter=200, limit=limit)
        for limit in (5, 20, 50, 100, 200)
    }
    for limit, median in {20: 2.5, 50: 0.63, 100: 0.36, 200: 0.28}.items():
        assert_share(values[limit] < median, 0.5)
    assert np.median(values[5]) > 10 * np.median(values[20])


def test_colony_success_on_rastrigin():
    values = over_seeds(essaim.abc, functions.rastrigin, WIDE * 10, max_iter=200, limit=50)
    assert_share(values < 1e-3, 0.73)


@pytest.mark.parametrize(
    ("options", "share"),
    [
        ({"max_iter": 200}, 0.99),
        ({"max_iter": 40}, 0.13),
        ({"max_iter": 40, "inertia": (0.9, 0.4)}, 0.42),
    ],
    ids=str,
)
def test_swarm_success_on_rastrigin(options, share):
    values = over_seeds(essaim.pso, functions.rastrigin, RASTRIGIN_BOX * 2, **options)
    assert_share(values < 1e-4, share)


def medians_on_equal_budgets(fun):
    entrants = {
        essaim.sa: {"temperature": (100, 0.01), "step": 1 / 15},
        essaim.pso: {"population": 30},
        essaim.abc: {"population": 30, "limit": 50},
    }
    return {
        solver.__name__: np.median(over_seeds(solver, fun, WIDE * 5, max_evals=3000, **options))
        for solver, options in entrants.items()
    }


@pytest.mark.parametrize(
    ("name", "winner"), [("sphere", "pso"), ("ackley", "pso"), ("rastrigin", "sa")]
)
def test_winners_on_equal_budgets(name, winner):
    medians = medians_on_equal_budgets(functions.ALL[name])
    assert min(medians, key=medians.get) == winner


def test_rosenbrock_has_no_clear_winner_on_equal_budgets():
    first, second, _ = sorted(medians_on_equal_budgets(functions.rosenbrock).values())
    assert second < 1.5 * first
