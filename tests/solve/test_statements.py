"""The right answer however a problem is stated: start points, bounds, integers, constraints."""

import math

import essaim
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, NonlinearConstraint, milp
from solve.support import Recorder

SOLVERS = [essaim.minimize, essaim.pso, essaim.abc, essaim.sa]
NO_BOUND = (None, None)


def seeded(solver, **defaults):
    return lambda *problem, **options: solver(*problem, **(defaults | options))


@pytest.fixture(params=SOLVERS, ids=lambda solver: solver.__name__)
def solve(request):
    """Each solver with its default budget, and a seed of its own."""
    return seeded(request.param, seed=SOLVERS.index(request.param))


@pytest.fixture(params=[*SOLVERS, None], ids=["minimize", "pso", "abc", "sa", "small_budget"])
def solve_any(request):
    """The same, and a budget so small that `minimize` uses the surrogate."""
    if request.param is None:
        return seeded(essaim.minimize, seed=4, max_evals=300)
    return seeded(request.param, seed=SOLVERS.index(request.param))


def bowl(centre, units=None):
    """A tilted quadratic that is 0 at `centre`. By default each unit is the centre's size."""
    centre = np.array(centre, dtype=float)
    units = np.abs(centre) if units is None else np.array(units, dtype=float)

    def fun(x):
        z = (x - centre) / units
        return float(z @ z + z.sum() ** 2)

    return fun


class TestStartPoints:
    @pytest.mark.parametrize(
        "bounds",
        [
            None,
            [(0, None), (0, np.inf), (None, 0)],
            [(0, 1e6), (0, 1), (-1e12, 0)],
            [(-1e25, 1e25)] * 3,
            [(-np.finfo(float).max, np.finfo(float).max)] * 3,
        ],
        ids=["absent", "one_sided", "loose", "huge", "largest_float"],
    )
    @pytest.mark.filterwarnings("ignore:overflow")  # The objective's own, in the widest box.
    def test_each_variable_is_searched_at_the_scale_of_its_start(self, solve_any, bounds):
        best = [4.7e3, 2.2e-12, -3e8]
        result = solve_any(bowl(best), bounds, x0=[1e3, 1e-12, -1e8])
        assert result.success
        np.testing.assert_allclose(result.x, best, rtol=1e-4)

    @pytest.mark.parametrize(
        "best, x0, bounds",
        [
            ([5e5, -3e4], [0, 0], None),
            ([5e-9, -3e-7], [0, 0], None),
            ([2, 3], [1e-20, 1e-17], None),
            ([-200, 3], [1, -1], None),
            ([2, 3], [1, 1e4], [(1, None), (None, 1e4)]),
        ],
        ids=[
            "zero_to_large",
            "zero_to_tiny",
            "nearly_zero",
            "wrong_signs",
            "on_walls",
        ],
    )
    def test_a_poor_start_is_left_behind(self, solve_any, best, x0, bounds):
        np.testing.assert_allclose(solve_any(bowl(best), bounds, x0=x0).x, best, rtol=1e-4)

    def test_a_start_of_zeros_may_hide_unlike_scales(self, solve_any):
        result = solve_any(bowl([5e-9, 3e7]), [(0, None)] * 2, x0=[0, 0])
        np.testing.assert_allclose(result.x, [5e-9, 3e7], rtol=1e-4)

    @settings(max_examples=40)
    @given(
        decades=st.lists(st.integers(-10, 10), min_size=1, max_size=3),
        side=st.sampled_from([NO_BOUND, (0, None), (0, 1e12), (-1e12, 1e12)]),
        batch_size=st.sampled_from([1, 8]),
        seed=st.integers(0, 2**32),
    )
    def test_a_small_budget_finds_each_magnitude(self, decades, side, batch_size, seed):
        best = 3 * 10.0 ** np.array(decades)
        options = {"batch_size": batch_size, "max_evals": 100 + 150 * len(best), "seed": seed}
        if None in side:
            options["x0"] = 0 * best
        result = essaim.minimize(bowl(best), [side] * len(best), **options)
        np.testing.assert_allclose(result.x, best, rtol=1e-3)

    def test_a_start_may_be_many_decades_too_large(self, solve):
        np.testing.assert_allclose(solve(bowl([2, 3]), x0=[1e12, -1e10]).x, [2, 3], rtol=1e-4)

    def test_a_slope_with_no_bound_is_called_unbounded(self, solve):
        assert "unbounded" in solve(lambda x: x[0], x0=[1.0]).message

    def test_a_large_offset_does_not_set_the_precision(self, solve_any):
        timestamp, julian_day = 1.7e9, 2.4e6
        fun = bowl([timestamp + 3, julian_day + 0.01], units=[1, 0.01])
        assert solve_any(fun, x0=[timestamp, julian_day]).fun < 1e-6

    def test_an_optimum_on_the_only_wall(self, solve_any):
        result = solve_any(lambda x: x[0] + (x[1] - 2) ** 2, [(3, None), NO_BOUND], x0=[10, 10])
        assert result.x == pytest.approx([3, 2], abs=1e-4)

    def test_the_worst_of_several_starts_gets_a_search_too(self, solve_any):
        broad, narrow = bowl([0, 0, 0], [1] * 3), bowl([30, -40, 10], [0.01] * 3)
        starts = [[1, 1, 1], [5, 5, 5], [30.1, -40.1, 10.1]]
        fun = Recorder(lambda x: min(broad(x), narrow(x) - 1))
        result = solve_any(fun, [(-100, 100)] * 3, x0=starts)
        np.testing.assert_array_equal(fun.points[:3], starts)
        assert fun.values[2] > max(fun.values[:2])
        assert result.fun == pytest.approx(-1, abs=1e-6)

    def test_a_start_in_the_small_region_that_works(self, solve):
        """The least of a plane over a ball lies on the edge, beyond which every point fails."""
        centre, slope = np.array([7.0, -2, 4, 1]), np.array([1.0, -2, 2, 4])

        def fun(x):
            offset = x - centre
            return slope @ offset if offset @ offset < 0.01 else math.nan

        assert solve(fun, [(-10, 10)] * 4, x0=centre, max_evals=8_000).fun < -0.49

    @settings(max_examples=40)
    @given(
        solver=st.sampled_from(SOLVERS),
        decades=st.lists(st.integers(-30, 30), min_size=1, max_size=4),
        factor=st.floats(0.2, 5),
        side=st.sampled_from([NO_BOUND, (0, None), (0, 1e40), (-1e40, 1e40)]),
        seed=st.integers(0, 2**32),
    )
    def test_a_rough_guess_is_enough_in_any_units(self, solver, decades, factor, side, seed):
        best = 3 * 10.0 ** np.array(decades)
        result = solver(bowl(best), [side] * len(best), x0=factor * best, seed=seed)
        np.testing.assert_allclose(result.x, best, rtol=1e-4)


