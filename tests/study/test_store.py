import inspect
import json
import os
import random
import runpy
import shutil
import subprocess
import sys
import time
import zlib
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from essaim import Problem, Study, compare, pso, sweep
from essaim.study import random_search
from essaim.study.running.solvers import SEED_FOR_ZERO
from hypothesis import given, settings
from hypothesis import strategies as st
from study.kit import bowl, contents, halving, squares

TESTS = Path(__file__).parents[1]
FIXTURE = TESTS / "fixtures" / "study-v1"
JOURNAL = next(FIXTURE.glob("*.jsonl")).read_bytes()


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_stored_study_loads_whole(tmp_path):
    nothing = Problem(lambda x: np.nan, [(0, 1)], "ünï/..\n")
    grid = {"factor": [0.5, (0.1, 0.2), None]}
    study = sweep(halving, grid, [bowl(), nothing], seeds=2, max_evals=9, path=tmp_path)
    loaded = Study.load(tmp_path)
    assert contents(loaded) == contents(study)
    assert loaded.runs.equals(study.runs)
    assert loaded.settings == study.settings


def test_only_new_runs_are_made(tmp_path):
    made = []

    def noting(name, fun, bounds, **settings):
        made.append((name, len(bounds), settings["seed"]))
        random_search(fun, bounds, **settings)

    a, both = ({name: partial(noting, name) for name in names} for names in ("a", "ab"))
    work = partial(compare, max_evals=5, path=tmp_path)
    work(a, bowl(), seeds=2)
    made.clear()
    grown = work(both, bowl(), seeds=3)
    assert sorted(made) == [("a", 2, 2), ("b", 2, 1), ("b", 2, 2), ("b", 2, SEED_FOR_ZERO)]
    made.clear()
    assert work(a, [bowl(), bowl(3, "big")], seeds=1).runs["problem"].tolist() == ["bowl", "big"]
    assert made == [("a", 3, SEED_FOR_ZERO)]
    assert len(Study.load(tmp_path).records) == 7
    assert contents(grown) == contents(compare(both, bowl(), seeds=3, max_evals=5))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"max_evals": 6}, "max_evals was 5, and is 6"),
        ({"solvers": {"a": partial(halving, factor=0.3)}}, "factor was 0.5, and is 0.3"),
        ({"solvers": {"a": halving}}, "factor was 0.5, and is not set"),
        ({"problems": bowl(3)}, "bounds"),
        ({"problems": bowl(optimum=None)}, "optimum"),
    ],
)
@pytest.mark.parametrize("verify", [True, False])
def test_other_settings_are_refused_and_the_folder_is_untouched(tmp_path, change, words, verify):
    call = {"solvers": {"a": partial(halving, factor=0.5)}, "problems": bowl(), "max_evals": 5}
    compare(**call, seeds=1, path=tmp_path)
    before = files(tmp_path)
    with pytest.raises(ValueError, match=words):
        compare(**call | change, seeds=2, path=tmp_path, verify=verify)
    assert files(tmp_path) == before


SCRIPT = """
from types import SimpleNamespace

import numpy as np
import pandas as pd
STEP = 0.5
CONFIG = {"scale": [1.0]}
WEIGHTS = np.array([1.0, 1.0])
calls = []
def helper(x): return x * 1.0
class Walker:
    pace = 1.0
    def __init__(self, size): self.size = size
    def __call__(self, x): return x * self.size * self.pace
def make(shrink, walker):
    def solver(fun, bounds, *, x0, max_evals, seed, bias=0.0):
        calls.append(seed)
        fun(walker(helper(x0)) * STEP * shrink * CONFIG["scale"][0] * WEIGHTS + bias)
    return solver
solver = make(0.25, Walker(0.75))
"""


def solver_from(source):
    scope = {"__name__": "users_script"}
    exec(source, scope)
    return scope["solver"]


