"""What a call that resumes may leave out or change, and what it then gets."""

import dataclasses
import re
from pathlib import Path

import essaim
import numpy as np
import pytest
from essaim.solve import checkpoint
from essaim.solve.options import MinimizeOptions
from solve.support import BOX, Recorder, assert_same, bumpy

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("method", ["surrogate", "pso"])
def test_keep_evaluations_is_adopted(method, tmp_path):
    options = {"method": method, "seed": 1, "max_evals": 80}
    unbroken = essaim.minimize(bumpy, BOX, keep_evaluations=True, **options)
    options["checkpoint"] = tmp_path / "run"
    with pytest.raises(ValueError, match="planned"):
        essaim.minimize(Recorder(bumpy, fail_at=30), BOX, keep_evaluations=True, **options)
    for keep in ({}, {}, {"keep_evaluations": True}):
        resumed = essaim.minimize(bumpy, BOX, **keep, **options)
        assert_same(resumed, unbroken)
        np.testing.assert_array_equal(resumed.evaluations.x, unbroken.evaluations.x)


@pytest.mark.parametrize("first", [False, True])
def test_the_opposite_keep_evaluations_is_refused(first, tmp_path):
    options = {"max_evals": 20, "checkpoint": tmp_path / "run"}
    essaim.pso(bumpy, BOX, keep_evaluations=first, **options)
    with pytest.raises(ValueError, match=f"{first} for keep_evaluations .*has {not first}"):
        essaim.pso(bumpy, BOX, keep_evaluations=not first, **options)


@pytest.mark.parametrize("maximize", [False, True])
def test_kept_evaluations_survive_an_upgrade(maximize, tmp_path, monkeypatch):
    options = {"checkpoint": tmp_path / "run", "maximize": maximize}
    fun = Recorder(bumpy)
    essaim.pso(fun, BOX, max_evals=50, keep_evaluations=True, **options)
    monkeypatch.setattr(checkpoint, "STATE_VERSION", checkpoint.STATE_VERSION + 1)
    result = essaim.pso(fun, BOX, max_evals=80, verify_checkpoint=False, **options)
    np.testing.assert_array_equal(result.evaluations.x, fun.points)
    np.testing.assert_array_equal(result.evaluations.fun, fun.values)
    assert result.nfev == len(fun.values) == 80


def test_every_option_is_described():
    text = "".join(
        solver.__doc__ for solver in (essaim.minimize, essaim.pso, essaim.abc, essaim.sa)
    )
    assert MinimizeOptions.__annotations__.keys() <= set(re.findall(r"(\w+) \(.+?\):", text))


def test_the_manual_has_every_field_and_class():
    page = (DOCS / "getting-started.md").read_text(encoding="utf-8")
    fields = {field.name for field in dataclasses.fields(essaim.Result)}
    assert fields <= set(re.findall(r"`(\w+)`", page))
    page = (DOCS / "api.md").read_text(encoding="utf-8")
    assert set(essaim.__all__) - set(re.findall(r"::: essaim\.(\w+)", page)) == {"__version__"}
