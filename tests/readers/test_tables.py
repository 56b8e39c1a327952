"""Tables as people save them give the clean file's result, or an error that names the cause."""

import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from essaim import profiles
from essaim.readers import files
from numpy import inf, nan
from pandas.testing import assert_frame_equal

WIDE = "problem,n,f0,a,b\nrosen,2,24.2,0.5,1234.5\nbeale,10,14.25,,-0.125\n"
LONG = (
    "problem,n,f0,solver,value\n"
    "rosen,2,24.2,a,0.5\nrosen,2,24.2,b,1234.5\nbeale,10,14.25,b,-0.125\n"
)
CLEAN = pd.DataFrame(
    {"n": [2, 10], "f0": [24.2, 14.25], "a": [0.5, nan], "b": [1234.5, -0.125]},
    index=pd.Index(["rosen", "beale"], name="problem"),
)
ROWS = [["problem", "n", "f0", "a", "b"], ["rosen", 2, 24.2, 0.5, 1234.5],
        ["beale", 10, 14.25, None, -0.125]]  # fmt: skip


def semicolons(text):
    return text.replace(",", ";").replace(".", ",")


SAVED = {
    "as it is": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": semicolons,
    "tabs and decimal commas": lambda text: semicolons(text).replace(";", "\t"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "Windows": lambda text: text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "letter case": lambda text: text.replace("problem,n,f0", "PROBLEM,N,F0").replace("sol", "Sol"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n,,,,\n \n"),
    "title": lambda text: "Results\n\n" + text,
    "titles with commas": lambda text: "Results, final\nMay, 2024\nBy us, all\n" + semicolons(text),
    "padded title": lambda text: "Results,,,,\nSolver,2024,,,\n" + text,
    "comments": lambda text: "# made by hand\n" + text + "# the end\n",
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: "".join(f'"{row}"\n' for row in text.replace(",", '","').split()),
    "trailing delimiter": lambda text: text.replace("\n", ",\n"),
    "empty first column": lambda text: "".join(f",{row}\n" for row in text.split()),
    "row counter": lambda text: "".join(f"{i or ''},{r}\n" for i, r in enumerate(text.split())),
    "NA": lambda text: text.replace(",,", ",Na,"),
    "thousands": lambda text: text.replace("1234.5", '"1,234.5"'),
}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return profiles.read_table(path, **options)

    return read


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("text", [WIDE, LONG], ids=["wide", "long"])
def test_reads_like_the_clean_file(read, text, save):
    assert_frame_equal(read(save(text)), CLEAN)


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1.0D-03", 1e-3), ("0.2974667+125", 0.2974667e125), ("-0.5-100", -0.5e-100),
        (".5", 0.5), ("5.", 5), ("+1E3", 1000), ("\N{MINUS SIGN}2", -2), ("Infinity", inf),
        ("#N/A", nan), ("NaN", nan), ("1 234.5", 1234.5),
    ],
)  # fmt: skip
def test_numbers(read, cell, number):
    np.testing.assert_equal(read(f"f0,a\n1.5,{cell}\n")["a"].item(), number)


@pytest.mark.parametrize(
    "cell", ["oops", "1_0", "100-200", "1.2.3", "0x10", "1e", ".", "True", "-"]
)
@pytest.mark.parametrize("rows", [1, 300])
def test_a_cell_that_is_no_number_is_located(read, cell, rows):
    with pytest.raises(ValueError, match=f"table.csv: row {rows + 3}, column 'b'.*not a number"):
        read("Title\nproblem,a,b\n" + "p,1,2\n" * rows + f"q,1,{cell}\n")


def test_an_ambiguous_separator_is_never_guessed(read):
    text = 'a,b\n"1,234",7\n'
    with pytest.raises(ValueError, match=r"row 2, column 'a'.*set decimal"):
        read(text)
    assert read(text, decimal=",")["a"].item() == 1.234
    assert read(text, decimal=".")["a"].item() == 1234
    assert read(text + "0.5,1\n")["a"].tolist() == [1234, 0.5]
    assert read(text + '"0,5",1\n')["a"].tolist() == [1.234, 0.5]
    with pytest.raises(ValueError, match="set decimal"):
        read("a;b\n1.234;0,5\n")


