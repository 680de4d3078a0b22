from dataclasses import replace

import numpy as np
import pytest
from scipy import signal
from support import OWL_RATE, owls

from aaii.audio.read import resample
from aaii.audio.sounds import Waveform
from aaii.data.clips import Clips
from aaii.data.simulation import Simulation
from aaii.data.voices import SPECIES
from aaii.evaluation.estimates import estimates
from aaii.evaluation.probes import FILLED, plan
from aaii.evaluation.tables import signatures_table
from aaii.evaluation.transfer import pooled_estimates
from aaii.evaluation.trials import Trial, run
from aaii.parallel import cores
from aaii.recipes.catalogue import Options, make
from aaii.recipes.interface import Prediction, softmax

CHANGED = ["transplant", "own_noise", "channel", "signature"]
RATE = 16_000


def studied(waveform, animals=5, clips=32):
    """Clips from a function of the animal's number and a generator, over faint white noise."""
    rng = np.random.default_rng(0)
    sounds = [waveform(animal, rng) for animal in range(animals) for _ in range(clips)]
    return Clips.of(
        [0.003 * (sound + rng.normal(size=len(sound))) for sound in sounds],
        RATE,
        individual=np.repeat([f"bird{animal}" for animal in range(animals)], clips),
        split=np.tile(np.repeat(["train", "test"], clips // 2), animals),
    )


def with_notes(*notes):
    """1.2 s with a sweep of 0.12 s for each start time and pair of frequencies."""
    samples, time = np.zeros(round(1.2 * RATE)), np.arange(round(0.12 * RATE)) / RATE
    for start, low, high in notes:
        samples[round(start * RATE) :][: len(time)] += (
            12 * signal.chirp(time, low, 0.12, high) * np.hanning(len(time)) ** 0.3
        )
    return samples


def level(sound, seconds, hertz):
    frequencies, times, power = signal.spectrogram(sound.mono(RATE), RATE, "hann", 256)
    inside = power[(frequencies >= hertz[0]) & (frequencies <= hertz[1])]
    return 10 * np.log10(inside[:, (times >= seconds[0]) & (times <= seconds[1])].mean())


def test_a_transplant_gives_the_call_the_donors_colour_and_leaves_its_noise():
    def tilted(animal, rng):
        call = with_notes(*((start, low, low + 1_500) for start, low in ((0.3, 2_650), (0.5, 3_250), (0.7, 3_850))))
        return signal.lfilter([1, 0.9 if animal else -0.9], [1], call)

    design = plan(studied(tilted, animals=2), ["transplant"])
    before, moved = design.tests["foreground"], design.tests["transplant"]

    def tilt(sound):
        return level(sound, (0.3, 0.85), (4_400, 4_800)) - level(sound, (0.3, 0.85), (3_200, 3_600))

    assert (moved.table.donor != moved.table.individual).all()
    assert tilt(before.sounds[0]) - tilt(before.sounds[-1]) > 3
    assert tilt(moved.sounds[0]) == pytest.approx(tilt(before.sounds[-1]), abs=1)
    for part in (((0, 0.25), (3_000, 5_000)), ((0.3, 0.85), (2_000, 6_000))):
        assert level(moved.sounds[0], *part) == pytest.approx(level(before.sounds[0], *part), abs=0.7)
    stays = replace(moved.sounds[0], donor=moved.sounds[0].home)
    np.testing.assert_allclose(stays.mono(RATE), before.sounds[0].mono(RATE), atol=1e-3)


def test_the_channel_probes_change_the_call_and_not_its_noise():
    design = plan(studied(lambda animal, rng: with_notes((0.6, 2_000, 6_000)), 2, 8), ["channel"])
    call, noise = ((0.62, 0.7), (2_500, 5_500)), ((0, 0.5), (100, 7_900))
    for at, plain in enumerate(design.tests["foreground"].sounds):
        for test in ("channel_colour", "channel_reverberation", "channel_level"):
            assert level(design.tests[test].sounds[at], *noise) == pytest.approx(level(plain, *noise), abs=0.7)
        assert level(design.tests["channel_level"].sounds[at], *call) < level(plain, *call) - 4


def test_no_test_call_bears_on_what_is_done_to_another():
    clips = owls(animals=3, clips=8, filtering=1, reverberation=1)
    first = np.flatnonzero((clips.table.split == "test") & (clips.table.kind == "foreground"))[0]
    other = Waveform(np.random.default_rng(0).standard_normal(9_000, np.float32), OWL_RATE)
    spoilt = [
        other if split == "test" and at != first else sound
        for at, (split, sound) in enumerate(zip(clips.table.split, clips.sounds, strict=True))
    ]
    designs = plan(clips, CHANGED), plan(Clips(clips.table, spoilt), CHANGED)
    for test in ("transplant", "own_noise", "call_alone", "call_covered", "channel_colour"):
        np.testing.assert_array_equal(*(design.tests[test].sounds[0].mono(OWL_RATE) for design in designs))


def test_own_noise_is_not_run_where_calls_fill_their_clips():
    design = plan(owls(species="chick", animals=3, clips=4), CHANGED)
    assert design.not_run["own_noise"] == FILLED and {"transplant", "signature"} <= set(design.tests)
    assert "call_alone" not in design.tests


@pytest.mark.parametrize("species", SPECIES)
def test_awkward_clips_keep_their_shape_and_stay_finite(species):
    clips, rate = owls(species=species, animals=2, clips=10).foreground, SPECIES[species].rate
    changes = [
        lambda audio: Waveform(np.concatenate([audio, 0 * audio, -audio]), rate),
        lambda audio: Waveform(resample(audio, rate, rate // 2), rate // 2),
        lambda audio: Waveform(np.pad(audio, ((0, 0), (0, 3 * audio.shape[1]))), rate),
        lambda audio: Waveform(audio[:, :5], rate),
        lambda audio: Waveform(1e-9 * audio, rate),
    ]
    sounds = list(clips.sounds)
    sounds[5:10] = [change(sound.channels(rate)) for change, sound in zip(changes, sounds[5:10], strict=True)]
    sounds[0] = changes[2](sounds[0].channels(rate))
    with np.errstate(invalid="raise", divide="raise", over="raise"):
        for test in list(plan(Clips(clips.table, sounds), CHANGED).tests.values())[1:]:
            for sound in test.sounds:
                made = sound.channels(sound.rate)
                assert made.shape == sound.source.channels(sound.rate).shape and np.isfinite(made).all()
                assert made.dtype == np.float32


def test_recipes_get_the_same_answers_together_as_alone_on_any_number_of_cores():
    design = plan(owls(animals=3, clips=6), CHANGED)
    makers = [lambda name=name: make(name, Options()) for name in ("paper-basic", "paper-mel-exbg")]
    with cores(2):
        together = run(makers, design)[0]
    recipe = makers[0]().fit(design.training)
    for test, clips in design.tests.items():
        np.testing.assert_array_equal(together.trials[test].prediction.scores, recipe.predict(clips.sounds).scores)


def signatures(clips, recipe):
    design = plan(clips, ["signature"])
    with cores(None):
        (outcome,) = run([lambda: make(recipe, Options())], design)
    found = estimates(outcome, design, 0, 0.1)
    assert found["foreground", "balanced_accuracy"].value > 0.9
    parts = signatures_table([outcome])
    return parts.loc[parts.groupby("individual").evidence.idxmax()], found["signature", "outside_share"].value


SONG = [(0.2, 2_500, 3_500), (0.4, 4_500, 2_500), (0.8, 3_000, 4_500)]


@pytest.mark.parametrize("recipe", ["robust", "paper-improved"])
def test_the_signature_finds_the_one_syllable_that_differs(recipe):
    def song(animal, rng):
        own = (2_600 + 400 * animal) * rng.uniform(0.99, 1.01)
        return with_notes(*SONG, (0.6, own, own + 150))

    strongest, outside = signatures(studied(song), recipe)
    own = 2_675 + 400 * np.arange(5)
    assert ((strongest.cover_start < 0.72) & (strongest.cover_end > 0.6)).all()
    assert ((strongest.cover_low_hz < own + 100) & (strongest.cover_high_hz > own - 100)).all()
    assert outside < 0.1


NEIGHBOURS = np.array([1_300, 1_600, 1_900, 5_600, 6_000])


def with_a_neighbour(animal, rng):
    return with_notes(*SONG, (rng.uniform(0.1, 0.9), NEIGHBOURS[animal], NEIGHBOURS[animal] + 50))


def test_the_signature_finds_a_neighbour_outside_the_call():
    strongest, outside = signatures(studied(with_a_neighbour), "robust")
    assert ((strongest.cover_low_hz < NEIGHBOURS + 100) & (strongest.cover_high_hz > NEIGHBOURS - 50)).all()
    assert ((strongest.call_low_hz > NEIGHBOURS) | (strongest.call_high_hz < NEIGHBOURS)).all()
    assert outside > 0.9


def test_a_forests_evidence_is_found_outside_the_call_too():
    assert signatures(studied(with_a_neighbour), "paper-improved")[1] > 0.9


def test_pooling_gains_from_other_encounters_and_not_from_other_microphones():
    rng, songs = np.random.default_rng(0), 120
    truth = np.arange(songs) % 6
    logits = (rng.normal(size=(songs, 6)) + 1.2 * np.eye(6)[truth]).repeat(4, axis=0)
    names = np.array([Simulation().animal_name(animal) for animal in range(6)])

    def pooled(encounters_a_day):
        table = Clips.of(
            [np.ones(1)] * len(logits),
            RATE,
            individual=names[truth].repeat(4),
            encounter=np.arange(songs).repeat(4).astype(str),
            date=(np.arange(songs) // (6 * encounters_a_day)).repeat(4).astype(str),
        ).table
        found = pooled_estimates(Trial(table, names, Prediction(softmax(logits), logits)), 0)
        return {test: estimate.value for (test, metric), estimate in found.items() if metric == "balanced_accuracy"}

    assert pooled(2) == {"pooled_1": pytest.approx((logits[::4].argmax(axis=1) == truth).mean())}
    many = pooled(10)
    whole_days = logits[::4].reshape(2, 10, 6, 6).sum(axis=1).argmax(axis=2) == np.arange(6)
    assert many["pooled_1"] + 0.2 < many["pooled_3"] < many["pooled_5"] < many["pooled_10"] == whole_days.mean()