class TestBoxes:
    @pytest.mark.parametrize(
        "best, side",
        [
            ([3, -0.02, 500], (-1e12, 1e12)),
            ([3e-4, 20, 5e6], (0, 1e12)),
            ([-3e-4, -20], (-1e12, 0)),
            ([3, -0.5], (-1, 1e15)),
        ],
        ids=["round_zero", "positive", "negative", "lopsided"],
    )
    def test_a_very_wide_box_needs_no_start(self, solve_any, best, side):
        np.testing.assert_allclose(solve_any(bowl(best), [side] * len(best)).x, best, rtol=1e-3)

    @pytest.mark.parametrize("batch_size", [8, 16])
    @pytest.mark.parametrize("best", [[3, -2, 5], [3e10, -2e11, 5e9]], ids=["near", "far"])
    def test_a_few_wide_rounds_do_in_a_very_wide_box(self, best, batch_size):
        options = {"batch_size": batch_size, "max_evals": 600, "seed": 1}
        assert essaim.minimize(bowl(best), [(-1e12, 1e12)] * 3, **options).fun < 1e-6

    def test_a_well_near_zero_is_found_in_a_box_that_is_flat_elsewhere(self, solve_any):
        depth = bowl([4, -20], units=[5, 25])
        result = solve_any(lambda x: -math.exp(-depth(x)), [(-1e8, 1e8)] * 2)
        assert result.fun == pytest.approx(-1)

    def test_a_few_evaluations_find_the_right_decade(self, solve):
        result = solve(lambda x: abs(math.log10(x[0] / 4e-5)), [(1e-9, 1e3)], max_evals=50)
        assert result.fun < 0.5

    @pytest.mark.parametrize("x0", [None, [-3, 3, 0, 3]], ids=["no_start", "across_the_seam"])
    def test_angles_do_not_stop_at_the_seam(self, solve, x0):
        best = np.array([3.13, -3.1, 0.3, -3.14])
        result = solve(lambda x: np.sum(1 - np.cos(x - best)), [(-np.pi, np.pi)] * 4, x0=x0)
        assert result.x == pytest.approx(best, abs=1e-4)

    @pytest.mark.parametrize("lower", [0, 0.01])
    def test_a_bound_at_zero_does_not_slow_an_ordinary_descent(self, solve, lower):
        centre = 2 + np.sin(1.3 * np.arange(60))

        def chain(x):
            return np.sum(np.hypot(1, x - centre) - 1) + 3 * np.sum(np.diff(x - centre) ** 2)

        assert solve(chain, [(lower, 9)] * 60, max_evals=70 * 60).fun < 1e-6

    def test_shares_that_sum_to_one(self, solve):
        risks, whole = np.arange(1.0, 31), LinearConstraint(np.ones(30), 1, 1)
        result = solve(lambda x: risks @ x**2, [(0, 1)] * 30, constraints=whole, max_evals=3_000)
        assert result.success
        assert result.fun == pytest.approx(1 / np.sum(1 / risks))

    def test_a_sphere_in_a_thousand_variables_takes_ten_evaluations_each(self, solve):
        centre = np.random.default_rng(0).uniform(-4, 4, 1_000)
        result = solve(
            lambda points: np.sum((points - centre) ** 2, axis=1),
            [(-5, 5)] * 1_000,
            vectorized=True,
            max_evals=10_000,
        )
        assert result.fun < 1e-6

    def test_a_value_may_come_in_the_array_of_another_library(self, solve):
        class Tensor:
            def __init__(self, values):
                self.values = values

            def __array__(self, dtype=None, copy=None):
                return np.asarray(self.values, dtype=dtype)

        result = solve(lambda x: Tensor((x - 2) ** 2), [(0, 9)], max_evals=150)
        assert result.x == pytest.approx([2], abs=1e-4)