@pytest.mark.parametrize(
    "edit",
    [
        ("STEP = 0.5", "STEP = 0.4"),
        ("[1.0]}", "[0.9]}"),
        ("[1.0, 1.0]", "[1.0, 0.9]"),
        ("x * 1.0", "x * 0.9"),
        ("pace = 1.0", "pace = 0.9"),
        ("size * self", "size / self"),
        ("bias=0.0", "bias=0.1"),
        ("+ bias", "- bias"),
        ("0.25", "0.2"),
        ("0.75", "0.7"),
    ],
)
def test_an_edited_solver_is_refused_but_a_moved_one_is_not(tmp_path, edit):
    work = partial(compare, problems=bowl(), path=tmp_path)
    work(solver_from(SCRIPT), seeds=1)
    assert len(work(solver_from("# a comment\n" + SCRIPT), seeds=2).records) == 2
    edited = solver_from(SCRIPT.replace(*edit))
    with pytest.raises(ValueError, match=r"other settings.*verify=False"):
        work(edited, seeds=3)
    work(edited, seeds=3, verify=False)
    assert len(Study.load(tmp_path).records) == 3


@pytest.mark.parametrize("edited", [lambda x: squares(x) + 1, lambda x: max(squares(x), 1e-3)])
def test_an_edited_objective_is_refused(tmp_path, edited):
    compare(halving, bowl(), seeds=2, max_evals=30, path=tmp_path)
    with pytest.raises(ValueError, match="'bowl' has changed"):
        compare(halving, Problem(edited, bowl().bounds, "bowl", 0), max_evals=30, path=tmp_path)


def test_a_journal_cut_anywhere_resumes_to_the_same_study(tmp_path):
    work = partial(compare, [halving, random_search], bowl(), seeds=2, max_evals=4)
    expected = contents(work(path=tmp_path / "whole"))
    ((name, journal),) = files(tmp_path / "whole").items()
    ends = [place for place, byte in enumerate(journal) if byte == ord("\n")]
    for cut in {*range(0, len(journal), 97), *ends, *(end + 1 for end in ends)}:
        folder = tmp_path / str(cut)
        folder.mkdir()
        (folder / name).write_bytes(journal[:cut])
        assert contents(work(path=folder)) == expected
        assert contents(Study.load(folder)) == expected


KILLED = """
import sys, time, essaim
from essaim.study import random_search
from study.kit import bowl
def slow(fun, bounds, **settings):
    time.sleep(0.002)
    random_search(fun, bounds, **settings)
print(flush=True)
essaim.compare({"it": slow}, bowl(), seeds=300, max_evals=20, path=sys.argv[1])
"""


def test_a_study_killed_at_random_moments_resumes(tmp_path):
    command = [sys.executable, "-c", KILLED, tmp_path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(TESTS), *sys.path])}
    moments = random.Random(0)
    for _ in range(3):
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
            process.stdout.readline()
            time.sleep(moments.uniform(0.02, 0.2))
            process.kill()
    subprocess.run(command, check=True, capture_output=True, env=environment)
    expected = compare({"it": random_search}, bowl(), seeds=300, max_evals=20)
    assert contents(Study.load(tmp_path)) == contents(expected)
    assert b"".join(files(tmp_path).values()).count(b'"history_fun"') in range(300, 304)


def test_a_study_of_format_1_opens_and_grows(tmp_path):
    study = Study.load(FIXTURE)
    assert study.solvers == ("factor=0.5", "factor=0.25", "factor=None")
    assert study.runs["nfev"].tolist() == [4] * 4 + [0] * 2
    assert study.records[-1].error.startswith("TypeError")
    for run in study.records[:4]:
        shrinks = run.options["factor"] ** (2 * np.arange(4))
        assert run.history_fun == pytest.approx(run.f0 * shrinks)
        assert run.history_nfev.tolist() == [1, 2, 3, 4]
        assert squares(run.x) == pytest.approx(run.fun)
    assert study.settings["Problem bowl"] == "[-5, 5]^2, optimum=0.0, max_evals=4"
    # The check of the problem's values shows that start points are still the same.
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    compare(random_search, bowl(), seeds=2, max_evals=4, path=tmp_path)
    assert contents(Study.load(tmp_path))[:6] == contents(study)


def load(folder, journal):
    (folder / "runs-1.jsonl").write_bytes(journal)
    return Study.load(folder)


def test_line_endings_do_not_matter(tmp_path):
    journal = JOURNAL.replace(b"\n", b"\r\n").rstrip()
    assert contents(load(tmp_path, journal)) == contents(Study.load(FIXTURE))


