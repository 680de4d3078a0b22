import json
import re

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import VERDICT_PROBES, need_program, read, reference, rewritten, write_study

import aaii
from aaii.errors import BadRowsError, InputError
from aaii.workflows import study as study_module

QUICK = {"recipes": ["paper-basic"], "stats": "none"}
NAMES = {"sim01": "<script>alert(1)</script>", "sim02": "=1+1", "sim03": "007", "sim04": "NA", "sim05": "$\\Žofie$"}


class Spectrum:
    """A classifier that knows nothing of aaii."""

    def features(self, waveforms):
        return [np.log(np.abs(np.fft.rfft(waveform[:12800].reshape(-1, 128))).max(axis=0)) for waveform in waveforms]

    def fit(self, waveforms, names):
        self.inner = make_pipeline(StandardScaler(), LogisticRegression()).fit(self.features(waveforms), names)

    def predict_proba(self, waveforms):
        return self.inner.predict_proba(self.features(waveforms))


def test_the_files_agree_with_each_other_and_keep_text_as_text(study, tmp_path):
    manifest = rewritten(study, tmp_path / "owls.csv", lambda table: table.replace({"individual": NAMES}))
    found = aaii.evaluate(
        manifest, out=tmp_path / "out", recipes=["paper-basic", "paper-mel-exbg"], stats="python", learning_curve=True
    )
    results, page = (
        pd.read_csv(tmp_path / "out/results.csv"),
        (tmp_path / "out/report.html").read_text(encoding="utf-8"),
    )
    assert list(results.columns[:7]) == ["scenario", "recipe", "test", "metric", "value", "ci_low", "ci_high"]
    assert {
        "background",
        "adversarial",
        "own_background",
        "site_signature",
        "shuffled_split",
        "channel_colour",
        "transplant",
        "own_noise",
        "other_date",
        "detection",
    } <= set(results.test)
    scored = results[results.metric.isin(["auc", "auc_pooled", "accuracy", "balanced_accuracy", "rmse"])]
    assert ((scored.ci_low <= scored.value) & (scored.value <= scored.ci_high)).all()
    rows = read(tmp_path / "out/predictions.csv").query("recipe == 'paper-basic' and test == 'adversarial'")
    aucs = [
        roc_auc_score(rows.individual == name, rows["p_" + name.lstrip("'")].astype(float))
        for name in set(rows.individual)
    ]
    assert np.mean(aucs) == pytest.approx(found.estimates["paper-basic"]["adversarial", "auc"].value)
    assert (
        "'=1+1" in set(rows.individual) and "<script>" not in page and "SYNTHETIC" in page and page.count("<audio") == 4
    )
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert found.learning_curve.encounters.tolist() == [1, 2, 4, 5] * 2 and (tmp_path / "out/figures/roc.pdf").exists()
    assert json.loads((tmp_path / "out/run.json").read_text())["seed"] == 0
    again = aaii.stats(tmp_path / "out", stats="python")
    np.testing.assert_allclose(again.fits[0].coefficients.estimate, found.fits[0].coefficients.estimate)
    np.testing.assert_allclose(again.comparisons.ci_low, found.comparisons.ci_low, atol=1e-6)


def test_a_place_is_caught_and_shuffled_labels_score_at_chance(tmp_path):
    manifest = write_study(tmp_path, animals=8, clips=20, voice=0, place=1)
    assert aaii.evaluate(manifest, **QUICK).verdicts["paper-basic"].outcome == "confounded"
    shuffled = rewritten(
        manifest,
        tmp_path / "shuffled.csv",
        lambda table: table.assign(individual=np.random.default_rng(0).permutation(table.individual)),
    )
    found = aaii.evaluate(shuffled, **QUICK)
    auc = found.estimates["paper-basic"]["foreground", "auc"]
    assert auc.low < 0.5 < auc.high and found.verdicts["paper-basic"].outcome == "cannot tell from these data"


