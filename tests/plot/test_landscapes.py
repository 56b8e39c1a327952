"""The landscape and its animation."""

import base64
import io

import essaim
import numpy as np
import pytest
from essaim import functions, plot
from essaim.plot.style import detached_axes
from numpy.testing import assert_array_equal
from PIL import Image, ImageSequence

BOX = [(-1, 3), (0, 10)]


def bowl(x, centre=(2, 1)):
    return (x[0] - centre[0]) ** 2 + (x[1] - centre[1]) ** 2


def pictures(gif):
    with Image.open(io.BytesIO(gif)) as film:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(film)]


@pytest.mark.parametrize("vectorized", [False, True])
def test_the_lowest_shade_covers_the_minimum(vectorized):
    fun = (lambda points, centre: bowl(points.T, centre)) if vectorized else bowl
    ax = detached_axes()
    options = {"args": [(0, 7)], "vectorized": vectorized, "resolution": 30}
    assert plot.landscape(fun, BOX, [[0, 1], [2, 3]], ax=ax, **options) is ax
    lowest = ax.collections[0].get_paths()[0]
    assert lowest.contains_point((0, 7)) and not lowest.contains_point((2, 1))
    assert [ax.get_xlim(), ax.get_ylim()] == BOX
    assert ax.lines[0].get_xydata().tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    "fun",
    [
        lambda x: 0,
        lambda x: np.nan if x[0] < 0 else x[1],
        lambda x: 1e9 + x[0],
        lambda x: x[0] > 2.9,
    ],
)
def test_awkward_functions_have_distinct_labels(fun):
    ax = plot.landscape(lambda x: float(fun(x)), BOX, resolution=20, ax=detached_axes())
    ax.figure.draw_without_rendering()
    labels = [label.get_text() for label in ax.figure.axes[1].get_yticklabels()]
    assert len(set(labels)) == len(labels) > 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((bowl,), "bounds are needed"),
        ((bowl, [(0, 1)] * 3), "two variables, not 3"),
        ((bowl, [(0, 1), (2, 2)]), "low below its high"),
        ((bowl, BOX, [1, 2, 3]), r"shape \(n, 2\)"),
        ((lambda x: np.inf, BOX), "not finite anywhere"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        plot.landscape(*arguments)


@pytest.mark.parametrize("solver", [essaim.pso, essaim.abc, essaim.sa])
def test_the_film_is_of_the_run_that_was_asked_for(solver, tmp_path):
    problem, ax = functions.rastrigin.problem(2), detached_axes()
    canvas, options = ax.figure.canvas, {"max_iter": 4, "seed": 1, "variant": "classic"}
    film = plot.animate(solver, problem, resolution=20, ax=ax, **options)
    result = solver(problem.fun, problem.bounds, **options)
    assert film.ax is ax and ax.figure.canvas is canvas
    assert_array_equal(ax.lines[0].get_xydata(), result.population)
    assert_array_equal(ax.lines[1].get_xydata(), [result.x])
    film.save(tmp_path / "film.gif")
    frames = pictures((tmp_path / "film.gif").read_bytes())
    assert 4 <= len(frames) <= 5 and (frames[0] != frames[-1]).any()
    assert base64.b64encode(film.gif).decode() in film._repr_html_()
    with pytest.raises(ValueError, match=r"\.gif"):
        film.save(tmp_path / "film.mp4")


def test_a_long_run_is_thinned_and_the_users_callback_still_rules():
    film = plot.animate(
        essaim.pso, bowl, BOX, frames=5, resolution=10, seed=1, variant="classic", max_iter=500,
        callback=lambda result: result.nit == 77,
    )  # fmt: skip
    assert len(pictures(film.gif)) == 5
    assert film.ax.get_title("left").startswith("Iteration 77:")
