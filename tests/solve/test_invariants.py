"""Random boxes, options and hostile objectives: what must hold for every run."""

import math
import pickle
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import essaim
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from solve.support import METHODS, Recorder, assert_same, by_rows


def _scramble(x):
    return zlib.crc32(x.tobytes()) / 2**32


def _bowl(x):
    return math.fsum(math.asinh(value - 0.3) ** 2 for value in x)


OBJECTIVES = {
    "bowl": _bowl,
    "slope": lambda x: float(x[0]),
    "flat": lambda x: 1.0,
    "steps": lambda x: float(math.floor(_bowl(x))),
    "noise": _scramble,
    "holes": lambda x: math.nan if _scramble(x) < 0.4 else _bowl(x),
    "walls": lambda x: 1e308 if _scramble(x) < 0.4 else _bowl(x),
    "extremes": lambda x: [math.inf, math.nan, 1.7e308, -1.7e308, 5e-324, 0.0][
        int(6 * _scramble(x))
    ],
}


@st.composite
def variables(draw):
    """`(low, high, integer)`."""
    if draw(st.integers(0, 3)) == 0:
        low = draw(st.integers(-1000, 1000))
        return (
            low - draw(st.sampled_from([0, 0.5])),
            low + draw(st.sampled_from([0, 1, 4, 10**9])),
            True,
        )
    low = draw(st.sampled_from([0, 1e-9, -1, 0.1]) | st.floats(-1e15, 1e15))
    return low, low + draw(st.sampled_from([0, 1e-12, 1, 1e12, 1e300]) | st.floats(0, 100)), False


CLASSIC_OPTIONS = {
    "pso": {"inertia": st.floats(0, 1.5), "topology": st.sampled_from(["global", "ring"])},
    "abc": {"limit": st.integers(1, 9)},
    "sa": {"move": st.sampled_from(["coordinate", "gaussian"]), "plateau": st.integers(1, 9)},
}


@st.composite
def problems(draw):
    """`(fun, bounds, options)`."""
    lows, highs, integers = zip(*draw(st.lists(variables(), min_size=1, max_size=6)), strict=True)
    method = draw(st.sampled_from(METHODS))
    optional = {
        "population": st.integers(4, 40),
        "maximize": st.booleans(),
        "restarts": st.booleans(),
        "refine": st.booleans(),
        "patience": st.integers(1, 300),
        "max_iter": st.integers(1, 60),
        "target": st.floats(-1, 1),
        "x0": st.just(np.where(integers, np.floor(highs), highs)),
    }
    required = {"seed": st.integers(0, 2**64 - 1), "max_evals": st.integers(1, 400)}
    if draw(st.booleans()):
        required["variant"] = st.just("classic")
        optional |= CLASSIC_OPTIONS[method] | {"updating": st.just("immediate")}
    options = draw(st.fixed_dictionaries(required, optional=optional))
    options |= {"method": method, "integrality": integers}
    fun = OBJECTIVES[draw(st.sampled_from(sorted(OBJECTIVES)))]
    return fun, list(zip(lows, highs, strict=True)), options


CONSTRAINTS = st.lists(
    st.fixed_dictionaries(
        {"type": st.sampled_from(["eq", "ineq"]), "fun": st.sampled_from(list(OBJECTIVES.values()))}
    ),
    max_size=2,
)


@settings(max_examples=300)
@given(problems(), CONSTRAINTS)
def test_in_the_box_on_budget_and_the_best_of_all_seen(problem, constraints):
    fun, bounds, options = problem
    recorder = Recorder(fun)
    if any(constraint["type"] == "eq" for constraint in constraints):
        options = options | {"equality_tol": 1e-8}
    result = essaim.minimize(recorder, bounds, constraints=constraints, **options)
    points, (lows, highs) = np.array(recorder.points), np.transpose(bounds)
    assert ((lows <= points) & (points <= highs)).all()
    assert (points[:, np.array(options["integrality"])] % 1 == 0).all()
    assert 1 <= result.nfev == len(points) <= options["max_evals"]
    np.testing.assert_equal(fun(result.x), result.fun)

    def feasible(x):
        values = [(constraint["type"], constraint["fun"](x)) for constraint in constraints]
        return all(abs(c) <= 1e-8 if kind == "eq" else c >= 0 for kind, c in values)

    values = [f for x, f in zip(points, recorder.values, strict=True) if feasible(x)]
    usable = [f for f in values if math.isfinite(f)]
    if usable and not (options.get("maximize") and math.inf in values):
        assert result.fun == (max if options.get("maximize") else min)(usable)
        assert feasible(result.x)
    else:
        assert not result.success


@settings(max_examples=80)
@given(problems(), CONSTRAINTS, st.integers(1, 400))
def test_the_same_bits_by_every_way_in(tmp_path_factory, problem, constraints, fail_at):
    fun, bounds, options = problem
    batched = [constraint | {"fun": by_rows(constraint["fun"])} for constraint in constraints]
    expected = essaim.minimize(
        by_rows(fun), bounds, vectorized=True, constraints=batched, **options
    )
    options = options | {"constraints": constraints}
    assert_same(essaim.minimize(fun, bounds, callback=lambda result: None, **options), expected)

    optimizer = essaim.Optimizer(bounds, **options)
    while not optimizer.done:
        optimizer.tell([fun(x) for x in optimizer.ask()])
        if optimizer.result.nit % 16 == 1:
            optimizer = pickle.loads(pickle.dumps(optimizer))
    assert_same(optimizer.result, expected)

    options["checkpoint"] = tmp_path_factory.mktemp("invariants") / "run"
    with suppress(InterruptedError):
        essaim.minimize(Recorder(fun, fail_at, InterruptedError), bounds, **options)
    one_chain = options["method"] == "sa" and "population" not in options
    with ThreadPoolExecutor(3) as threads:
        if not ("variant" in options and (one_chain or "updating" in options)):
            options["workers"] = threads
        assert_same(essaim.minimize(fun, bounds, **options), expected)