class TestIntegers:
    @pytest.mark.parametrize(
        "best, side",
        [
            ([123_456_789_012_345, -77], (-1e15, 1e15)),
            ([87_654_321, -4_321, 5], (-1e9, 1e9)),
            (list(range(100, 4_000, 330)), (0, 5_000)),
        ],
        ids=["widest", "wide", "many"],
    )
    def test_any_range_is_solved_exactly(self, solve, best, side):
        fun = bowl(best, units=1)
        assert solve(fun, [side] * len(best), integrality=True, target=0).x.tolist() == best

    def test_the_widest_range_on_a_small_budget(self):
        best = [123_456_789_012_345, -77]
        result = essaim.minimize(
            bowl(best, units=1), [(-1e15, 1e15)] * 2, integrality=True, max_evals=600, seed=1
        )
        assert result.x.tolist() == best

    def test_without_bounds(self, solve_any):
        result = solve_any(bowl([4_321, -77], units=1), x0=[0, 0], integrality=True, target=0)
        assert result.x.tolist() == [4_321, -77]

    def test_a_real_variable_beside_a_wide_integer(self, solve_any):
        fun = bowl([4_321_987, 1e-3], units=[1e3, 1e-3])
        result = solve_any(fun, [(1, 1e8), (0, 1)], integrality=[True, False])
        assert result.x[0] == 4_321_987
        assert result.x[1] == pytest.approx(1e-3, rel=1e-4)

    def test_a_lattice_of_failures(self, solve_any):
        smooth = bowl([700, 301], units=1)
        result = solve_any(
            lambda x: smooth(x) if x.sum() % 3 else math.nan,
            [(0, 1_000)] * 2,
            integrality=True,
            target=0,
        )
        assert result.x.tolist() == [700, 301]

    @pytest.mark.parametrize("high", [4, 100])
    def test_an_optimum_that_fails_once_is_tried_again(self, solve, high):
        smooth, failures = bowl([3, 1], units=1), [math.nan]

        def fun(x):
            return failures.pop() if failures and smooth(x) == 0 else smooth(x)

        assert solve(fun, [(0, high)] * 2, integrality=True).x.tolist() == [3, 1]
        assert not failures

    def test_minus_zero_is_zero(self, solve):
        fun = Recorder(lambda x: -x[0] - x[1])
        result = solve(fun, [(-1, 1)] * 2, integrality=True, x0=[-0.0, -0.0], noisy=False)
        assert result.x.tolist() == [1, 1]
        assert len({tuple(x) for x in fun.points}) == result.nfev == 9

    @settings(max_examples=40)
    @given(
        solver=st.sampled_from(SOLVERS),
        best=st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=3),
        below=st.integers(0, 10**12),
        above=st.integers(0, 10**12),
        seed=st.integers(0, 2**32),
    )
    def test_points_are_whole_and_the_best_is_found(self, solver, best, below, above, seed):
        lower, upper = np.subtract(best, below), np.add(best, above)
        fun = Recorder(lambda x: np.sum((x - best) ** 2))
        bounds = list(zip(lower, upper, strict=True))
        assert solver(fun, bounds, integrality=True, target=0, seed=seed).x.tolist() == best
        points = np.array(fun.points)
        assert np.all((points == points.round()) & (lower <= points) & (points <= upper))