def test_without_backgrounds_or_a_split_it_says_what_it_did(study, tmp_path):
    manifest = rewritten(
        study, tmp_path / "m.csv", lambda table: table.query("kind == 'foreground'").drop(columns="split")
    )
    found = aaii.evaluate(manifest, out=tmp_path / "out", recipes=["paper-improved", "robust"], stats="python")
    assert set(found.not_run) == {"background", "adversarial", "own_background", "site_signature"}
    assert found.verdicts["robust"].outcome == "cannot tell from these data" and "whole dates" in found.notes[0]
    assert "Add backgrounds" in found.verdicts["robust"].advice[0]


def test_bad_rows_and_leaks_stop_it_unless_skipped(study, tmp_path):
    def spoil(table):
        return pd.concat([table, table.iloc[[0]].assign(split="test"), table.iloc[[0]].assign(path="gone.wav")])

    manifest = rewritten(study, tmp_path / "m.csv", spoil)
    with pytest.raises(BadRowsError, match=r"(?s)row 122: .*same audio as row 2.*row 123: .*gone\.wav"):
        aaii.evaluate(manifest, out=tmp_path / "out", **QUICK)
    assert not (tmp_path / "out").exists()
    assert len(aaii.evaluate(manifest, skip_bad=True, probes=[], **QUICK).skipped) == 2


def test_too_few_animals(study, tmp_path):
    with pytest.raises(InputError, match="at least two"):
        aaii.evaluate(rewritten(study, tmp_path / "m.csv", lambda table: table.query("individual == 'sim01'")), **QUICK)
    pair = rewritten(
        study,
        tmp_path / "m.csv",
        lambda table: table.query("individual < 'sim03' or (individual == 'sim03' and split == 'train')"),
    )
    found = aaii.evaluate(pair, out=tmp_path / "out", recipes="paper-basic", stats="python")
    assert (
        found.verdicts["paper-basic"].outcome == "cannot tell from these data"
        and "sim03: no test calls" in found.notes[0]
    )


def test_animals_without_training_calls_are_strangers(tmp_path):
    study = write_study(tmp_path, species="songbird", animals=6, clips=10, voice=1.5)
    manifest = rewritten(
        study, tmp_path / "m.csv", lambda table: table.query("individual < 'sim05' or split == 'test'")
    )
    found = aaii.evaluate(
        manifest,
        out=tmp_path / "out",
        recipes=["robust", "paper-basic"],
        probes=["background", "adversarial"],
        stats="none",
    )
    own = found.estimates["robust"]
    assert own["foreground", "clips"].value == 20 and own["open_set", "equal_error_rate"].value < 0.25
    assert own["newcomers", "inherited_name"].value <= 0.1 and own["background", "accepted"].value <= 0.1
    assert ("strangers", "accepted") in found.estimates["paper-basic"]


def test_any_classifier_goes_through_the_same_probes_by_either_door(study, tmp_path):
    inside = aaii.evaluate(
        study,
        recipes=[Spectrum(), make_pipeline(StandardScaler(), LogisticRegression(C=0.01))],
        probes=["background", "adversarial", "transplant", "own_noise", "signature"],
        stats="none",
    )
    assert inside.estimates["Pipeline"]["foreground", "auc"].value > 0.7
    table = aaii.mix(study, out=tmp_path / "mixes").table
    assert (table.set == "stratified").sum() == 30 * 5
    training, test = table.query("split == 'train' and set == 'foreground'"), table.query("split == 'test'")
    outside = Spectrum()
    outside.fit([soundfile.read(tmp_path / "mixes" / path)[0] for path in training.path], training.individual)
    answers = pd.DataFrame(
        outside.predict_proba([soundfile.read(tmp_path / "mixes" / path)[0] for path in test.path]),
        test.path,
        outside.inner.classes_,
    )
    answers[::-1].to_csv(tmp_path / "wide.csv")
    answers.rename_axis(columns="label").stack().rename("confidence").to_csv(tmp_path / "long.csv", sep=";")
    scored = aaii.score(
        tmp_path / "mixes", [tmp_path / "wide.csv", tmp_path / "long.csv"], out=tmp_path / "score", stats="none"
    )
    assert read(tmp_path / "score/verdicts.csv").recipe.tolist() == ["wide", "long"]
    maps = [found.signatures.query("recipe in ('wide', 'Spectrum')").evidence for found in (inside, scored)]
    np.testing.assert_allclose(*maps, atol=0.01)
    for key in (
        ("foreground", "auc"),
        ("background", "auc"),
        ("adversarial", "rmse"),
        ("transplant", "auc"),
        ("own_noise", "auc"),
    ):
        assert scored.estimates["wide"][key] == pytest.approx(inside.estimates["Spectrum"][key], abs=0.005)
        assert scored.estimates["long"][key] == pytest.approx(scored.estimates["wide"][key])
    answers[1:].to_csv(tmp_path / "wide.csv")
    with pytest.raises(InputError, match="no prediction for 1 clip"):
        aaii.score(tmp_path / "mixes", tmp_path / "wide.csv")


