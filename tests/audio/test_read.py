from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from support import noise, reference

from aaii.audio.metadata import Origin, facts_of, from_name
from aaii.audio.read import AudioError, Recording, audio_files, to_mono

FORMATS = [
    ("wav", "WAV", "PCM_16"), ("WAV", "WAV", "PCM_24"), ("wav", "WAV", "PCM_32"), ("wav", "WAV", "FLOAT"),
    ("wav", "WAVEX", "PCM_24"), ("wav", "RF64", "PCM_16"), ("flac", "FLAC", "PCM_16"), ("aiff", "AIFF", "PCM_16"),
    ("mp3", "MP3", "MPEG_LAYER_III"), ("ogg", "OGG", "VORBIS"),
]  # fmt: skip


@pytest.mark.parametrize(("suffix", "container", "subtype"), FORMATS)
def test_every_format_gives_its_facts_and_any_wav_its_guano(tmp_path, suffix, container, subtype):
    noise(path := tmp_path / f"20240501_050000.{suffix}", 1, format=container, subtype=subtype)
    assert facts_of(path).origin.at(0) == ("2024-05-01", "05:00:00")
    if container in ("WAV", "WAVEX"):
        fields = b"GUANO|Version: 1.0\nTimestamp: 2023-04-02T06:30:00\nSerial: R7"
        path.write_bytes(path.read_bytes() + b"guan" + len(fields).to_bytes(4, "little") + fields)
        assert facts_of(path).origin.at(0) == ("2023-04-02", "06:30:00") and facts_of(path).origin.recorder == "R7"


@pytest.mark.parametrize(("suffix", "container", "subtype"), FORMATS)
def test_overlapping_spans_equal_a_whole_read(tmp_path, suffix, container, subtype):
    path = tmp_path / f"Žofie 鳥.{suffix}"
    noise(path, 3, channels=2, format=container, subtype=subtype)
    whole = soundfile.read(path, dtype="float32")[0].T
    with Recording(path) as recording:
        for first, last in [(100, 9000), (200, 300), (250, 12000), (20000, 21000), (23000, 99999)]:
            np.testing.assert_allclose(recording.read(first, last), whole[:, first:last], atol=1e-6)


def test_windows_cover_a_recording_once(tmp_path):
    audio = noise(tmp_path / "a.wav", 5.5, subtype="FLOAT")[:, 0]
    with Recording(tmp_path / "a.wav") as recording:
        windows = list(recording.windows(2, 0.5))
    assert [start for start, _ in windows] == [0, 1.5, 3.5]
    np.testing.assert_allclose(windows[-1][1][0], audio[28000:], atol=1e-7)


def test_a_recording_cut_short_gives_what_it_holds(tmp_path):
    noise(tmp_path / "a.wav", 2)
    (tmp_path / "a.wav").write_bytes((tmp_path / "a.wav").read_bytes()[: 44 + 8000])
    with Recording(tmp_path / "a.wav") as recording:
        assert recording.read(0, 16000).shape == (1, 4000)


def test_faulty_files_are_explained(tmp_path):
    noise(tmp_path / "a.wav", 2)
    whole = (tmp_path / "a.wav").read_bytes()
    for content, message in [
        (b"", "empty"),
        (whole[44:], "cannot be read"),
        (whole[:40] + bytes(4) + whole[44:], "claims no audio"),
    ]:
        (tmp_path / "b.wav").write_bytes(content)
        with pytest.raises(AudioError, match=message):
            Recording(tmp_path / "b.wav")


def test_folders_are_searched_without_hidden_files(tmp_path):
    for name in ("a/x.WAV", "a/._x.WAV", ".Trashes/y.wav", "b.flac"):
        noise(tmp_path / name, 0.1)
    assert audio_files([tmp_path]) == [tmp_path / "a/x.WAV", tmp_path / "b.flac"]


@given(st.lists(st.sampled_from([-1.0, 0.0, 1.0]), min_size=1, max_size=6).filter(any))
def test_channels_never_cancel(gains):
    tone = np.sin(np.arange(100, dtype=np.float32))
    np.testing.assert_allclose(np.abs(to_mono(np.outer(gains, tone).astype(np.float32))), np.abs(tone), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("S4A03895_20190522_060000.wav", ("2019-05-22", "06:00:30", "S4A03895")),
        ("2020_10_27_085652.wav", ("2020-10-27", "08:57:22", "")),
        ("nest3_20240101T235945.flac", ("2024-01-02", "00:00:15", "")),
        ("bird_2021-06-03.wav", ("2021-06-03", "", "")),
        ("clip_20241399_1.wav", ("", "", "")),
    ],
)
def test_file_names_give_the_moment(name, expected):
    assert (*from_name(name).at(30), from_name(name).recorder) == expected


def test_effort_is_divided_at_midnight():
    assert list(Origin(datetime(2024, 5, 1, 23), True).days(7200)) == [("2024-05-01", 3600), ("2024-05-02", 3600)]


@pytest.mark.optional
def test_real_recorders_files():
    folder = reference("field-files")
    for row in pd.read_csv(folder / "expected.csv").dropna(subset="frames").itertuples():
        with Recording(folder / row.file) as recording:
            assert (recording.rate, *recording.read(0, recording.frames).shape) == (row.rate, row.channels, row.frames)
    assert facts_of(next(folder.glob("bacpipe/*"))).origin == (datetime(2025, 5, 3, 3, 13), True, "242A2604603691DD")
    assert facts_of(folder / "opensoundscape/audiomoth_gps.wav").origin == (
        datetime(2024, 5, 28, 10),
        True,
        "243B1F026488F56E",
    )
