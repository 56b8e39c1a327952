"""perprof's files."""

from pathlib import Path

import pytest
from essaim import profiles
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal

SAMPLES = Path(__file__).parents[3] / "shared/data/perprof"


@pytest.fixture
def read(tmp_path):
    def read(text, name="mine.table"):
        (tmp_path / name).write_text(text)
        return profiles.read_table(tmp_path / name).to_dict()

    return read


@pytest.mark.skipif(not SAMPLES.exists(), reason="perprof's examples are not here")
def test_perprofs_examples():
    pair = profiles.read_table([SAMPLES / "alpha.table", SAMPLES / "beta.table"])
    assert_allclose(873 * profiles.performance(pair)([inf, 1]), [[740, 751], [502, 314]])
    folder = profiles.read_table(SAMPLES)
    assert folder.columns.tolist() == ["Alpha", "Beta", "Gamma"]
    assert_array_equal(folder["Alpha"], pair["Alpha"])


def test_no_header(read):
    assert read("p c 1.5\n\nq d 2\n") == {"mine": {"p": 1.5, "q": inf}}
    assert read("#Name Mine 2\np c 1D1\n", "runs.txt") == {"Mine 2": {"p": 10}}


@pytest.mark.parametrize("success", ["ok, 0", "[ok, 0]", "\n  - ok\n  - 0"])
def test_header(read, success):
    text = (
        f"---\nalgname: 1.10\nsuccess: {success}\nfree_format: True\nmintime: 1e-2\nmaxtime: 60\n"
        "col_time: 1\ncol_name: 3\n---\n0 ok p\n5 0 q\n60 ok r\n- o s\n"
    )
    assert read(text, "runs.txt") == {"1.10": {"p": 0.01, "q": 5, "r": inf, "s": inf}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p converged 1", "line 1: the exit flag 'converged'"),
        ("---\nalgname: a\n---\np c 1\n\nq c soon", "line 6, column 3: 'soon' is not a number"),
        ("p c 1\np c 2", "line 2 repeats"),
        ("p c", "line 1 has 2 columns"),
        ("---\nalgname: a\n---\n", "no problems"),
        ("---\nmaxtimes: 1\n---\np c 1", "'maxtimes'"),
        ("---\nmaxtime: soon\n---\np c 1", "maxtime"),
        ("---\ncol_time: 0\n---\np c 1", "col_time"),
        ("---\nalgname: [a, b]\n---\np c 1", "plain value"),
        ("---\nalgname: [\n---\np c 1", "not YAML"),
        ("---\ncompare: optimalvalues\n---\np c 1", "exitflag"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_flags_keep_their_case_and_a_subset_chooses_problems(read, tmp_path):
    (tmp_path / "few.txt").write_text("p-1\nq\n")
    for subset in ("[p-1, q]", "few.txt"):
        text = f"---\nfree_format: True\nsubset: {subset}\n---\np_1 c 1\nq C 2\nr c 3\n"
        assert read(text) == {"mine": {"p_1": 1, "q": inf}}


def test_an_underscore_is_a_hyphen_when_files_are_joined(tmp_path):
    (tmp_path / "a.table").write_text("HS_1 c 1\n")
    (tmp_path / "b.table").write_text("HS-1 c 2\n")
    assert profiles.read_table(tmp_path).to_dict("index") == {"HS_1": {"a": 1, "b": 2}}