def test_an_interrupted_study_resumes_and_equals_single_evaluations(study, tmp_path, monkeypatch):
    manifests = [
        rewritten(study, tmp_path / f"{name}.csv", lambda table, name=name: table.query(f"individual != '{name}'"))
        for name in ("sim01", "sim02")
    ]
    usual, ran = study_module._cell, []

    def counted(recipe, *arguments):
        ran.append(recipe)
        if len(ran) == 11:
            raise KeyboardInterrupt
        return usual(recipe, *arguments)

    monkeypatch.setattr(study_module, "_cell", counted)
    with pytest.raises(KeyboardInterrupt):
        aaii.study("phase-one", manifests, out=tmp_path / "out", stats="python")
    found = aaii.study("phase-one", manifests, out=tmp_path / "out", stats="python")
    assert len(ran) == 17 and [fit.name for fit in found.fits] == ["Table 2", "Table 3", "Table 4", "Table 5"]
    assert "share test clips" in found.fits[0].flags[0] and len(list(tmp_path.glob("out/figures/figure-?.pdf"))) == 4
    verdicts = read(tmp_path / "out/verdicts.csv")
    assert verdicts.outcome.tolist() == found.summary.verdict.tolist() and len(verdicts) == 16
    effects = found.fits[0].coefficients
    assert effects.fitted[1] == pytest.approx(expit(effects.estimate[0] + effects.estimate[1]))
    assert f"alone gives {effects.fitted[1]:.3f}" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    alone = aaii.evaluate(manifests[0], recipes="paper-improved", probes=["adversarial"], stats="none").estimates[
        "paper-improved"
    ]
    cell = found.results.query(
        "scenario == 'sim01' and recipe == 'paper-learnt-aug' and test == 'adversarial' and metric == 'rmse'"
    )
    assert cell.value.item() == alone["adversarial", "rmse"].value
    np.testing.assert_allclose(
        aaii.stats(tmp_path / "out", stats="python").fits[0].coefficients.estimate,
        found.fits[0].coefficients.estimate,
        atol=1e-4,
    )


@pytest.mark.optional
def test_sox_as_the_mixer_gives_the_same_result(study):
    need_program("sox")
    options = {"recipes": "paper-mel-aug", "probes": ["adversarial"], "stats": "none"}
    ours, theirs = (
        aaii.evaluate(study, mixer=mixer, **options).estimates["paper-mel-aug"]["adversarial", "auc"].value
        for mixer in ("internal", "sox")
    )
    assert ours == pytest.approx(theirs, abs=0.02)


@pytest.mark.optional
def test_the_ovenbirds():
    evaluation = aaii.evaluate(reference("ovenbird/later.csv"), probes=VERDICT_PROBES, stats="none")
    assert evaluation.recommended == "robust"
    assert evaluation.verdicts["robust"].outcome == "no background confound detected"
    found = evaluation.estimates
    assert (
        found["paper-basic"]["foreground", "auc"].value >= 0.93
        and found["paper-improved"]["foreground", "auc"].value >= 0.98
    )
    assert found["robust"]["foreground", "balanced_accuracy"].value >= 0.96
