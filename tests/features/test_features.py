import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import check_estimator
from support import owls

from aaii.audio.sounds import Mix, Waveform
from aaii.data.voices import SPECIES
from aaii.features.band import measure_band
from aaii.features.paper import RATE, Projection, mel_spectrogram, summaries
from aaii.features.skmeans import SphericalKMeans
from aaii.features.spectrogram import patches
from aaii.features.voice import LOOSE_VIEWS, Encoder


def burst(length):
    return Waveform(
        (np.random.default_rng(length).standard_normal(length) * np.linspace(0, 1, length + 1)[1:] ** 3).astype(
            np.float32
        ),
        RATE,
    )


def test_scikit_learn_estimator_checks():
    results = check_estimator(SphericalKMeans(n_clusters=3), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


def test_spherical_k_means_whitens_and_finds_directions():
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=600)
    rows = (np.eye(3)[kinds] + rng.normal(0, 0.01, (600, 3))) * [1, 2, 3]
    learnt = SphericalKMeans(12, n_components=2, random_state=0).fit(rows)
    np.testing.assert_allclose(np.cov(((rows - learnt.mean_) @ learnt.whitener_).T, bias=True), np.eye(2), atol=1e-6)
    nearest = learnt.transform(rows).argmax(axis=1)
    assert all(len(set(kinds[nearest == centre])) == 1 for centre in set(nearest))


def test_mel_features_equal_librosas():
    sound = burst(20_000)
    mel = librosa.filters.mel(sr=RATE, n_fft=1024, n_mels=40, fmin=500) @ np.abs(
        librosa.stft(sound.audio, n_fft=1024, hop_length=512, window="hamming")
    )
    mel /= np.sqrt(np.mean(mel**2))
    np.testing.assert_allclose(
        mel_spectrogram(sound), np.maximum(mel - np.median(mel, axis=1, keepdims=True), 0).T, atol=1e-4
    )


@given(st.integers(1, 6000), st.integers(1, 6000))
def test_adding_spectra_equals_mixing_audio(first, second):
    mix = Mix(burst(first), burst(second))
    np.testing.assert_allclose(mel_spectrogram(mix), mel_spectrogram(Waveform(mix.mono(RATE), RATE)), atol=1e-4)


@given(st.integers(1, 20_000))
def test_summaries_equal_projecting_every_patch(length):
    rng = np.random.default_rng(0)
    projection = Projection(rng.standard_normal((160, 7), np.float32), rng.standard_normal(7, np.float32))
    projected = patches(mel_spectrogram(burst(length)), 4) @ projection.weights - projection.offset
    np.testing.assert_allclose(
        summaries([burst(length)], projection)[0], np.r_[projected.mean(axis=0), projected.std(axis=0)], atol=5e-3
    )


@pytest.mark.parametrize("species", SPECIES)
def test_the_band_holds_the_call(species):
    clips = owls(species=species, animals=4, clips=6)
    band = measure_band(clips.foreground.sounds, clips.background.sounds, 0)
    assert band.low_hz < 1.5 * SPECIES[species].pitch_hz and SPECIES[species].pitch_hz < band.high_hz < band.rate / 2
    assert band.high_hz < 3 * SPECIES[species].pitch_hz * SPECIES[species].harmonics


def test_a_steady_tone_that_fills_its_clip_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    tones = [
        Waveform((np.sin(np.arange(16000) * 0.5) + rng.normal(0, 0.01, 16000)).astype(np.float32), 8000)
        for _ in range(6)
    ]
    band = measure_band(tones, [], 0)
    assert band.tight and band.low_hz < 8000 * 0.5 / (2 * np.pi) < band.high_hz


def test_embeddings_ignore_gain_and_survive_one_sample():
    sounds = owls(animals=3, clips=4).foreground.sounds
    encoder = Encoder.learn(sounds, measure_band(sounds, [], 0), LOOSE_VIEWS, 0)
    loud, quiet, tiny = encoder.embed(
        [sounds[0], Waveform(sounds[0].audio / 100, sounds[0].rate), Waveform(np.ones(1, np.float32), 8000)]
    )
    np.testing.assert_allclose(loud, quiet, atol=1e-4)
    assert np.isfinite(tiny).all()
