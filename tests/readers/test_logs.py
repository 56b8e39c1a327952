"""IOHprofiler's and COCO's logs load as studies."""

import json
from pathlib import Path

import numpy as np
import pytest
from essaim import read_logs
from essaim.readers import files
from numpy.testing import assert_allclose

SAMPLES = Path(__file__).parents[3] / "shared/data"
needs_samples = pytest.mark.skipif(not SAMPLES.exists(), reason="the sample logs are not here")
SETTINGS = "suite = 'bbob', funcId = 3, DIM = 2, Precision = 1e-08, algId = 'a, b'\n% note\n"


def write_coco(folder, entries="data\\f.dat, 1:9|0.5", dat="% h\n1 0 8\n7 0 0.5\n"):
    (folder / "data").mkdir()
    (folder / "data/f.dat").write_text(dat)
    (folder / "f.info").write_text(SETTINGS + entries)
    return folder


@needs_samples
def test_ioh_sample():
    study = read_logs(SAMPLES / "ioh")
    assert (study.solvers, len(study.problems)) == (("HillClimber", "RandomSearch"), 30)
    index = json.loads((SAMPLES / "ioh/HC/IOHprofiler_f1_Sphere.json").read_text())
    for run, listed in zip(study.records, index["scenarios"][0]["runs"], strict=False):
        assert (run.fun, run.nfev) == (listed["best"]["y"], listed["evals"])
        assert run.history_nfev[-1] == listed["best"]["evals"]
    assert study.quality_profile()(0).sum() == pytest.approx(1)


@needs_samples
def test_coco_sample():
    study = read_logs(SAMPLES / "coco")
    assert (study.solvers, len(study.problems)) == (("BFGS-scipy-2019",), 15)
    assert study.runs["nfev"].tolist()[:3] == [13, 25, 17]
    assert_allclose(study.runs["fun"][:3], [2.7e-13, 2.3e-13, 9.2e-12], rtol=0.03)
    assert study.data_profile()(np.inf).tolist() == [1]


@pytest.mark.parametrize(("kind", "sign"), [("BBOB", 1), ("PBO", -1)])
def test_what_the_ioh_logger_writes(tmp_path, kind, sign):
    ioh = pytest.importorskip("ioh")
    problem = ioh.get_problem(1, 1, 8, getattr(ioh.ProblemClass, kind))
    logger = ioh.logger.Analyzer(root=str(tmp_path), folder_name="random")
    problem.attach_logger(logger)
    random, offset, seen = np.random.default_rng(0), problem.optimum.y * (sign > 0), []
    for _ in range(2):
        points = random.integers(0, 2, (30, 8)).tolist()
        seen.append([sign * (problem(point) - offset) for point in points])
        problem.reset()
    logger.close()
    study = read_logs([tmp_path, tmp_path / "random"])
    assert study.runs[["solver", "seed", "nfev"]].to_numpy().tolist() == [
        ["random", 0, 30],
        ["random", 1, 30],
    ]
    for run, values in zip(study.records, seen, strict=True):
        assert_allclose(run.best_after(np.arange(1, 31)), np.minimum.accumulate(values))


def test_coco_repetitions_shared_files_and_a_cut_off_run(tmp_path):
    entries = f"data/f.dat, 1:9|0.5\n{SETTINGS}data/f.dat, 1:4|2, 2"
    write_coco(tmp_path, entries, "% h\n1 0 8\n7 0 0.5\n% h\n1 0 2\n% h\n")
    (tmp_path / "data/f.tdat").write_text("% h\n1 0 8\n3 0 6\n9 0 0.5\n% h\n4 0 2\n% h\n")
    first, second = read_logs(tmp_path / "f.info").records
    assert (first.key, second.key) == (("a, b", "bbob_f3-2d-i1", 0), ("a, b", "bbob_f3-2d-i1", 1))
    assert (first.history_nfev.tolist(), first.history_fun.tolist()) == ([1, 3, 7], [8, 6, 0.5])
    assert (second.fun, second.nfev, second.optimum) == (2, 4, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dat": "\n% h\n1 0 8\n% h\n\n1 0 8\n7 0 oops\n9 0 1"}, "f.dat: line 7 .*oops"),
        ({"dat": "% h\n0.5 0 8"}, "line 2 must have an evaluation's number"),
        ({"dat": "1 0 8"}, "header line"),
        ({"entries": "data/f.dat, 1:9|1, 2:9|1"}, "more runs than"),
        ({"entries": "data/f.dat, 1:many|1"}, "whole number"),
        ({"entries": "data/g.dat, 1:9|1"}, "is missing"),
        ({"entries": "../f.dat, 1:9|1"}, "outside the log's folder"),
        ({"entries": "function = 1, dim = 2"}, "single-objective"),
        ({"entries": ""}, "no finished run"),
    ],
)
def test_damaged_coco_logs(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        read_logs(write_coco(tmp_path, **change))


@pytest.mark.parametrize("text", ["{}", "[]", "{", "[" * 100_000, '{"attributes": 3}'], ids=len)
def test_json_that_is_no_index(tmp_path, text):
    (tmp_path / "log.json").write_text(text)
    with pytest.raises(ValueError, match=r"log\.json: "):
        read_logs(tmp_path / "log.json")


def test_no_logs(tmp_path):
    with pytest.raises(ValueError, match="not a log's index"):
        read_logs(tmp_path)
    with pytest.raises(FileNotFoundError):
        read_logs(tmp_path / "absent")


def test_a_log_past_the_limit_is_refused_unread(tmp_path):
    with (write_coco(tmp_path) / "data/f.dat").open("wb") as file:
        file.truncate(files.MAX_LOG_BYTES + 1)
    with pytest.raises(ValueError, match="limit of 500 MB"):
        read_logs(tmp_path)
