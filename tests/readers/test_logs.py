"""IOHprofiler's and COCO's logs load as studies."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from essaim import read_logs
from essaim.readers import archives, files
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


def write_log(folder, settings="funcId = 3", dat="% h\n1 0 8\n7 0 0.5\n", name="ALG"):
    folder.mkdir(parents=True)
    (folder / "f.dat").write_text(dat)
    (folder / "f.info").write_text(f"{settings}, DIM = 2, algId = '{name}'\n%\nf.dat, 1:9|0.5")
    return folder


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_an_archive_reads_as_its_folder_and_is_not_read_twice(tmp_path, kind):
    folder = write_log(tmp_path / "mine")
    archive = shutil.make_archive(folder, kind, tmp_path, "mine")
    assert read_logs(archive).runs.equals(read_logs(folder).runs)
    assert len(read_logs(tmp_path).records) == 1
    Path(archive).write_bytes(Path(archive).read_bytes()[:90])
    with pytest.raises(ValueError, match="not a readable archive"):
        read_logs(archive)


def test_an_archive_writes_nothing_outside_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        for name in ("../f.info", str(tmp_path / "f.info")):
            archive.writestr(name, "text")
    (inner := tmp_path / "inner").mkdir()
    archives.unpack(tmp_path / "logs.zip", inner)
    assert not list(tmp_path.rglob("*.info"))


def test_experiments_of_one_name_stay_apart_but_batches_join(tmp_path):
    for experiment in ("good", "poor"):
        for number in (1, 2):
            write_log(tmp_path / experiment / f"batch{number}", f"funcId = {number}")
    assert read_logs(tmp_path).solvers == ("ALG (good)", "ALG (poor)")
    assert read_logs(tmp_path / "good").solvers == ("ALG",)


@pytest.mark.parametrize(
    ("settings", "problem", "group", "counts"),
    [
        ("funcId = 101", "bbob-noisy_f101", None, [1, 7]),
        ("suite = 'sbox-cost', funcId = 15", "bbob-boxed_f15", "multimodal", [1, 7]),
        ("suite = 'bbob-constrained', funcId = 1", "bbob-constrained_f1", None, [3, 47]),
    ],
)
def test_cocos_suites(tmp_path, settings, problem, group, counts):
    (run,) = read_logs(write_log(tmp_path / "a", settings, "% h\n1 2 8\n7 40 0.5\n")).records
    assert (run.function, run.group, run.history_nfev.tolist()) == (problem, group, counts)


@pytest.mark.parametrize(
    ("settings", "best", "history"),
    [
        ("funcId = OneMax", (4, 9), [-4, -9]),
        ("funcId = 1", (9, 4), [9, 4]),
        ('funcId = 1, funcName = "f", maximization = "F"', (4, 4), [4]),
    ],
)
def test_iohprofilers_older_format(tmp_path, settings, best, history):
    header = '"function evaluation" "current f(x)" "best-so-far f(x)"\n'
    log = write_log(tmp_path / "a", settings, header + "1 0 {}\n7 0 {}\n".format(*best))
    (run,) = read_logs(log).records
    assert (run.history_fun.tolist(), run.optimum) == (history, None)


@pytest.mark.parametrize("failure", [np.nan, np.inf])
def test_an_ioh_run_with_no_finite_value_is_a_failure(tmp_path, failure):
    ioh = pytest.importorskip("ioh")
    problem = ioh.wrap_problem(lambda x: x[0] or failure, f"fails{failure}", dimension=1)
    logger = ioh.logger.Analyzer(root=str(tmp_path))
    problem.attach_logger(logger)
    for points in ([0, 0], [3, 2], [0], [0, 1]):
        problem([[float(x)] for x in points])
        problem.reset()
    logger.close()
    histories = [run.history_fun.tolist() for run in read_logs(tmp_path).records]
    assert histories == [[], [3, 2], [], [1]]


def test_an_ioh_log_of_bbob_has_its_optimum_and_one_of_two_objectives_is_refused(tmp_path):
    run = {"instance": 1, "evals": 1, "best": {"evals": 1, "y": 200.0}}
    index = {"function_id": 3, "function_name": "Rastrigin", "maximization": False}
    index |= {
        "algorithm": {"name": "a"},
        "scenarios": [{"dimension": 2, "path": "d", "runs": [run]}],
    }
    (tmp_path / "d").write_text("evaluations raw_y\n1 200\n")

    def read(*more):
        log = index | {"attributes": ["evaluations", "raw_y", *more]}
        (tmp_path / "IOHprofiler_f3.json").write_text(json.dumps(log))
        return read_logs(tmp_path)

    assert read("sigma").summary()["success_rate"].item() == 0
    with pytest.raises(ValueError, match="further objective, F2"):
        read("F2")


@pytest.mark.parametrize(
    ("rows", "delimiter", "turned", "first", "last"),
    [
        (14, ",", False, 1000, 100_000),
        (14, "\t", True, 1000, 100_000),
        (11, "  ", False, 1000, 100_000),
        (16, " ", False, 1000, 1_000_000),
    ],
)
def test_the_files_of_cecs_competitions(tmp_path, rows, delimiter, turned, first, last):
    gaps = np.outer(np.arange(rows, 0, -1), [1, 2, 3])
    np.savetxt(tmp_path / "L_SHADE_5_10.txt", gaps.T if turned else gaps, delimiter=delimiter)
    study = read_logs(tmp_path)
    assert (study.solvers, study.problems) == (("L_SHADE",), ("cec_f5-10d-i1",))
    assert study.runs["fun"].tolist() == [1, 2, 3]
    assert study.records[0].history_nfev[[0, -1]].tolist() == [first, last]


def test_cec_2022_ends_with_each_runs_evaluations_and_other_shapes_are_refused(tmp_path):
    np.savetxt(tmp_path / "a_1_10.txt", [[1e-8, 5]] * 16 + [[150, 2e5]])
    assert read_logs(tmp_path).summary()["ert"].item() == 200_150
    np.savetxt(tmp_path / "a_1_10.txt", np.ones((9, 3)))
    with pytest.raises(ValueError, match="9 rows with 10 variables"):
        read_logs(tmp_path)