def test_what_is_not_a_study_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="no runs"):
        Study.load(tmp_path / "absent")
    with pytest.raises(ValueError, match="upgrade essaim"):
        load(tmp_path, JOURNAL.replace(b'"version": 1', b'"version": 2'))
    with pytest.raises(NotADirectoryError):
        compare(halving, bowl(), path=tmp_path / "runs-1.jsonl")


def test_journals_of_other_settings_are_not_merged(tmp_path):
    compare(halving, bowl(), seeds=1, max_evals=5, path=tmp_path)
    with pytest.raises(ValueError, match="max_evals"):
        load(tmp_path, JOURNAL)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, len(JOURNAL)), st.integers(0, 40), st.binary(max_size=4))
def test_damage_never_changes_a_run(tmp_path_factory, start, length, patch):
    journal = JOURNAL[:start] + patch + JOURNAL[start + length :]
    try:
        found = contents(load(tmp_path_factory.getbasetemp(), journal))
    except ValueError as error:
        assert "runs-1.jsonl, line" in str(error)
    else:
        whole = contents(Study.load(FIXTURE))
        assert found == whole[: len(found)]


def line_of(entry):
    text = json.dumps(entry).encode()
    return b'{"crc": "%08x", "entry": %b}' % (zlib.crc32(text), text)


@pytest.mark.parametrize("nfev", [-1, 2**70])
def test_a_count_out_of_range_is_refused(tmp_path, nfev):
    entry = json.loads(JOURNAL.splitlines()[-1])["entry"]
    with pytest.raises(ValueError, match="out of range"):
        load(tmp_path, JOURNAL + line_of(entry | {"nfev": nfev}))


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.data(), JSON)
def test_an_entry_with_a_wrong_field_loads_or_is_refused(tmp_path_factory, data, value):
    lines = JOURNAL.splitlines()
    number = data.draw(st.integers(1, len(lines) - 1))
    entry = json.loads(lines[number])["entry"]
    entry[data.draw(st.sampled_from(sorted(entry)))] = value
    lines[number] = line_of(entry)
    try:
        study = load(tmp_path_factory.getbasetemp(), b"\n".join(lines))
    except ValueError as error:
        assert "runs-1.jsonl, line" in str(error)
    else:
        assert len(study.runs) == len(study.records)


def test_a_crashed_run_is_reported_and_made_again(tmp_path, capsys):
    licence = tmp_path / "licence"

    def fragile(fun, bounds, *, x0, max_evals, seed):
        fun(x0 if seed == 1 else x0 * float(licence.read_text()))

    work = partial(compare, fragile, bowl(), seeds=[1, 2], path=tmp_path)
    first = work()
    assert "fragile crashed in 1 run: FileNotFoundError" in capsys.readouterr().err
    licence.write_text("0")
    second = work()
    assert second.records[0].seconds == first.records[0].seconds
    assert (second.records[1].fun, capsys.readouterr().err) == (0, "")
    assert contents(Study.load(tmp_path)) == contents(second)


def test_what_has_only_crashed_may_be_mended_under_its_name(tmp_path):
    work = partial(compare, seeds=2, max_evals=5, path=tmp_path)
    work({"mine": lambda fun, bounds, **_: 1 / 0}, bowl())
    work({"other": halving}, Problem(lambda x: x[2], [(0, 1)] * 2, "short"))
    mended = [bowl(), Problem(lambda x: x[2], [(0, 1)] * 3, "short")]
    study = work({"mine": random_search, "other": halving}, mended)
    assert study.runs["error"].isna().all()
    assert contents(Study.load(tmp_path)) == contents(study)


@pytest.mark.parametrize("moved", [4, 3.05])
def test_an_objective_whose_wall_has_moved_is_refused(tmp_path, moved):
    def work(limit):
        walled = Problem(lambda x: -x[0] + 1000 * (x[0] > limit), [(0, 10)], "p")
        return compare(
            partial(pso, variant="classic"), walled, max_evals=1500, seeds=3, path=tmp_path
        )

    assert contents(work(3)) == contents(work(3))
    with pytest.raises(ValueError, match="'p' has changed"):
        work(moved)


