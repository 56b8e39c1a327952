"""`essaim profile`, from each kind of file to each kind of output."""

import io

import pytest
from essaim.cli import main

FILES = {
    "values.csv": "problem,n,f0,<b>,$x_1\np,2,10,1,2\nq,3,10,1,NA\n",
    "bare.csv": "a,b\n0,1\n",
    "times/a.table": "p c 1\nq c 4\n",
    "times/b.table": "p c 2\nq d 1\n",
    "logs/f.info": "funcId = 1, DIM = 2, algId = 'a'\nf.dat, 1:9|0.5\n"
    "funcId = 1, DIM = 2, algId = 'b'\nf.dat, 1:9|2\n",
    "logs/f.dat": "%\n1 0 8\n7 0 0.5\n%\n1 0 8\n2 0 2\n",
}
OPENINGS = {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml", "html": b"<!doctype html"}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)

    def run(line):
        code = main(["profile", *line.split()])
        out, err = capsys.readouterr()
        return code, [row.split() for row in out.splitlines()[1:]], err

    return run


@pytest.mark.parametrize(
    ("line", "suffix", "first_row"),
    [
        ("values.csv --r1 5 --r2 2 --band --title $x_1$_", "png", ["<b>", "1"]),
        ("values.csv --kind test-set --axis linear", "pdf", ["<b>", "1"]),
        ("values.csv --kind data", "svg", ["<b>", "1"]),
        ("bare.csv --strong", "html", ["a", "1"]),
        ("times", "svg", ["a", "1", "1"]),
        ("times/b.table times/a.table", "html", ["b", "0.5", "0"]),
        ("logs", "html", ["a", "1"]),
        ("logs/f.info --budget 3", "svg", ["b", "1"]),
        ("logs --kind performance --tolerance 0.5", "svg", ["a", "1", "0"]),
    ],
)
def test_writes_the_figure_and_prints_a_summary(run, tmp_path, line, suffix, first_row):
    code, rows, err = run(f"{line} -o out.{suffix}")
    assert (code, err, rows[0][: len(first_row)]) == (0, "", first_row)
    assert (tmp_path / f"out.{suffix}").read_bytes().lower().startswith(OPENINGS[suffix].lower())


def test_a_missing_run_is_pointed_out(run, tmp_path):
    with (tmp_path / "logs/f.info").open("a") as index:
        index.write("funcId = 2, DIM = 2, algId = 'a'\ng.dat, 1:1|3\n")
    (tmp_path / "logs/g.dat").write_text("%\n1 0 3\n")
    assert "bbob_f2-2d-i1, which b lacks" in " ".join(run("logs")[1][-1])


def test_names_stay_text_in_a_page(run, tmp_path):
    run("values.csv -o out.html")
    page = (tmp_path / "out.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.csv", "absent.csv"),
        ("bare.csv", "--strong"),
        ("bare.csv --kind performance", "floor"),
        ("bare.csv --kind data", "column n"),
        ("values.csv -o values.csv", "--output must end in"),
        ("values.csv --budget 5", "--budget applies only to runs"),
        ("logs --sheet x", "--sheet applies only to tables"),
        ("times --band", "--band applies only to --kind quality"),
        ("values.csv --r1 5 --axis log", "--r1"),
    ],
)
def test_errors_take_one_line(run, line, message):
    code, rows, err = run(line)
    assert (code, rows, err.count("\n")) == (1, [], 1)
    assert message in err


def test_a_table_of_values_gets_ranks_and_a_papers_table(run, tmp_path):
    code, rows, _ = run(
        "values.csv --kind ranks -o ranks.pdf --table t.tex --baseline <b> --by dim"
    )
    assert (code, rows[0]) == (0, ["<b>", "1"])
    assert ["3", "variables"] in rows
    assert "1 of 1 failed" in (tmp_path / "t.tex").read_text()
    assert "overwrite" in run("values.csv --table values.csv")[2]


def test_runs_are_chosen_and_read_at_a_budget_for_each_variable(run):
    assert run("logs --budget 1.5d --dims 2")[1][0][:2] == ["b", "1"]
    assert "only solver" in " ".join(run("logs --solvers a")[1][2])


def test_any_name_goes_into_a_narrow_pipe(run, tmp_path, monkeypatch):
    (tmp_path / "greek.csv").write_text("f0,(μ+λ)-ES\n9,1\n", encoding="utf-8")
    monkeypatch.setattr("sys.stdout", pipe := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["profile", "greek.csv"]) == 0
    pipe.flush()
    assert b"-ES" in pipe.buffer.getvalue()
