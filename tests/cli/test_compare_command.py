import subprocess
import sys

import pandas as pd
import pytest
from essaim import Study, __version__, functions
from essaim.cli import main

MINE = """
import essaim
def stay(fun, bounds, *, x0, max_evals, seed): fun(x0)
def broken(fun, bounds, **settings): raise RuntimeError("no licence")
def stopped(fun, bounds, **settings): raise KeyboardInterrupt
def line(x): return x[0]
def problems(): return [essaim.Problem(line, [(0, 1)], "line")]
"""
QUICK = ["compare", "--seeds", "2", "--max-evals", "5e1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("mine", None)


def test_by_default_minimize_meets_the_textbook_and_scipy(folder, capsys):
    options = ["--path", "runs", "--by", "group", "--table", "t.md", "--baseline", "minimize"]
    assert main(["compare", "--seeds", "2", "--max-evals", "4d", *options]) == 0
    study = Study.load("runs")
    assert study.solvers[:4] == ("minimize", "pso-classic", "abc-classic", "sa-classic")
    assert study.solvers[4].startswith("scipy-")
    assert set(study.problems) == {p.name for p in functions.suite(dims=[5], instances=[1])}
    assert set(study.runs["nfev"]) == {20}
    out = capsys.readouterr().out
    assert "Ahead of the next" in out and "Wins" in out and "\nmultimodal\n" in out
    assert "| rastrigin-5d-i1" in (folder / "t.md").read_text(encoding="utf-8")


def test_users_solvers_and_problems_to_a_report_and_a_table(folder, capsys):
    solvers = ["mine:stay", "sa-classic", "random", "scipy-nelder-mead"]
    rest = ["--problems", "mine:problems", "sphere", "--dims", "2", "-o", "r.html", "-o", "t.csv"]
    assert main([*QUICK, "--solvers", *solvers, *rest, "--progress"]) == 0
    table = pd.read_csv("t.csv")
    assert table["solver"].tolist() == solvers * 2
    assert table["problem"].unique().tolist() == ["line", functions.sphere.problem(2, 1).name]
    assert "mine.stay" in (folder / "r.html").read_text(encoding="utf-8")
    assert "16/16" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--solvers psoo", "no solver 'psoo'"),
        ("--solvers scipy-x", "Nelder-Mead"),
        ("--solvers absent:f", "No module named 'absent'"),
        ("--solvers mine:absent", "no attribute 'absent'"),
        ("--problems absent", "rastrigin"),
        ("--problems mine:line", "essaim.Problem"),
        ("--problems mine:problems --dims 3", "--dims"),
        ("--seeds 0", "seeds"),
        ("--table t.tex --baseline pso", "--baseline must be one of minimize"),
        ("-o report.doc", ".html"),
        ("-o absent/report.html", "does not exist"),
    ],
)
def test_a_failure_is_one_line_before_any_work(arguments, words, capsys, folder):
    assert main([*QUICK, *arguments.split(), "--path", "runs"]) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert words in err
    assert not (folder / "runs").exists()


def test_a_solver_that_always_crashes_fails_the_command(capsys):
    assert main([*QUICK, "--solvers", "pso", "mine:broken", "--problems", "sphere"]) == 1
    assert "no licence" in capsys.readouterr().err


def test_ctrl_c(capsys):
    assert main([*QUICK, "--solvers", "mine:stopped"]) == 130
    assert capsys.readouterr().err == "essaim: interrupted\n"


@pytest.mark.parametrize("arguments", [[], ["compare", "--seeds", "x"], ["dance"]])
def test_wrong_usage_is_one_line(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "words"), [("--version", __version__), ("compare --help", "--solvers")]
)
def test_help_needs_no_extra(arguments, words):
    command = [sys.executable, "-X", "importtime", "-m", "essaim", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert words in done.stdout
    assert not any(name in done.stderr for name in ("pandas", "matplotlib", " scipy"))
