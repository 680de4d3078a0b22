import numpy as np
import pandas as pd
import pytest
import soundfile
from support import long_recording, noise, read, reference

import aaii
from aaii.data.annotations import read_annotations
from aaii.data.manifest import Reading
from aaii.errors import InputError

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tAnnotation\n"


def raven(path, rows):
    views = ("Waveform 1", "Spectrogram 2")
    path.write_text(
        RAVEN
        + "".join(
            f"{n}\t{view}\t1\t{start}\t{end}\t{label}\n"
            for n, (start, end, label) in enumerate(rows, 1)
            for view in views
        )
    )


def test_a_sheet_is_joined_and_backgrounds_avoid_all_calls(tmp_path):
    calls = [(4, 0), (14, 1), (24, 2), (34, 3), (44, 0)]
    long_recording(tmp_path / "20240501_050000.WAV", [*calls, (6.4, 0), (1.4, 0)], 60)
    raven(
        tmp_path / "20240501_050000.Table.1.selections.txt",
        [(start - 0.3, start + 1.5, key) for (start, _), key in zip(calls, [24, 27, 28, "", 24], strict=True)],
    )
    (tmp_path / "sheet.csv").write_text(
        "Spring 2024\nannotation_ref;uncertain;bird;notes\n24;;007;=1+1\n27;1;I49;\n28;;;\n"
    )
    (tmp_path / "CONFIG.TXT").write_text("Device ID : 24\nGain : medium\n")
    made = aaii.prepare(tmp_path, out=tmp_path / "manifest.csv")
    table = read(tmp_path / "manifest.csv")
    spoken, silent = (
        table[table.kind == "foreground"],
        table[table.kind == "background"].astype({"start": float, "end": float}),
    )
    assert spoken.individual.tolist() == ["007", "I49", "", "", "007"] and spoken.notes.iloc[0] == "'=1+1"
    assert spoken.caller.tolist() == ["certain", "uncertain", "unknown", "unknown", "certain"]
    assert (spoken.date.iloc[0], spoken.time.iloc[1]) == ("2024-05-01", "05:00:13")
    assert silent.individual.tolist() == ["007", "007"] and any("unannotated call" in note for note in made.notes)
    for time in [4, 14, 24, 34, 44, 6.4, 1.4]:
        assert not ((silent.start < time + 0.6) & (silent.end > time + 0.2)).any()
    assert aaii.check(tmp_path / "manifest.csv").used == len(table)
    pd.testing.assert_frame_equal(aaii.prepare(tmp_path, out=tmp_path / "again.csv").table, made.table)


def test_a_table_over_several_files_uses_the_file_offset(tmp_path):
    for name in ("a.wav", "b.wav"):
        noise(tmp_path / name, 10)
    header = "Selection\tChannel\tBegin Time (s)\tEnd Time (s)\tBegin Path\tFile Offset (s)\tBird\tSpecies\n"
    rows = "1\t1\t2\t3\tC:\\x\\a.wav\t2\tA\towl\n2\t1\t14\t15,5\tC:\\x\\b.wav\t4\tB\towl\n"
    rows += "3\t1\t19\t22\tC:\\x\\b.wav\t9\tB\towl\n4\t1\t5\t6\tC:\\x\\a.wav\t5\t\tfox\n"
    (tmp_path / "all.txt").write_text(header + rows)
    made = aaii.prepare(tmp_path, out=tmp_path / "m.csv", backgrounds=0, only=["species=OWL"])
    assert made.table[["path", "start", "end", "individual"]].to_numpy().tolist() == [
        ["a.wav", 2, 3, "A"],
        ["b.wav", 4, 5.5, "B"],
    ]
    assert [problem.row for problem in made.skipped] == [4]
    (tmp_path / "all.txt").write_text(header.replace("File Offset (s)", "Other") + rows)
    with pytest.raises(InputError, match="File Offset"):
        aaii.prepare(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "1,5\t2\tK70\n\\\t100\t900\n3\t4\tK70?\n", [("K70", "certain"), ("K70", "uncertain")]),
        ("a.txt", 'Owls, 2024\r\n"1.5";"2";A\r\n3;4;B', [("A", "certain"), ("B", "certain")]),
        (
            "a.tsv",
            "Source\tEvent\tComment\tStart\tEnd\nInc\tx\t\t1.5\t2\nPls\tx\t\t3\t4\n",
            [("", "unknown"), ("", "multiple")],
        ),
        (
            "a.BirdNET.results.csv",
            "Start (s),End (s),Common name,Confidence\n1.5,2,Rook,0.9\n3,4,Rook,0.8\n",
            [("", "unknown")] * 2,
        ),
    ],
)
def test_other_kinds_of_annotation(tmp_path, name, text, expected):
    noise(tmp_path / "a.wav", 5)
    (tmp_path / name).write_text(text)
    table = aaii.prepare(tmp_path, backgrounds=0).table
    assert list(
        zip(table.individual, table.get("caller", ["certain"] * 2), strict=True)
    ) == expected and table.start.tolist() == [1.5, 3]


