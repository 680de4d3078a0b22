import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from support import noise, owls, reference

import aaii.data.load
from aaii.data.audit import audit, leaks
from aaii.data.load import load
from aaii.data.manifest import Reading, complete_rows, read_manifest
from aaii.data.split import split_in_time
from aaii.errors import InputError


@pytest.fixture
def manifest(tmp_path):
    for seed, name in enumerate(["audio/a.wav", "audio/b.wav", "other/b.wav"]):
        noise(tmp_path / name, 2, seed=seed)

    def write(text, **options):
        (tmp_path / "m.csv").write_text(text, encoding="utf-8")
        return read_manifest(tmp_path / "m.csv", **options)

    return write


def test_names_stay_as_typed(manifest):
    names = ["007", "NA", "1E5", "Žofie"]
    assert (
        manifest("File,Bird\n" + "".join(f"audio/a.wav,{name}\n" for name in names)).rows.individual.tolist() == names
    )


def test_doubtful_callers_are_kept_apart(manifest):
    rows = manifest("path,individual,caller\naudio/a.wav,K70?,\naudio/a.wav,unknown,\naudio/a.wav,,Multiple\n").rows
    assert list(zip(rows.individual, rows.caller, strict=True)) == [
        ("K70", "uncertain"),
        ("", "unknown"),
        ("", "multiple"),
    ]


def test_names_that_differ_in_case_are_not_two_animals(manifest):
    with pytest.raises(InputError, match="'K 70' and 'k70'"):
        manifest("path,individual\naudio/a.wav,K 70\naudio/b.wav,k70\n")


@pytest.mark.parametrize(
    "typed", ["audio\\a.wav", "D:\\field\\audio\\A.WAV", "/Volumes/card/audio/a.wav", "a.wav", "a"]
)
def test_paths_from_other_machines(manifest, tmp_path, typed):
    assert manifest(f"path,individual\n{typed},x\n").rows.file.tolist() == [str(tmp_path / "audio/a.wav")]


@pytest.mark.parametrize(("typed", "reason"), [("b.wav", "could be any of"), ("other/a.wav", "does not exist")])
def test_another_file_never_stands_in(manifest, typed, reason):
    assert reason in manifest(f"path,individual\n{typed},x\n").problems[0].reason


def test_every_bad_row_is_found_at_once(manifest, tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(800), 8000)
    rows = [
        "a.wav,x,0,1,,",
        "gone.wav,x,,,,",
        "a.wav,,,,,",
        "a.wav,x,1,9,,",
        "a.wav,x,one,,,",
        "a.wav,x,,,2,",
        "a.wav,x,,,,sung",
        "silent.wav,x,,,,",
        "a.wav,x,1,0.5,,",
    ]
    clips, problems = load(manifest("path,individual,start,end,channel,kind\n" + "\n".join(rows)))
    assert (len(clips), [problem.row for problem in problems]) == (1, list(range(3, 11)))


def test_each_file_is_opened_once(manifest, tmp_path, monkeypatch):
    noise(tmp_path / "long.mp3", 30)
    opened, usual = [], aaii.data.load.Recording
    monkeypatch.setattr(aaii.data.load, "Recording", lambda path: opened.append(path) or usual(path))
    clips, _ = load(
        manifest(
            "path,individual,start,end\n" + "".join(f"long.mp3,x,{n / 10},{n / 10 + 1}\n" for n in range(200, 0, -1))
        )
    )
    np.testing.assert_allclose(
        clips.sounds[0].mono(8000), soundfile.read(tmp_path / "long.mp3")[0][160_000:168_000], atol=1e-6
    )
    assert len(opened) == 1


def test_the_same_audio_on_both_sides_is_found(manifest, tmp_path):
    soundfile.write(tmp_path / "quieter.wav", 0.5 * soundfile.read(tmp_path / "audio/b.wav")[0], 8000, "FLOAT")
    rows = [
        "audio/a.wav,x,0,1,train",
        "audio/b.wav,x,,,train",
        "audio/a.wav,x,0.9,1.5,test",
        "audio/a.wav,x,1,2,test",
        "quieter.wav,x,,,test",
        "other/b.wav,x,,,test",
    ]
    table = load(manifest("path,individual,start,end,split\n" + "\n".join(rows)))[0].table
    assert [problem.row for problem in leaks(table)] == [4, 6]


def test_the_audit_names_what_cannot_be_separated(manifest):
    rows = [
        f"audio/{'ab'[n % 2]}.wav,{'xy'[n % 2]},{n / 10},{n / 10 + 0.1:.1f},r{n % 2},s{n // 2 % 2},territory"
        for n in range(16)
    ]
    table = load(manifest("path,individual,start,end,recorder,site,label_source\n" + "\n".join(rows)))[0].table
    warnings = {finding.topic: finding.message for finding in audit(table) if finding.severity == "warning"}
    assert set(warnings) == {"recorder", "one session", "backgrounds", "circular labels"}
    assert "cannot separate" in warnings["recorder"]


@pytest.mark.parametrize(
    ("site", "advice"),
    [
        (
            lambda animal, clip: animal,
            "Record animals away from their usual site, or record several animals at one site.",
        ),
        (lambda animal, clip: animal // 2, "Record animals away from their usual site."),
        (lambda animal, clip: 2 * animal + clip % 2, "Record several animals at one site."),
    ],
)
def test_the_audit_advises_only_what_the_study_lacks(site, advice):
    table = owls(animals=6, clips=4).foreground.table
    table["site"] = [f"site {site(at // 4, at)}" for at in range(len(table))]
    assert [finding.advice for finding in audit(table) if finding.topic == "site"] == [advice]


@given(
    st.lists(
        st.tuples(st.sampled_from("xyz"), st.integers(1, 4), st.integers(0, 2), st.booleans()), min_size=1, max_size=30
    )
)
def test_the_split_keeps_encounters_whole_and_in_order(rows):
    table = pd.DataFrame(
        {
            "individual": name,
            "date": f"2024-05-0{day}",
            "encounter": f"{name}{day}{song}",
            "file": f"{name}{day}{song}-{at}",
            "kind": "foreground" if call else "background",
        }
        for at, (name, day, song, call) in enumerate(rows)
    )
    table = complete_rows(table.assign(start=0.0, end=1.0))
    table["split"] = split_in_time(table)[0]
    assert (table.groupby("encounter").split.nunique() == 1).all()
    for _, calls in table[table.kind == "foreground"].groupby("individual"):
        assert set(calls.split) == ({"train", "test"} if calls.encounter.nunique() > 1 else {"train"})
        if calls.date.nunique() > 1:
            assert calls.date[calls.split == "train"].max() < calls.date[calls.split == "test"].min()


@pytest.mark.optional
def test_a_real_table_under_its_own_column_names():
    listed = read_manifest(reference("field-files/macaw-individual-id/ag_master.csv"), Reading())
    assert [problem.row for problem in listed.problems] == list(range(2, 1011))
    assert all("does not exist" in problem.reason for problem in listed.problems)
