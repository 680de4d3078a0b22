import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from support import OWL_RATE, long_recording, read, rewritten, write_study

import aaii
from aaii.data.manifest import Reading
from aaii.errors import InputError
from aaii.workflows import scan as scan_module

# One call lies across the end of the first stretch, and one across the end of the first five-minute part.
CALLS = [(5.0, 0), (30.0, 1), (149.5, 2), (200.0, 3), (299.4, 4), (320.0, 5)]


def test_rows_keep_their_order_and_columns_and_a_bad_file_costs_no_other(study, model, tmp_path):
    (tmp_path / "broken.wav").write_bytes(b"RIFF")

    def shuffle(table):
        table = table.query("split == 'test'").sample(frac=1, random_state=0).assign(score="mine")
        return pd.concat([table[:5], table[:1].assign(path="broken.wav", kind="foreground"), table[5:]])

    manifest = rewritten(study, tmp_path / "m.csv", shuffle)
    found = aaii.identify(model, manifest, out=tmp_path / "named.csv", probabilities=True, review=True, labels=True)
    table, listed = read(tmp_path / "named.csv"), read(manifest).query("kind == 'foreground' and path != 'broken.wav'")
    assert table.path.tolist() == listed.path.tolist() and set(table.input_score) == {"mine"}
    assert [problem.row for problem in found.skipped] == [7] and (table.best_match == table.individual).mean() > 0.8
    np.testing.assert_allclose(table.filter(regex="^p_").astype(float).sum(axis=1), 1, atol=1e-6)
    assert "Doubtful clips" in (tmp_path / "named-review.html").read_text(encoding="utf-8")
    assert len(list(tmp_path.glob("named-labels/raven/*"))) == len(table)


def test_a_folder_at_another_rate_and_backgrounds_get_no_name(study, model, tmp_path):
    (tmp_path / "deep/er").mkdir(parents=True)
    for path in study.parent.glob("audio/sim02_001*"):
        soundfile.write(
            tmp_path / "deep/er" / f"{path.stem}.flac", soxr.resample(soundfile.read(path)[0], OWL_RATE, 44100), 44100
        )
    background, call = aaii.identify(model, tmp_path / "deep").table.itertuples()
    assert (background.decision, call.best_match) == ("unknown", "sim02")


def test_an_encounter_gets_one_answer(study, model, tmp_path):
    manifest = rewritten(
        study, tmp_path / "m.csv", lambda table: table.assign(encounter=table.individual + table.split)
    )
    table = aaii.identify(model, manifest, by="encounter").table
    assert (table.groupby("encounter").score.nunique() == 1).all() and (table.best_match == table.individual).all()


def test_a_new_owner_does_not_inherit_the_site(tmp_path):
    manifest = write_study(tmp_path, animals=10, clips=16, voice=1.5)
    trained = aaii.train(rewritten(manifest, tmp_path / "old.csv", lambda table: table.query("individual < 'sim09'")))
    later = rewritten(
        manifest,
        tmp_path / "new.csv",
        lambda table: table.query("split == 'test' and individual != 'sim01'").replace(
            {"site": {"territory9": "territory1"}}
        ),
    )
    answers = aaii.identify(trained, later).sites.set_index("owner")
    assert answers.answer["sim01"] == "new owner" and answers.error_rate["sim01"] <= 0.05
    stayed = answers.drop("sim01")
    assert (stayed.answer == "same animal").mean() > 0.7 and "new owner" not in set(stayed.answer)
    # A stranger who out-sings the owner at its own site does not depose it.
    crowded = rewritten(
        manifest,
        tmp_path / "crowded.csv",
        lambda table: table.query("individual >= 'sim09' or (individual == 'sim02' and split == 'test')").assign(
            site="territory2"
        ),
    )
    assert aaii.identify(trained, crowded).sites.answer.item() != "new owner"


