"""Damaged files are read or refused with a `ValueError`. Long tables read as short ones do.

`READER_FUZZ=2000 pytest tests/readers/test_fuzz.py` searches for longer, from a new seed.
"""

import io
import json
import os
import random
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from essaim import profiles, read_logs
from essaim.readers import delimited
from pandas.testing import assert_frame_equal

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROUNDS = int(os.environ.get("READER_FUZZ", 120))
PIECES = [
    *",;\t\n\r\"'#%-+.e0 \0:|[]{}<>\ufeff\xa0\x0c\u0663", "", "NA", "nan", "inf", "-inf", "1e999",
    "1,234", "1.234", "9" * 30, "null", "True", "---\n", "f0", "n", "seed", "problem", "solver",
    "instance", "reference", "\n,,,\n", "\n;;;\n",
]  # fmt: skip
IOH_INDEX = {
    "function_id": 1, "function_name": "f", "maximization": False, "algorithm": {"name": "a"},
    "attributes": ["evaluations", "raw_y"], "experiment_attributes": [{"size": "5"}],
    "scenarios": [{"dimension": 2, "path": "f.dat",
                   "runs": [{"instance": 1, "evals": 9, "best": {"evals": 7, "y": 0.5}}]}],
}  # fmt: skip
TEXTS = {
    "wide": {"t.csv": "Title\nproblem,n,f0,a,b\np,2,9.5,1,NA\nq,3,1D2,0.5,2\n"},
    "long": {"t.csv": "problem;n;seed;f0;solver;value\np;2;1;9,5;a;1\np;2;1;9,5;b;0,5\n"},
    "joined": {"t.csv": "problem,n,f0,a\np,2,9,1\n", "u.csv": "problem,f0,b\np,9,1\nq,8,2\n"},
    "perprof": {"t.table": "---\nalgname: a\nsuccess: [c]\nmaxtime: 9\n---\np c 1.5\nq d 2\n"},
    "coco": {
        "f.info": "funcId = 1, DIM = 2, algId = 'a'\n%\nf.dat, 1:9|0.5, 1:3|1\n",
        "f.dat": "% h\n1 0 8\n7 0 0.5\n% h\n1 0 1\n",
    },
    "ioh": {
        "IOHprofiler_f.json": json.dumps(IOH_INDEX),
        "f.dat": "evaluations raw_y\n1 8\n7 0.5\n",
    },
}


@pytest.fixture
def chance():
    seed = random.SystemRandom().randrange(10**9) if "READER_FUZZ" in os.environ else 0
    print("seed", seed)
    return random.Random(seed)


def damage(text, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(text) + 1)
        text = text[:start] + chance.choice(PIECES) + text[start + chance.choice([0, 1, 1, 3, 8]) :]
    return text


@pytest.mark.parametrize("kind", TEXTS)
def test_damaged_text(tmp_path, chance, kind):
    read = 0
    for _ in range(ROUNDS):
        victim = chance.choice(list(TEXTS[kind]))
        for name, text in TEXTS[kind].items():
            (tmp_path / name).write_bytes(
                (damage(text, chance) if name == victim else text).encode()
            )
        with suppress(ValueError):
            if kind in ("coco", "ioh"):
                runs = read_logs(tmp_path).records
                assert all((run.history_fun[1:] < run.history_fun[:-1]).all() for run in runs)
                assert all((np.diff(run.history_nfev) >= 0).all() for run in runs)
            else:
                frame = profiles.read_table(sorted(tmp_path.iterdir()))
                assert len(frame) and all(dtype.kind in "if" for dtype in frame.dtypes)
            read += 1
    assert 0 < read < ROUNDS


def test_damaged_workbook(tmp_path, chance):
    workbook, clean = openpyxl.Workbook(), io.BytesIO()
    for row in (["problem", "a", "b"], ["p", 1.5, None], ["q", 2, 3]):
        workbook.active.append(row)
    workbook.save(clean)
    with zipfile.ZipFile(clean) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    refused = 0
    for _ in range(ROUNDS // 2):
        victim = chance.choice([*parts, *["xl/worksheets/sheet1.xml"] * 9])
        with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
            for name, text in parts.items():
                archive.writestr(name, damage(text, chance) if name == victim else text)
        try:
            assert len(profiles.read_table(tmp_path / "t.xlsx"))
        except ValueError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    "row", ["p{i},2,{x},NA", "{i},2,{x},", "p{i};2;{comma};1", "p{i}\t2\t{x}\t-inf"]
)
@pytest.mark.parametrize("header", ["problem n f0 a", "a n b c", "problem seed value solver"])
def test_numbers_that_pandas_reads_are_those_of_the_text(
    tmp_path, monkeypatch, chance, header, row
):
    def outcome(rows_read_as_text):
        monkeypatch.setattr(delimited, "_OPENING_ROWS", rows_read_as_text)
        try:
            return profiles.read_table(tmp_path / "t.csv")
        except ValueError as error:
            return str(error)

    delimiter = row[row.index("}") + 1]
    numbers = [repr(chance.random() * 10 ** chance.randint(-9, 9)) for _ in range(103)]
    rows = [row.format(i=i, x=x, comma=x.replace(".", ",")) for i, x in enumerate(numbers)]
    opening = "\n".join([header.replace(" ", delimiter), *rows[:100]]) + "\n"
    ending = "\n".join(rows[100:]) + "\n"
    for _ in range(ROUNDS // 12):
        (tmp_path / "t.csv").write_bytes((opening + damage(ending, chance)).encode())
        quick, slow = outcome(50), outcome(1000)
        if isinstance(slow, str) or isinstance(quick, str):
            assert str(quick) == str(slow)
        else:
            assert_frame_equal(quick, slow, check_exact=True)
