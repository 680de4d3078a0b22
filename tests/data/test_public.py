import io
import logging
import os
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from mock_zenodo import serving, zipped
from support import command, read, reference, run

import aaii
from aaii.data import download
from aaii.data.public import STOWELL, Dataset, stowell_manifest
from aaii.errors import InputError
from aaii.workflows.datasets import rookid_splits

LISTS = {
    f"csv/littleowl-acrossyear-{kind}-{split}.csv": "wavfilename,007,B\n"
    + "".join(f"{kind}{split}{n}.wav,{['1,', ',1'][n % 2]}\n" for n in range(6))
    for kind in ("fg", "bg")
    for split in ("trn", "tst")
}
AUDIO = {
    f"{kind}{split}{n}.wav": np.random.default_rng([n, *map(ord, kind + split)]).bytes(30_000)
    for kind in ("fg", "bg")
    for split in ("trn", "tst")
    for n in range(6)
}


def owl_archive(kind):
    members = {f"wav/littleowl-{kind}/{name}": content for name, content in AUDIO.items() if name.startswith(kind)}
    return zipped(
        members | {f"wav/._{kind}trn0.wav": b"junk", "unwanted.wav": np.random.default_rng(0).bytes(1_000_000)}
    )


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "_FIRST_WAIT_S", 0.001)
    rooks = {f"RookID/{stem}{suffix}": stem for stem in ("one", "two") for suffix in (".wav", ".tsv")} | {
        "../../escape.wav": "x",
        "../escape.tsv": "x",
    }
    files = {
        "csv.zip": zipped(LISTS),
        "littleowl-fg.zip": owl_archive("fg"),
        "littleowl-bg.zip": owl_archive("bg"),
        "RookID.zip": zipped(rooks),
        "splitting.csv": b"a,b\none.wav,Training\ntwo.wav,test\n",
    }
    with serving(files, Path(os.environ["AAII_DATASETS"])) as running:
        yield running


def fetch_and_compare(copy=None):
    rows = stowell_manifest("little-owl", "across-year", 0, copy).rows
    assert {path: Path(file).read_bytes() for path, file in zip(rows.path, rows.file, strict=True)} == AUDIO
    assert set(rows.individual) == {"007", "B"}


def test_only_the_members_needed_come_in_few_requests(server, caplog):
    with caplog.at_level(logging.INFO, "aaii"):
        fetch_and_compare()
    assert "Downloading 0.7 MB" in caplog.text
    assert len(server.requests) <= 9 and sum(size for _, _, size, _ in server.requests) < 1_100_000
    assert all(agent.startswith("aaii/") for *_, agent in server.requests)
    server.requests.clear()
    fetch_and_compare()
    assert not server.requests


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("above", [0, 100_000])
@pytest.mark.parametrize("faults", [["busy", "busy"], ["cut", "cut"], ["corrupt"], [None, "corrupt", "busy", "cut"]])
def test_faults_are_ridden_out(server, ranges, above, faults):
    server.ranges, server.faults, server.faults_above = ranges, list(faults), above
    fetch_and_compare()
    assert not server.faults


def test_a_whole_download_resumes(server):
    server.faults = ["cut"]
    path = Dataset(STOWELL).whole("littleowl-fg.zip")
    assert path.read_bytes() == server.files["littleowl-fg.zip"] and server.requests[1][1] > 0


def test_a_corrupt_cache_is_found_and_mended(server):
    fetch_and_compare()
    (Dataset(STOWELL).cache / "littleowl-fg/fgtrn0.wav").write_bytes(bytes(30_000))
    assert aaii.verify().damaged.sum() == 1
    fetch_and_compare()
    assert aaii.verify().damaged.sum() == 0


def test_two_at_once_share_a_cache(server):
    both = [subprocess.Popen(command("datasets", "fetch", "little-owl", "--quiet")) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    server.requests.clear()
    fetch_and_compare()
    assert not server.requests


def test_without_a_network_the_message_says_what_to_download(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"(?s)put them in .*--data-dir.*csv\.zip.*littleowl-bg\.zip"):
        fetch_and_compare()


@pytest.mark.parametrize("unpacked", [False, True])
def test_a_local_copy_needs_no_network(server, tmp_path, unpacked):
    (tmp_path / "copy").mkdir()
    for name in ("csv.zip", "littleowl-fg.zip", "littleowl-bg.zip"):
        if unpacked:
            zipfile.ZipFile(io.BytesIO(server.files[name])).extractall(tmp_path / "copy")
        else:
            (tmp_path / "copy" / name).write_bytes(server.files[name])
    fetch_and_compare(tmp_path / "copy")
    assert not server.requests


def test_rookid_comes_by_recording_and_stays_inside_the_cache(server, tmp_path):
    folder = aaii.fetch("rookid", recordings=["two", "escape"])
    assert {path.name for path in folder.glob("[!.]*")} == {"two.wav", "two.tsv", "escape.wav", "escape.tsv"}
    assert {path.parent for path in tmp_path.rglob("escape.*")} == {folder}
    assert rookid_splits(["one", "two"], None) == {"one": "train", "two": "test"}
    with pytest.raises(InputError, match="Give the split yourself"):
        rookid_splits(["three"], None)


def test_a_scenario_that_the_paper_lacks_is_refused(server):
    with pytest.raises(InputError, match="little-owl across-year"):
        stowell_manifest("little-owl", "only-15", 0)


@pytest.mark.optional
def test_chiffchaff_runs_end_to_end_on_a_stand_in(tmp_path):
    lists = {f"csv/{path.name}": path.read_bytes() for path in reference("stowell-lists/csv").iterdir()}
    files = {"csv.zip": zipped(lists)}
    for kind in ("fg", "bg"):
        members = {}
        for path in sorted(reference("stowell-lists/csv").glob(f"chiffchaff-*-{kind}-*")):
            for name, bird in zip(
                read(path).wavfilename, read(path, index_col=0).eq("1").to_numpy().argmax(axis=1), strict=True
            ):
                audio, wav = np.random.default_rng([len(members), ord(kind[0])]).normal(0, 0.02, 4000), io.BytesIO()
                audio[:1500] += (kind == "fg") * 0.2 * np.sin(np.arange(1500) * (0.3 + 0.1 * bird))
                soundfile.write(wav, audio, 44100, format="WAV")
                members[f"chiffchaff-{kind}/{name}"] = wav.getvalue()
        files[f"chiffchaff-{kind}.zip"] = zipped(members)
    with serving(files, Path(os.environ["AAII_DATASETS"])) as server:
        server.faults, server.faults_above = ["busy", "cut", "corrupt"], 1_000_000
        done = run(
            "evaluate",
            "--species",
            "chiffchaff",
            "--scenario",
            "across-year",
            "--recipe",
            "paper-basic",
            "--stats",
            "none",
            "--out",
            tmp_path / "out",
        )
        assert sum(size for _, _, size, _ in server.requests) < sum(map(len, files.values())) / 4
        few = stowell_manifest("chiffchaff", "only-15", 0).rows.groupby(["split", "kind"]).size()
    results = read(tmp_path / "out/results.csv").set_index(["test", "metric"]).value.astype(float)
    assert (done.returncode, results["foreground", "clips"], results["background", "clips"]) == (0, 200, 197)
    assert results["foreground", "auc"] > 0.99
    assert few.tolist() == [1100, 1131, 195, 195]