def test_enrolment_needs_no_old_audio_and_leaves_the_old_model(tmp_path):
    manifest = write_study(tmp_path, animals=6, clips=10, voice=1.5, place=0)
    old = rewritten(
        manifest, tmp_path / "old.csv", lambda table: table.query("individual < 'sim05' and split == 'train'")
    )
    aaii.train(old, out=tmp_path / "old.aaii")
    before = (tmp_path / "old.aaii").read_bytes()
    for path in read(old).path:
        (tmp_path / path).unlink()
    new = rewritten(manifest, tmp_path / "new.csv", lambda table: table.query("individual >= 'sim05'"))
    with pytest.raises(InputError, match="is an input"):
        aaii.enrol(tmp_path / "old.aaii", new, out=tmp_path / "old.aaii")
    aaii.enrol(tmp_path / "old.aaii", new, out=tmp_path / "new.aaii")
    table = aaii.identify(
        tmp_path / "new.aaii", rewritten(manifest, tmp_path / "test.csv", lambda table: table.query("split == 'test'"))
    ).table
    assert (table.best_match == table.individual).mean() > 0.9 and (tmp_path / "old.aaii").read_bytes() == before
    assert set(aaii.Model.load(tmp_path / "new.aaii").examples.animal) == set(table.individual)
    with pytest.raises(InputError, match="already holds"):
        aaii.enrol(tmp_path / "new.aaii", new)
    with pytest.raises(InputError, match="under another name"):
        aaii.enrol(
            tmp_path / "new.aaii", rewritten(new, tmp_path / "x.csv", lambda table: table.assign(individual="x"))
        )
    again = aaii.enrol(
        tmp_path / "new.aaii", rewritten(new, tmp_path / "y.csv", lambda table: table.drop(columns="split"))
    )
    assert any(note.startswith("10 calls were in the model already") for note in again.notes)


def test_a_census_ignores_names_and_its_table_trains_a_model(tmp_path):
    manifest = write_study(tmp_path / "data", species="songbird", animals=5, clips=16, voice=1.5, place=0)
    named = aaii.census(manifest, model=aaii.train(manifest, recipe="paper-basic"))
    found = aaii.census(
        rewritten(
            manifest,
            tmp_path / "data/bare.csv",
            lambda table: table.drop(columns="individual").assign(path=read(manifest).path),
        ),
        out=tmp_path / "out/groups.csv",
    )
    assert found.count == 5 and named.agreement > 0.85 and found.place_agreement < 0.1
    assert found.table.cluster.tolist() == named.table.cluster.tolist() and "call types" in found.notes[0]
    assert (named.table.best_match == named.table.individual).mean() > 0.85
    read(tmp_path / "out/groups.csv").rename_axis("ID").to_csv(tmp_path / "out/groups.csv")
    trained = aaii.train(tmp_path / "out/groups.csv", recipe="paper-basic")
    assert len(trained.animals) == 5 and set(trained.examples.clips().background.names) == set(trained.animals)
    mapped = Reading(columns={"individual": "cluster"})
    assert aaii.train(tmp_path / "out/groups.csv", recipe="paper-basic", reading=mapped).animals == trained.animals
    assert (tmp_path / "out/groups.html").read_text(encoding="utf-8").count("<audio") >= 20


def test_a_census_says_when_its_groups_are_places(tmp_path, monkeypatch):
    """Here the sound that tells the clips apart goes on in the backgrounds too."""
    manifest = write_study(tmp_path, species="songbird", animals=5, clips=30, voice=1.5, place=0)
    halved = rewritten(
        manifest, tmp_path / "m.csv", lambda table: table[::2].assign(kind=["foreground", "background"] * 75)
    )
    monkeypatch.setattr("aaii.workflows.census._LEARNING_BACKGROUNDS", 0)
    found = aaii.census(halved)
    assert found.place_agreement > 0.2 and any("may be places" in note for note in found.notes)


def test_a_scan_gives_each_call_once_and_its_labels_come_back(model, tmp_path):
    long_recording(tmp_path / "card/S4A00001_20240501_235800.wav", CALLS, 330, channels=3)
    (tmp_path / "card/empty.wav").touch()
    found = aaii.scan(model, tmp_path / "card", out=tmp_path / "scan")
    events = found.events
    assert events.best_match.tolist() == [f"sim0{animal + 1}" for _, animal in CALLS] and len(found.skipped) == 1
    assert all(start < time + 0.4 < end for start, end, (time, _) in zip(events.start, events.end, CALLS, strict=True))
    assert found.effort[["date", "seconds"]].to_numpy().tolist() == [["2024-05-01", 120], ["2024-05-02", 210]]
    for kind in ("raven", "audacity"):
        back = aaii.prepare(tmp_path / "card", annotations=tmp_path / "scan" / kind, backgrounds=0).table
        np.testing.assert_allclose(back[["start", "end"]], events[["start", "end"]], atol=1e-6)
        assert back.individual.tolist() == events.best_match.where(events.decision != "unknown", "").tolist()
    assert list(aaii.history(tmp_path / "scan/events.csv").table.columns) == ["individual", "2024-05-01", "2024-05-02"]