@pytest.mark.parametrize("true_fun", [None, squares])
def test_a_noisy_study_resumes_with_no_option(tmp_path, true_fun):
    noise = np.random.default_rng(0)

    def work(seeds, offset=0):
        fun = lambda x: squares(x) + offset + noise.normal()  # noqa: E731
        problem = Problem(
            fun, bowl().bounds, "p", true_fun=true_fun and (lambda x: squares(x) + offset)
        )
        return compare(random_search, problem, seeds=seeds, max_evals=200, path=tmp_path)

    for seeds in range(1, 12):
        assert len(work(seeds).records) == seeds
    with pytest.raises(ValueError, match="has changed"):
        work(12, offset=100)


@pytest.mark.parametrize("wrap", [pd.Series, lambda d: SimpleNamespace(**d), lambda d: [d]])
def test_options_are_compared_by_value(tmp_path, wrap):
    def work(size):
        solver = partial(lambda fun, bounds, x0, held, **_: fun(x0), held=wrap({"size": size}))
        return compare(solver, bowl(), seeds=1, path=tmp_path)

    assert contents(work(1.0)) == contents(work(1.0))
    with pytest.raises(ValueError, match="option held has changed"):
        work(2.0)


def test_a_script_is_known_by_its_source_and_not_by_its_layout(tmp_path):
    script = "def solver(fun, bounds, *, x0, **rest):\n    fun(x0.real + 0 * x0)\nreal = {}\n"

    def work(name, source):
        (tmp_path / name).write_text(source)
        solver = runpy.run_path(str(tmp_path / name))["solver"]
        return compare(solver, bowl(), seeds=1, path=tmp_path)

    work("a.py", script.format(1))
    work("b.py", "\n" + script.format(2).replace("    fun(", "    # Why.\n    fun(\n"))
    with pytest.raises(ValueError, match="solver: source has changed"):
        work("c.py", script.format(1).replace("+", "-"))


def test_a_study_of_format_1_resumes_with_its_own_solvers(tmp_path):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    work = partial(compare, problems=bowl(), max_evals=4, path=tmp_path)
    with pytest.raises(ValueError, match=r"factor was 0\.5, and is 0\.1"):
        work({"factor=0.5": partial(halving, factor=0.1)})
    study = sweep(halving, {"factor": [0.5, 0.25]}, bowl(), seeds=3, max_evals=4, path=tmp_path)
    stored = Study.load(FIXTURE).records[:2]
    assert [run.seconds for run in study.records[:2]] == [run.seconds for run in stored]
    assert len(Study.load(tmp_path).records) == 8
    with pytest.raises(ValueError, match="has changed"):  # its code is known from here on
        work({"factor=0.5": partial(lambda *a, **k: halving(*a, **k), factor=0.5)})


def test_a_study_of_format_1_still_opens_after_an_accepted_edit(tmp_path):
    lines = JOURNAL.splitlines()
    entry = json.loads(lines[2])["entry"]
    entry["fingerprint"]["solver: STEP"] = "0.25"
    load(tmp_path, b"\n".join([*lines[:2], line_of(entry), *lines[3:]]))
    scope = {"__name__": "users_script", "STEP": 0.5}
    exec("def solver(fun, bounds, x0, factor, **_): fun(x0 * STEP)", scope)
    solver = {"factor=0.5": partial(scope["solver"], factor=0.5)}
    work = partial(compare, solver, bowl(), seeds=3, max_evals=4, path=tmp_path)
    with pytest.raises(ValueError, match=r"STEP was 0\.25"):
        work()
    work(verify=False)
    assert len(Study.load(tmp_path).records) == 7


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the fixture digests its bytecode")
def test_a_solver_edited_since_the_first_release_is_refused(tmp_path):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    scope = {"__name__": "users_script"}
    exec(inspect.getsource(halving).replace("x0 * factor", "x0 / factor"), scope)
    work = partial(sweep, scope["halving"], {"factor": [0.5]}, bowl(), max_evals=4, path=tmp_path)
    with pytest.raises(ValueError, match="the code of halving has changed"):
        work(seeds=3)
    work(seeds=3, verify=False)
    assert len(work(seeds=4).records) == 4
