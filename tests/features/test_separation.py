import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from aaii.audio.channel import reverberate
from aaii.features.band import Band
from aaii.features.colour import CallPath, colour_profile, filter_between, typical_echo
from aaii.features.separation import Separation

RATE = 16_000
BAND = Band(RATE, 1_000, 7_000, 1.0, False, 1.5)


def separated(samples):
    return Separation.of(samples.astype(np.float32), RATE, BAND)


def sweeps(rng, seconds=0.15, low=2_000, high=5_000):
    """Four notes that rise through the band, with silence round them."""
    time = np.arange(round(seconds * RATE)) / RATE
    note = signal.chirp(time, low * rng.uniform(0.97, 1.03), seconds, high) * signal.windows.tukey(len(time), 0.1)
    return np.pad(np.tile(np.pad(note, (0, 1_500)), 4), (3_000, 6_000))


def paths(make, count=10):
    rng = np.random.default_rng(0)
    calls = [make(rng) * rng.uniform(10, 40) for _ in range(count)]
    return [CallPath.of(separated(call + rng.normal(size=len(call)))) for call in calls]


@given(st.integers(1, 3_000), st.sampled_from([4_000, 16_000, 44_100]), st.integers(0, 10**6))
def test_unchanged_spectra_give_the_samples_back(length, rate, seed):
    samples = np.random.default_rng(seed).standard_normal(length, np.float32)
    clip = Separation.of(samples, rate, BAND)
    np.testing.assert_allclose(clip.samples(clip.spectra), samples, atol=1e-4)
    assert (
        np.isfinite(clip.samples(clip.steady_noise)).all() and 0 <= clip.call_share.min() <= clip.call_share.max() <= 1
    )


def test_the_noise_is_found_under_a_call_and_beside_digital_silence():
    rng = np.random.default_rng(0)
    call = 30 * sweeps(rng)
    noise = signal.lfilter([1], [1, -0.8], rng.normal(size=len(call)))
    for padding in (0, 20_000):
        clip = separated(np.pad(call + noise, (0, padding)))
        made = clip.samples(clip.steady_noise)
        error = 10 * np.log10(signal.welch(made, nperseg=32)[1] / signal.welch(noise, nperseg=32)[1])
        assert np.abs(error[1:-1]).max() < 2


def test_the_echo_of_a_loud_call_stays_out_of_its_noise():
    rng = np.random.default_rng(0)
    call = reverberate(300 * sweeps(rng, low=3_000, high=4_000)[3_000:-3_000], RATE, 1.0, 0.7, rng)
    clip = separated(call + rng.normal(size=len(call)))
    under, beside = np.abs(clip.hertz - 3_500) < 300, np.abs(clip.hertz - 6_500) < 300
    assert clip.noise[under].mean() > 100 * clip.noise[beside].mean()
    assert clip.noise_without_echo[under].mean() < 3 * clip.noise[beside].mean()


def test_a_filter_is_recovered_and_a_quicker_sweep_is_no_filter():
    taps = signal.firwin2(129, [0, 2_500, 3_200, 3_800, 4_500, 8_000], [1, 1, 0.25, 0.25, 1, 1], fs=RATE)
    plain = colour_profile(paths(sweeps))
    clip = separated(np.zeros(RATE))
    hertz = clip.hertz[clip.in_band]
    core = (hertz > 2_700) & (hertz < 4_300)
    true = 20 * np.log10(np.abs(signal.freqz(taps, worN=hertz, fs=RATE)[1]))
    fitted = filter_between(plain, colour_profile(paths(lambda rng: np.convolve(sweeps(rng), taps))))
    assert np.std((fitted - true)[core]) < 1 and np.std(true[core]) > 3
    assert np.abs(filter_between(plain, colour_profile(paths(lambda rng: sweeps(rng, seconds=0.06))))).max() < 1


def test_a_step_between_harmonics_is_the_voice_and_a_slope_through_them_a_filter():
    heard = np.r_[np.zeros(20), np.full(10, np.nan), np.zeros(20)]
    step, slope = np.repeat([0, 9.0], 25), np.linspace(0, 9, 50)
    assert np.ptp(filter_between(heard, heard + step)) < 0.01
    assert np.ptp(filter_between(heard, heard + slope)) == pytest.approx(9, abs=0.01)


@given(st.lists(st.none() | st.floats(-60, 60), min_size=1, max_size=40), st.floats(-30, 30))
def test_no_filter_turns_a_profile_into_itself_at_any_gain(levels, gain):
    profile = np.array(levels, float)
    np.testing.assert_allclose(filter_between(profile, profile + gain), 0, atol=1e-9)


def test_the_echo_grows_with_the_reverberation():
    def echo(decay, wet):
        return typical_echo(paths(lambda rng: reverberate(sweeps(rng), RATE, decay, wet, rng)))

    assert echo(0.01, 0) < 0.01 < echo(0.2, 0.7) < echo(0.6, 1.5) - 0.1