def test_a_killed_scan_resumes_and_notices_a_changed_file(model, tmp_path, monkeypatch):
    for name in "abc":
        long_recording(tmp_path / f"card/{name}.flac", CALLS[:2], 40)
    usual, heard = scan_module.answer_columns, []

    def counted(*arguments):
        heard.append(1)
        if len(heard) == 3:
            raise KeyboardInterrupt
        return usual(*arguments)

    monkeypatch.setattr(scan_module, "answer_columns", counted)
    with pytest.raises(KeyboardInterrupt):
        aaii.scan(model, tmp_path / "card", out=tmp_path / "scan", jobs=1)
    assert not (tmp_path / "scan/events.csv").exists()
    long_recording(tmp_path / "card/a.flac", CALLS[:1], 40)
    resumed = aaii.scan(model, tmp_path / "card", out=tmp_path / "scan", jobs=1)
    assert len(heard) == 5 and len(resumed.events) == 5
    pd.testing.assert_frame_equal(resumed.events, aaii.scan(model, tmp_path / "card").events)


def test_tight_calls_are_found_too(tmp_path):
    group = aaii.Simulation(species="corvid", animals=4, clips=16, voice=1.5, place=0)
    trained = aaii.train(aaii.simulate(group, out=tmp_path / "clips"))
    truth = pd.read_csv(aaii.simulate(group, out=tmp_path / "scene", scenes=1))
    events = aaii.scan(trained, tmp_path / "scene/audio").events
    hits = [
        events[
            (events.start < (call.start + call.end) / 2) & (events.end > (call.start + call.end) / 2)
        ].best_match.tolist()
        for call in truth.itertuples()
    ]
    assert np.mean([name in hit for name, hit in zip(truth.individual, hits, strict=True)]) > 0.5 and len(
        events
    ) <= len(truth)


def identifications(path, rows):
    pd.DataFrame(rows, columns=["date", "site", "best_match", "decision"]).to_csv(path, index=False)
    return path


def test_a_talkative_stranger_is_no_capture_and_unrecorded_is_not_zero(tmp_path):
    rows = [("2024-05-01", "north", "007", "known")] * 6 + [("2024-05-04", "south", "B", "known")] * 6
    rows += [("2024-05-02", "north", "007", "known" if n < 12 else "unknown") for n in range(100)]
    (tmp_path / "effort.csv").write_text(
        "Date;Site\n01.05.2024;north\n02.05.2024;North\n05.05.2024;north\n01.05.2024;south\n"
    )
    found = aaii.history(
        identifications(tmp_path / "a.csv", rows), effort=tmp_path / "effort.csv", out=tmp_path / "h.csv"
    )
    assert read(tmp_path / "h.csv").to_numpy().tolist() == [["007", "1", "0", "", "", "0"], ["B", "0", "", "", "1", ""]]
    assert (tmp_path / "h-rmark.txt").read_text() == "ch\tindividual\n10..0\t007\n0..1.\tB\n" and not found.skipped


def test_a_near_miss_is_named_and_a_person_can_confirm_it(tmp_path):
    table = pd.DataFrame(
        {"date": "2024-05-01", "best_match": [*"AAB"], "decision": "known", "stranger_p": [0.09, 0.08, 0.001]}
    )
    table.to_csv(tmp_path / "a.csv", index=False)
    found = aaii.history(tmp_path / "a.csv")
    assert found.table["2024-05-01"].tolist() == ["0", "1"] and any("A on 2024-05-01" in note for note in found.notes)
    table.assign(decision=["Confirmed", "known", "known"]).to_csv(tmp_path / "a.csv", index=False)
    assert aaii.history(tmp_path / "a.csv").table["2024-05-01"].tolist() == ["1", "1"]


@pytest.mark.parametrize(
    ("effort", "cause"),
    [
        ("date,recorder\n2024-05-01,r1\n2024-05-02,r2\n", "by recorder"),
        ("site,from,to\nnorth,2024-05-01,2024-05-09\n", "each date"),
    ],
)
def test_effort_that_cannot_be_matched_is_refused(tmp_path, effort, cause):
    (tmp_path / "effort.csv").write_text(effort)
    with pytest.raises(InputError, match=cause):
        aaii.history(
            identifications(tmp_path / "a.csv", [("2024-05-01", "north", "A", "known")] * 6),
            effort=tmp_path / "effort.csv",
        )


def test_weeks_are_iso_weeks_and_undated_rows_are_listed(tmp_path):
    rows = [(date, "", "A", "known") for date in ["2024-12-29", "2024-12-30"] * 5 + [""]]
    found = aaii.history(identifications(tmp_path / "a.csv", rows), by="week")
    assert list(found.table.columns) == ["individual", "2024-W52", "2025-W01"] and [
        problem.row for problem in found.skipped
    ] == [12]