def test_a_table_never_takes_another_recordings_name(tmp_path):
    for name in ("nest.wav", "nest_10.wav"):
        noise(tmp_path / name, 5)
    for name in ("nest_1", "nest_10"):
        raven(tmp_path / f"{name}.Table.1.selections.txt", [(1, 2, name)])
    made = aaii.prepare(tmp_path, out=tmp_path / "m.csv", backgrounds=0)
    assert made.table.path.tolist() == ["nest_10.wav"] and "nest_1.Table" in made.skipped[0].source


def test_a_folder_for_each_animal(tmp_path):
    for name in ("Žofie/1.wav", "Žofie/background/2.wav", "007/1.flac", "007/._1.flac"):
        noise(tmp_path / name)
    (tmp_path / "007/empty.wav").touch()
    made = aaii.prepare(tmp_path, out=tmp_path / "m.csv")
    assert made.table[["individual", "kind"]].to_numpy().tolist() == [
        ["007", "foreground"],
        ["Žofie", "foreground"],
        ["Žofie", "background"],
    ]
    assert "empty" in made.skipped[0].reason


def test_found_equals_used_plus_skipped(tmp_path):
    noise(tmp_path / "a.wav")
    (tmp_path / "m.csv").write_text("path,individual,start\na.wav,A,\ngone.wav,,x\na.wav,B,5\n")
    found = aaii.check(tmp_path / "m.csv", out=tmp_path / "inventory.csv")
    assert (found.found, found.used) == (3, 1)
    assert read(tmp_path / "inventory.csv").reason.astype(bool).tolist() == [False, True, True]


@pytest.mark.optional
def test_real_annotation_files(tmp_path):
    folder = reference("field-files")
    for row in pd.read_csv(folder / "expected.csv").query("file.str.endswith('.txt')").itertuples():
        found = read_annotations(folder / row.file, Reading())
        assert (len(found.rows), found.problems) == (row.entries, [])
    assert read_annotations(next(folder.glob("bioacoustics_python/*")), Reading()).rows.start.iloc[0] == 6.0075
    made = aaii.prepare(folder / "crowsetta", backgrounds=0)
    assert len(made.table) == 9 and sum("before this annotation" in problem.reason for problem in made.skipped) == 270
    for table in folder.glob("monk-parakeet/*.txt"):
        soundfile.write(tmp_path / f"{table.name.split('.')[0]}.wav", np.ones(4000 * 100), 100)
    sheet = folder / "monk-parakeet/annotations - 2020.csv"
    table = aaii.prepare(tmp_path, annotations=folder / "monk-parakeet", sheet=sheet, backgrounds=0).table
    callers = table.drop_duplicates("label").set_index("label")[["individual", "caller"]]
    assert len(table) == 122 and callers.loc[["24", "27"]].to_numpy().tolist() == [
        ["I73", "certain"],
        ["I49", "uncertain"],
    ]


def test_a_named_annotation_table_in_the_folder_is_not_also_the_field_sheet(tmp_path):
    long_recording(tmp_path / "a.wav", [(4, 0), (14, 1)], 30)
    (tmp_path / "calls.csv").write_text("path,start,end,individual\na.wav,3.7,5.5,A\na.wav,13.7,15.5,B\n")
    aaii.prepare(tmp_path, annotations=tmp_path / "calls.csv", out=tmp_path / "manifest.csv")
    assert read(tmp_path / "manifest.csv").query("kind == 'foreground'").individual.tolist() == ["A", "B"]
