from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from support import OWL_RATE, accuracy, owls

import aaii
from aaii.audio.sounds import Sound
from aaii.evaluation.probes import plan
from aaii.parallel import cores
from aaii.recipes.catalogue import Options, make
from aaii.recipes.folds import NEVER, folds
from aaii.recipes.forest import Forest
from aaii.recipes.mixing import adversarial_donors, own_donors, stratified
from aaii.recipes.robust.ridge import EXAGGERATION, exaggerated, ridge

RNG = np.random.default_rng


class Forbidden(Sound):
    rate = OWL_RATE

    def channels(self, rate):
        raise AssertionError("training listened to a test clip")


@pytest.mark.parametrize("name", ["paper-learnt-aug-exbg", "robust"])
def test_training_hears_no_test_clip_and_jobs_change_nothing(name):
    clips = owls(species="songbird", animals=4, clips=6, voice=2, place=0)
    guarded = replace(
        clips,
        sounds=[
            Forbidden() if split == "test" else sound
            for sound, split in zip(clips.sounds, clips.table.split, strict=True)
        ],
    )
    test, answers = clips[clips.table.split == "test"].foreground, []
    for jobs, given in ((1, guarded), (3, plan(clips).training)):
        with cores(jobs):
            recipe = make(name, Options()).fit(given)
            answers.append(np.c_[recipe.predict(test.sounds).probabilities, recipe.predict(test.sounds).scores])
    np.testing.assert_array_equal(*answers)
    assert accuracy(recipe, test) > 2 / 4


def test_stratified_mixing_gives_each_call_every_other_animal():
    clips = owls(animals=4, clips=5)
    mixes = stratified(clips.foreground, clips.background, RNG(0))
    for _, rows in mixes.table.groupby("origin"):
        assert sorted([*rows.donor, rows.individual.iloc[0]]) == sorted(set(clips.names))
    assert len(mixes) == 60 and len({mix.background for mix in mixes.sounds}) >= 16
    assert len(stratified(clips.foreground, clips.background, RNG(0), most=2)) == 40


def test_donors_come_from_another_site_and_own_ones_from_another_encounter():
    clips = owls(animals=4, clips=4)
    clips = clips.assign(site=np.where(clips.names < "sim03", "north", "south"))
    calls, backgrounds = clips.foreground, clips.background
    foreign, own = (
        backgrounds[choose(calls, backgrounds, RNG(0))].table for choose in (adversarial_donors, own_donors)
    )
    assert (foreign.site != calls.table.site).all() and foreign.path.is_unique
    assert (own.individual == calls.table.individual).all() and (own.encounter != calls.table.encounter).all()


def test_folds_keep_dates_apart_and_spare_a_single_encounter():
    table = owls(animals=2, clips=12).foreground.table
    table.loc[table.individual == "sim02", ["date", "encounter"]] = "2020-01-01", "one"
    table["fold"] = folds(table)
    assert set(table.fold[table.individual == "sim02"]) == {NEVER}
    assert table.fold.nunique() == 4 and (table.groupby("date").fold.nunique() == 1).all()


def test_the_forest_scores_like_scikit_learns():
    labels = RNG(0).integers(4, size=3000)
    rows = (RNG(1).normal(size=(3000, 20)) + 1.2 * np.eye(20)[labels]).astype(np.float32)
    ours = Forest.grow(rows[:1500], labels[:1500], 0).votes(rows[1500:], 4)
    theirs = (
        RandomForestClassifier(200, criterion="entropy", random_state=0)
        .fit(rows[:1500], labels[:1500])
        .predict_proba(rows[1500:])
    )
    assert roc_auc_score(labels[1500:], ours, multi_class="ovr") == pytest.approx(
        roc_auc_score(labels[1500:], theirs, multi_class="ovr"), abs=0.01
    )


@pytest.mark.parametrize("shape", [(30, 80), (200, 10)])
def test_ridge_equals_scikit_learns_in_primal_and_dual(shape):
    rows, labels = RNG(0).standard_normal(shape, np.float32), RNG(1).choice(3, shape[0], p=[0.6, 0.3, 0.1])
    weights = len(labels) / 3 / np.bincount(labels)[labels]
    alpha = 50 * (weights @ (rows - weights @ rows / len(rows)) ** 2).sum() / 1024
    expected = Ridge(alpha).fit(rows, np.eye(3)[labels] - 1 / 3, weights).predict(rows)
    np.testing.assert_allclose(ridge(rows, labels, 3, [50], np.ones(len(rows), bool))[0](rows), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("species", "channel", "least"), [("songbird", 1, 0.7), ("bat", 0, 0.7), ("chick", 0, 0.4), ("mammal", 0, 0.5)]
)
def test_the_name_follows_the_voice_when_territories_are_swapped(species, channel, least):
    clips = owls(species=species, animals=5, clips=12, voice=1.5, filtering=channel, reverberation=channel, swap=True)
    with cores(1):
        assert accuracy(make("robust", Options()).fit(clips), clips[clips.table.split == "test"].foreground) > least


def test_one_clip_an_animal_and_no_backgrounds_keep_the_defaults():
    clips = owls(animals=3, clips=8, voice=2, place=0).foreground
    recipe = make("robust", Options()).fit(clips[::8])
    assert not recipe.calibrated and not recipe.gate_.usable and recipe.detector_ is None
    assert accuracy(recipe, clips[clips.table.split == "test"]) > 0.7


def test_a_recipe_is_a_scikit_learn_classifier():
    calls = owls(species="songbird", animals=3, clips=8, voice=2, place=0).foreground
    waveforms, labels = [sound.audio for sound in calls.sounds], np.repeat([10, 2, 33], 8)
    classifier = clone(aaii.VoiceClassifier("paper-learnt", rate=calls.sounds[0].rate))
    assert cross_val_score(classifier, waveforms, labels, cv=2).mean() > 0.6
    assert classifier.fit(waveforms, labels).predict(waveforms[7:9]).tolist() == [10, 2]


def test_exaggeration_keeps_each_calls_mean_and_widens_its_copies():
    rows, source = RNG(0).standard_normal((30, 4), np.float32), RNG(1).choice([0, 2, 5], 30)
    wide = exaggerated(rows, source)
    for own in source == np.unique(source)[:, None]:
        np.testing.assert_allclose(wide[own].mean(axis=0), rows[own].mean(axis=0), atol=1e-5)
        np.testing.assert_allclose(wide[own].std(axis=0), EXAGGERATION * rows[own].std(axis=0), rtol=1e-4)
