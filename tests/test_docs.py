"""Run the manual's examples."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, need_program, read, reference

from aaii.statistics.r_engine import r_is_installed


def blocks(page, language):
    found = re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"))
    assert found
    return "\n".join(found)


def shell(page, folder):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", "-euc", blocks(page, "sh")], cwd=folder, env=environment, check=True)


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@pytest.mark.optional
def test_the_python_examples(tmp_path):
    subprocess.run([sys.executable, "-c", blocks("python.md", "python")], cwd=tmp_path, check=True)
    assert (tmp_path / "owls.aaii").exists()


@pytest.mark.optional
def test_the_r_examples(tmp_path):
    need_program("Rscript")
    if not r_is_installed():
        pytest.skip("rpy2 is not installed")
    (tmp_path / "r").symlink_to(ROOT / "r")
    shell("r.md", tmp_path)
    assert (tmp_path / "study/report.html").read_text(encoding="utf-8").count("Model: glmmTMB") == 4
    assert "learnt" in subprocess.check_output(["Rscript", "-e", blocks("r.md", "r")], cwd=tmp_path, text=True)


@pytest.mark.optional
def test_the_tutorial_on_the_ovenbirds(tmp_path):
    songs, card = read(reference("ovenbird/later.csv")).query("kind == 'foreground'"), tmp_path / "card"
    card.mkdir()
    for path in map(Path, songs.path):
        (card / path.name).symlink_to(reference("ovenbird") / path)
        table = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\n1\tSpectrogram 1\t1\t3.5\t6.5\n"
        (card / f"{path.stem}.Table.1.selections.txt").write_text(table)
    sheet = songs.assign(file=[Path(path).name for path in songs.path], bird=songs.individual)
    sheet[["file", "bird", "date", "time", "site", "recorder", "encounter"]].to_csv(card / "sheet.csv", index=False)
    shell("tutorial.md", tmp_path)
    results = read(tmp_path / "evaluation/results.csv").set_index(["test", "metric"]).value.astype(float)
    assert results["foreground", "balanced_accuracy"] >= 0.95
    assert "Not run" not in (tmp_path / "evaluation/report.html").read_text(encoding="utf-8")
