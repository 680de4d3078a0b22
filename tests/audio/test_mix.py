import numpy as np
import pytest
from support import need_program

from aaii.audio.channel import EFFECTS
from aaii.audio.mix import mix, mix_with_sox


def test_the_shorter_clip_is_padded_and_both_are_halved():
    assert mix(np.array([1.0]), np.array([0.5, 0.5])).tolist() == [0.75, 0.25]


@pytest.mark.optional
@pytest.mark.parametrize("lengths", [(5000, 5000), (3000, 7001), (7001, 3000)])
def test_mixing_equals_sox(lengths):
    need_program("sox")
    first, second = (np.random.default_rng(n).uniform(-0.9, 0.9, n).astype(np.float32) for n in lengths)
    np.testing.assert_allclose(mix(first, second), mix_with_sox(first, second, 44100), atol=1e-6)


@pytest.mark.parametrize("name", EFFECTS)
def test_an_effect_changes_the_sound_but_not_its_length(name):
    audio = np.random.default_rng(0).standard_normal((2, 1001), np.float32)
    changed = EFFECTS[name](audio, 8000, np.random.default_rng(1))
    assert (changed.shape, changed.dtype) == (audio.shape, np.float32)
    assert np.abs(changed - audio).mean() > 0.1