def test_problems_and_solvers_with_awkward_names(read):
    frame = read("name,f0,5,NA,=1+1\nf0,9,1,2,3\nNA,9,1,2,3\n007,9,1,2,3\n")
    assert frame.index.tolist() == ["f0", "NA", "007"]
    assert frame.columns.tolist() == ["f0", "5", "NA", "=1+1"]
    assert read("case,a\nx,1\n").index.tolist() == ["x"]


def test_seeds_of_a_long_table_are_one_problem(read):
    text = (
        "solver,problem,dim,seed,fun,nfev,error\n"
        "a,p,2,0,0,10,\nb,p,2,0,1,20,\nA,p,2,1,2,30,\nb,p,,1,,40,crash\n"
        "a,q,3,0,5,50,\na,q,4,0,6,60,\n"
    )
    frame = read(text)
    np.testing.assert_equal(frame.to_numpy(), [[2, 0, 1], [2, 2, nan], [3, 5, nan], [4, 6, nan]])
    q = profiles.quality(frame, 10)
    assert (q.problems, q(0).tolist()) == (3, [0.75, 0])
    assert read(text, value="NFEV")["a"].tolist() == [10, 30, 50, 60]


def test_a_column_of_optima_is_the_reference(read):
    q = profiles.quality(read("a,f0,Optimum\n1,4,0\n"))
    assert (q.solvers, q.area().tolist()) == (("a",), [0.75])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no table"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n", "no header"),
        (",a,b\np,slow,crash\nq,1,2\n", "row 2, column 'a'"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        ("a,,b\n1,2,3\n", "no name"),
        ("problem,f0\np,1\n", "no column of results"),
        ("f0,F0,a\n1,1,1\n", "both 'f0' and 'F0'"),
        (WIDE + "wood,4,1", "row 4 has 3 cells"),
        (WIDE + "wood,4,1,1,1,1", "row 4 has 6 cells"),
        (WIDE + "wood,4.5,1,1,1", "row 4, column 'n': 4.5 is not a dimension"),
        (WIDE + "Mean,6,1,1,1", "looks like a summary"),
        (WIDE + '"' + "x" * 200_000, "quote left open"),
        (LONG + "rosen,2,24.2,a,7", "row 5 repeats the run of 'a' on 'rosen'"),
        (LONG + "rosen,2,25,c,7", "row 5 has another f0"),
        (LONG + "rosen,2,24.2,f0,7", "cannot be named 'f0'"),
        (LONG + ",2,24.2,c,7", "row 5, column 'problem' is empty"),
        ("problem,solver,time,iterations\np,a,1,2\n", "set value.*'time', 'iterations'"),
        (WIDE.encode("utf-16"), "save it as UTF-8, or give its encoding"),
    ],
    ids=lambda given: str(given)[-30:],
)
def test_refusals(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_another_encoding(read):
    assert_frame_equal(read(WIDE.encode("utf-16"), encoding="utf-16"), CLEAN)


def test_workbook(book):
    path = book(Notes=[["Read me"]], Data=[["Title"], [], *ROWS], Other=[["x", "y"], [1, "2,5"]])
    assert_frame_equal(profiles.read_table(path), CLEAN)
    assert profiles.read_table(path, sheet="Other").to_numpy().tolist() == [[1, 2.5]]
    with pytest.raises(ValueError, match="no sheet 'data', only Notes, Data, Other"):
        profiles.read_table(path, sheet="data")


@pytest.mark.parametrize("cell", ["=1+1", "#DIV/0!", True, pd.Timestamp("2024-05-01")])
def test_workbook_cells_that_are_not_failures(book, cell):
    with pytest.raises(ValueError, match="row 4, column 'b'"):
        profiles.read_table(book(Data=[*ROWS, ["wood", 4, 1, 1, cell]]))


def test_a_formula_reads_as_its_stored_result(book, tmp_path):
    path = tmp_path / "calculated.xlsx"
    with (
        zipfile.ZipFile(book(Data=[["a", "b"], [1, "=1+1"]])) as old,
        zipfile.ZipFile(path, "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>2</v>", old.read(name)))
    assert profiles.read_table(path)["b"].item() == 2


def test_tables_are_joined_by_problem(tmp_path):
    paths = [tmp_path / "one.csv", tmp_path / "two.csv"]
    paths[0].write_text("problem,n,f0,a\nrosen,2,24.2,0.5\n")
    paths[1].write_text("problem,n,f0,b\nbeale,10,14.25,-0.125\nrosen,2,24.2,1234.5\n")
    assert_frame_equal(profiles.read_table(paths), CLEAN, check_dtype=False)
    with pytest.raises(ValueError, match="2 of the files have a solver named 'a'"):
        profiles.read_table([paths[0], paths[0]])
    paths[0].write_text("problem,f0,a\nrosen,3,0.5\n")
    with pytest.raises(ValueError, match="disagree on the f0 of 'rosen'"):
        profiles.read_table(paths)


@pytest.mark.parametrize("name", ["huge.csv", "huge.xlsx", "huge.table"])
def test_a_file_past_the_limit_is_refused_unread(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(files.MAX_TABLE_BYTES + 1)
    with pytest.raises(ValueError, match="limit of 100 MB"):
        profiles.read_table(tmp_path / name)


def test_a_workbook_that_unpacks_past_the_limit(book):
    path = book(Data=ROWS)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("padding", bytes(files.MAX_TABLE_BYTES))
    with pytest.raises(ValueError, match="limit of 100 MB"):
        profiles.read_table(path)


def test_a_small_file_cannot_make_a_huge_table(read):
    with pytest.raises(ValueError, match="limit of 10,000,000 cells"):
        read("problem,solver,value\n" + "".join(f"p{i},s{i},1\n" for i in range(4000)))


@pytest.mark.parametrize("rows", [1, 150])
@pytest.mark.parametrize(
    "text",
    [
        "problem  a   b\n{rows}",
        "Results of run 3, final\n# made by hand\n# problem a b\n{rows}",
        "  a  b\n{rows}",
    ],
)
def test_columns_parted_by_spaces(read, text, rows):
    frame = read(text.format(rows="".join(f'  "p {i}"\t 1.5   NA \n' for i in range(rows))))
    assert (frame.index[0], frame.columns.tolist(), len(frame)) == ("p 0", ["a", "b"], rows)
    np.testing.assert_equal(frame.iloc[-1].to_numpy(), [1.5, nan])


def test_a_cell_of_several_lines(read):
    assert read('problem,"a\nmean\n\nof 30",b\n"p,\nq",1,2\n').to_dict("index") == {
        "p,\nq": {"a mean of 30": 1, "b": 2}
    }


@pytest.mark.parametrize("rows", [1, 150])
def test_named_failure_marks(read, rows):
    frame = read(
        "a,b,c,d,e\n" + "1,2,3,4,5\n" * rows + "FAIL,Timeout,-,-1.0,1\n", failures=["-", -1]
    )
    np.testing.assert_equal(frame.iloc[-1].to_numpy(), [nan] * 4 + [1])


@pytest.mark.parametrize(
    ("name", "good", "bad", "options"),
    [
        ("found", "True", "False", {}),
        ("Success", "1", "0", {}),
        ("is_valid", "yes", "no", {}),
        ("not_converged", "0", "1", {}),
        ("result", "success", "timeout", {}),
        ("timed_out", "no", "yes", {}),
        ("status", "Optimal", "iteration limit", {}),
        ("status", "first_order", "", {}),
        ("exitflag", "0", "2", {"success": 0}),
    ],
)
def test_a_run_whose_status_is_a_failure_has_no_result(read, name, good, bad, options):
    frame = read(f"problem,solver,{name},time\np,a,{good},3\np,b,{bad},0.1\n", **options)
    np.testing.assert_equal(frame.to_numpy(), [[3, nan]])
    assert f"{name!r} to tell the failures" in frame.attrs["note"]


def test_each_solver_of_a_wide_table_may_have_its_own_status(read):
    frame = read("problem,a,a found,ab,ab_status\np,1,0,2,ok\nq,3,1,4,fail\n")
    np.testing.assert_equal(frame.to_numpy(), [[nan, 2], [3, nan]])


def test_a_flag_of_unknown_meaning_is_pointed_out(read):
    with pytest.warns(UserWarning, match="Left out 'good'"):
        read("problem,solver,good,time\np,a,True,3\np,b,False,0.1\n")


def test_a_status_that_is_not_understood_is_not_ignored_unasked(read):
    text = "problem,solver,status,time\np,a,0,3\np,b,1,0.1\n"
    with pytest.raises(ValueError, match=r"'status' may say which runs failed.*set success"):
        read(text)
    assert read(text, ignore="Status").to_numpy().tolist() == [[3, 0.1]]


def test_objective_values_are_not_taken_for_costs_unasked(read):
    text = "problem,n,solver,f,nfev\np,2,a,1,300\np,2,b,2,30\n"
    for profile in (profiles.performance, profiles.data):
        with pytest.raises(ValueError, match="'f' that was read seems to hold objective values"):
            profile(read(text))
    assert profiles.performance(read(text, value="nfev"))(1).tolist() == [0, 1]
    assert read(text).attrs["note"].endswith("'f' as the results. Left out 'nfev'.")


def test_settings_tell_solvers_apart(read):
    frame = read("problem,solver,settings,time\np,a,loose,1\np,a,tight,2\n")
    assert frame.columns.tolist() == ["a (loose)", "a (tight)"]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("Function,D,f_min,PSO,DE\nF1,10,0,3,2\n", "n reference PSO DE"),
        ("Function,Best known,PSO\nF1,5,3\n", "reference PSO"),
        ("Function,No. of variables,Optimal value,PSO\nF1,5,0,3\n", "n reference PSO"),
        ("| F | a | b |\n|---|--:|---|\n| p | 1 | 2 |\n", "a b"),
        ("F    a   b\n---  --  ---\np    1   2\n", "a b"),
        ("Function,A,B,C,D\nF1,10,20,30,40\n", "A B C D"),
        ("Function,D,PSO\nF1,0.5,3\n", "D PSO"),
        ("Function,fmin,fmin_powell\nF1,1,3\n", "fmin fmin_powell"),
        ("problem,solver,fmin,f\np,a,0,1\np,b,0,2\n", "reference a b"),
        ("problem,solver,fmin\np,a,1\np,b,2\n", "a b"),
        ("fid,iid,PSO,DE\n1,1,3,2\n1,2,3,2\n", "PSO DE"),
        ("problem,solver,fun,maxcv\np,a,1,0\np,b,0,1e-9\n", "a b"),
        ("problem,solver,fun,maxcv,feasible\np,a,1,0,yes\np,b,0,3,no\n", "a b"),
        ("problem,a_time,b_time\np,1,2\n", "a_time b_time"),
        ("Unnamed: 0.1,Unnamed: 0,case,a\n0,0,p,1\n", "a"),
    ],
)
def test_loosely_named_columns_go_by_their_cells(read, text, columns):
    assert read(text).columns.tolist() == columns.split()


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("Checked by", "me"),
        ("Remarks", ""),
        ("a std", "0.1"),
        ("Rank", "2"),
        ("Time (s)", "0.1"),
        ("a time", "0.1"),
    ],
)
def test_a_column_that_is_no_solver_is_left_out_with_a_warning(read, name, cell):
    with pytest.warns(UserWarning, match=re.escape(f"'a', 'b' as solvers. Left out '{name}'")):
        assert read(f"problem,a,{name},b\np,1,{cell},2\n").columns.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("F,a,b\nF1,1,2\nAverage rank,1,2\n", "row 3, 'Average rank', looks like a summary"),
        ("F,a,b\nF1,1,2\nStd. dev.,1,2\nF2,1,2\n", "looks like a summary"),
        ("F,a,b\nF1,1,2\n+/=/-,1/0/0,0/0/1\n", "looks like a summary"),
        ("F,a,b\nF1,1,2\nNo. of wins,1,0\n", "looks like a summary"),
        ("F,stat,a\nF1,Mean,2\nF1,Std,1\n", "a row for each of Mean, Std"),
        ("problem,solver,fun,maxcv\np,a,1,0\np,b,-5,3\n", "'maxcv' shows runs that broke"),
        ("dataset,method,accuracy\np,a,0.9\np,b,0.5\n", "the least result wins"),
        ("F,a,b\nF1,1.2 ± 0.1,2 ± 0.3\n", "a mean ± a deviation"),
        ("Algorithm,F1,F2\na,1,2\nb,3,4\n", "transpose"),
        ("F,fmin,a\nF1,100,0.5\n", "named like the optimum, but a solver is below it"),
    ],
)
def test_what_would_mislead_is_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_merged_cells_as_pandas_writes_them(tmp_path):
    index = pd.MultiIndex.from_product([["p"], [2, 3], [0, 1]], names=["problem", "dim", "seed"])
    pd.DataFrame({"a": [1.0, 2, 3, 4]}, index).to_excel(tmp_path / "t.xlsx")
    frame = profiles.read_table(tmp_path / "t.xlsx")
    assert frame.to_numpy().tolist() == [[2, 1], [2, 2], [3, 3], [3, 4]]
    assert frame.index.get_level_values("problem").tolist() == ["p"] * 4