class TestConstraints:
    CENTRE = np.array([300.0, -70, 5])

    def distance2(self, x):
        return (x - self.CENTRE) @ (x - self.CENTRE)

    def test_a_constraint_leads_to_where_the_objective_is_defined(self, solve_any):
        """The ball is a billionth of the box."""

        def barrier(x):
            margin = 1 - self.distance2(x)
            return x[0] - math.log(margin) if margin > 0 else math.nan

        ball = NonlinearConstraint(self.distance2, -np.inf, 1)
        result = solve_any(barrier, [(-1e3, 1e3)] * 3, constraints=ball)
        assert result.success
        assert result.x - self.CENTRE == pytest.approx([1 - math.sqrt(2), 0, 0], abs=1e-2)

    def test_keep_feasible_finds_a_small_region_without_the_objective(self, solve_any):
        fun = Recorder(lambda x: x[0])
        ball = NonlinearConstraint(self.distance2, -np.inf, 1, keep_feasible=True)
        result = solve_any(fun, [(-1e3, 1e3)] * 3, constraints=ball, target=299.0001)
        assert result.success
        assert max(map(self.distance2, fun.points)) <= 1
        assert len(fun.points) == result.nfev

    def test_keep_feasible_spares_an_objective_that_would_raise(self, solve_any):
        def negative_entropy(x):
            return sum(share * math.log(share) for share in [*x, 1 - x.sum()])

        simplex = LinearConstraint(np.ones(4), -np.inf, 1 - 1e-9, keep_feasible=True)
        result = solve_any(negative_entropy, [(1e-9, 1)] * 4, constraints=simplex)
        assert result.x == pytest.approx([0.2] * 4, abs=1e-3)

    @pytest.mark.parametrize(
        "margin, best", [(np.inf, [-2, 3]), (-np.inf, [0, 2]), (np.nan, [0, 2])]
    )
    def test_only_a_margin_of_plus_infinity_is_met(self, solve, margin, best):
        clearance = {"type": "ineq", "fun": lambda x: margin if x[0] < 0 else 2 - x[1]}
        result = solve(
            lambda x: (x[0] + 2) ** 2 + (x[1] - 3) ** 2,
            [(-5, 5)] * 2,
            constraints=clearance,
            max_evals=3_000,
        )
        assert result.success
        assert result.x == pytest.approx(best, abs=1e-3)

    @pytest.mark.parametrize("unit", [1e-20, 1e-9, 1e9])
    def test_an_equality_on_variables_in_any_units(self, solve, unit):
        plane = LinearConstraint([1, 2, 3], 7 * unit, 7 * unit)
        box = [(0, 10 * unit)] * 3
        result = solve(lambda x: np.sum((x / unit) ** 2), box, constraints=plane, max_evals=2_000)
        assert result.success
        assert result.x / unit == pytest.approx([0.5, 1, 1.5], abs=1e-3)

    @pytest.mark.parametrize("unit", [1e-20, 1e-9, 1e9])
    def test_an_equality_whose_values_are_in_any_units(self, solve, unit):
        area = {"type": "eq", "fun": lambda x: unit * (x[0] * x[1] - 3)}
        result = solve(np.sum, [(0.1, 10)] * 2, constraints=area, max_evals=1_500)
        assert result.success
        assert result.x == pytest.approx([math.sqrt(3)] * 2, abs=1e-3)

    @pytest.mark.parametrize("batch_size", [None, 8])
    @pytest.mark.parametrize("unit", [1e9, 1e20])
    def test_equalities_in_huge_units_hold_as_nearly_as_they_can(self, solve, unit, batch_size):
        matrix = np.array([[1.1, 2.3, 0.7, 1.9], [0.4, -1.3, 2.2, 0.1], [2.1, 0.2, -0.9, 1.3]])
        totals = np.array([7.1, 3.3, 4.7])
        balance = {"type": "eq", "fun": lambda x: (unit * matrix) @ x - unit * totals}
        options = {"constraints": balance, "batch_size": batch_size, "max_evals": 1_500}
        result = solve(lambda x: x @ x, [(0, 10)] * 4, **options)
        assert result.success
        assert result.x == pytest.approx(np.linalg.pinv(matrix) @ totals, abs=1e-4)
        assert result.maxcv == np.abs(balance["fun"](result.x)).max() < 1e-11 * unit

    def test_no_descent_crawls_along_equalities(self):
        matrix = np.array([[1.1, 2.3, 0.7, 1.9], [0.4, -1.3, 2.2, 0.1], [2.1, 0.2, -0.9, 1.3]])
        totals = np.array([7.1, 3.3, 4.7])
        options = {"constraints": LinearConstraint(matrix, totals, totals), "max_evals": 600}
        for seed in range(200):
            result = essaim.pso(lambda x: x @ x, [(0, 10)] * 4, seed=seed, **options)
            assert result.x == pytest.approx(np.linalg.pinv(matrix) @ totals, abs=1e-4), seed

    @pytest.mark.parametrize("guess", [0, 1])
    def test_a_transport_problem_from_a_guess_that_is_far_too_small(self, guess):
        random = np.random.default_rng(0)
        costs, demands = random.uniform(1, 20, 60), random.uniform(60, 200, 10)
        sent, received = np.kron(np.eye(6), np.ones(10)), np.kron(np.ones(6), np.eye(10))
        limits = [LinearConstraint(sent, ub=250), LinearConstraint(received, demands, demands)]
        options = {"x0": np.full(60, guess), "constraints": limits, "max_evals": 6_000, "seed": 0}
        result = essaim.minimize(lambda x: costs @ x, [(0, None)] * 60, **options)
        assert result.fun == pytest.approx(milp(costs, constraints=limits).fun, rel=1e-5)

    def test_an_equality_of_timestamps(self, solve_any):
        """No two floats of this size differ by 0.3, within 1e-8."""
        now, apart = 1.7e9, {"type": "eq", "fun": lambda x: x[0] - x[1] - 0.3}
        box = [(now - 5, now + 5)] * 2
        result = solve_any(lambda x: np.sum((x - now) ** 2), box, constraints=apart)
        assert result.success
        assert result.x - now == pytest.approx([0.15, -0.15], abs=1e-4)
        assert not solve_any(np.sum, box, constraints=apart, equality_tol=1e-8).success

    @pytest.mark.parametrize("side", [(0, 1e6), (0, 1e12), (-1e9, 1e9)])
    def test_huge_values_far_from_the_answer_loosen_no_equality(self, solve, side):
        circle = {"type": "eq", "fun": lambda x: x @ x - 2}
        result = solve(lambda x: -x[0] - x[1], [side] * 2, constraints=circle)
        assert result.success
        assert result.maxcv <= 1e-8

    def test_a_tiny_equality_in_loose_bounds(self, solve):
        def fun(x):
            return (x[0] / 1e-12 - 1) ** 2 + (x[1] / 1e-12 - 2) ** 2

        total = LinearConstraint([1, 1], 5e-12, 5e-12)
        result = solve(fun, [(0, 1)] * 2, x0=[1e-12, 1e-12], constraints=total, max_evals=1_500)
        assert result.success
        assert result.x / 1e-12 == pytest.approx([2, 3], abs=1e-3)

    @pytest.mark.parametrize(
        "constraints",
        [
            [
                NonlinearConstraint(lambda x: x @ x, 3, np.inf),
                NonlinearConstraint(lambda x: x @ x, -np.inf, 3),
            ],
            {"type": "ineq", "fun": lambda x: [x @ x - 3, 1 - x @ x / 3]},
        ],
        ids=["mirrored", "rescaled"],
    )
    def test_two_inequalities_that_make_an_equality(self, solve, constraints):
        result = solve(np.sum, [(-3, 3)] * 3, constraints=constraints, max_evals=2_000)
        assert result.success
        assert result.x == pytest.approx([-1] * 3, abs=1e-3)

    def test_an_equality_on_wide_integers(self, solve):
        result = solve(
            lambda x: np.sum((x - [500, 300, 100]) ** 2),
            [(0, 10_000)] * 3,
            integrality=True,
            constraints=LinearConstraint([1, 1, 1], 930, 930),
            target=300,
        )
        assert result.x.tolist() == [510, 310, 110]

    @pytest.mark.parametrize("keep_feasible", [False, True])
    def test_an_impossible_problem_ends_at_the_least_violation(self, solve, keep_feasible):
        fun = Recorder(lambda x: x[0])
        beyond = LinearConstraint([1, 1], 3, np.inf, keep_feasible=keep_feasible)
        result = solve(fun, [(-1, 1)] * 2, constraints=beyond, max_evals=1_500)
        assert not result.success
        assert "no feasible point" in result.message
        assert (*result.x, result.maxcv) == pytest.approx((1, 1, 1), abs=1e-6)
        assert result.minima == []
        assert len(fun.points) == result.nfev == (0 if keep_feasible else 1_500)
