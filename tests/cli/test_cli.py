import os
import signal
import subprocess
import sys

import pytest
from support import command, rewritten, run

import aaii

POSIX = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def test_help_imports_nothing_heavy():
    code = "import sys, aaii.cli; print({'numpy', 'pandas', 'sklearn', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert "census" in run("--help").stdout


def test_identify_imports_no_trainer(model, study):
    code = (
        f"import sys, aaii; aaii.identify({str(model)!r}, {str(study)!r}); "
        f"print({{'sklearn', 'matplotlib', 'torch'}} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_exists():
    assert all(callable(getattr(aaii, name)) for name in aaii.__all__)


def test_exit_statuses(study, model, tmp_path):
    spoilt = rewritten(study, tmp_path / "m.csv", lambda table: table.assign(path=["gone.wav", *table.path[1:]]))
    quick = ["--recipe", "paper-basic", "--probe", "background", "--stats", "none", "--quiet"]
    refused, skipped = (
        run("evaluate", spoilt, *quick, cwd=tmp_path),
        run("evaluate", spoilt, *quick, "--skip-bad", cwd=tmp_path),
    )
    assert (
        (refused.returncode, skipped.returncode) == (2, 3) and "row 2" in refused.stderr and "row 2" in skipped.stderr
    )
    assert "SYNTHETIC" in skipped.stdout and (tmp_path / "aaii-evaluation/report.html").exists()
    assert [run("identify", model, given, cwd=tmp_path).returncode for given in (study, spoilt, "nothing")] == [0, 3, 2]


@pytest.mark.parametrize(
    "arguments",
    [
        ["evaluate"],
        ["evaluate", "--species", "demo", "--recipe", "best"],
        ["train", "gone.csv"],
        ["study", "three"],
        ["simulate", "--animals", "0"],
        ["stats", "."],
        ["prepare", "."],
    ],
)
def test_bad_usage_is_explained(arguments, tmp_path):
    done = run(*arguments, cwd=tmp_path)
    assert done.returncode == 2 and done.stderr.strip() and not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(monkeypatch, study):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(aaii.InputError, match=r"\[neural\]"):
        aaii.train(study, recipe="rookognise")


@POSIX
@pytest.mark.parametrize("name", ["train", "mix", "evaluate", "identify"])
def test_a_full_disk_leaves_no_output(study, model, tmp_path, name):
    import resource

    arguments = [model, study] if name == "identify" else [study, *["--recipe", "paper-basic"] * (name != "mix")]
    done = run(
        name,
        *arguments,
        "--out",
        tmp_path / "out",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
    )
    assert done.returncode == 2 and "File too large" in done.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_an_unwritable_folder_is_refused_before_the_work(study, tmp_path):
    (tmp_path / "file").touch()
    done = run("evaluate", study, "--out", tmp_path / "file/out")
    assert done.returncode == 2 and "cannot write here" in done.stderr and "training" not in done.stderr


@POSIX
@pytest.mark.parametrize(("stop", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_stopping_midway_leaves_no_output(study, tmp_path, stop, status):
    options = {
        "stderr": subprocess.PIPE,
        "text": True,
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    with subprocess.Popen(
        command("evaluate", study, "--recipe", "paper-basic", "--stats", "none", "--out", tmp_path), **options
    ) as process:
        next(line for line in process.stderr if "Writing the report" in line)
        process.send_signal(getattr(signal, stop))
        assert "Traceback" not in process.stderr.read() and process.wait() == status
    assert not list(tmp_path.glob("[!.]*"))
