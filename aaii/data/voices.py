"""Synthetic voices and places, for the simulator."""

from dataclasses import dataclass

import numpy as np

from aaii.audio.channel import equalise, reverberate
from aaii.audio.read import Samples


@dataclass(frozen=True)
class Species:
    """What a kind of animal has in common. A call is ``syllables`` notes drawn in turn from a ``repertoire``."""

    rate: int
    pitch_hz: float
    harmonics: int
    syllable_s: float
    syllables: int
    repertoire: int
    clip_s: float
    call_types: int = 1


SPECIES = {
    "songbird": Species(22_050, 4_200, 1, 0.11, 7, 3, 1.6),
    "owl": Species(8_000, 380, 2, 0.35, 2, 2, 2.0),
    "bat": Species(256_000, 42_000, 1, 0.008, 3, 1, 0.1),
    "mammal": Species(16_000, 150, 24, 0.45, 1, 1, 0.7),
    "chick": Species(44_100, 3_000, 3, 0.045, 1, 1, 0.05),
    "corvid": Species(48_000, 520, 12, 0.3, 1, 1, 0.6, call_types=3),
}

_KNOTS = 5
_FORMANT_POINTS = 12


@dataclass(frozen=True)
class Voice:
    """Log pitch at a few knots and log length of each syllable type, and the gains of the vocal tract in dB."""

    contours: np.ndarray
    lengths: np.ndarray
    formants: np.ndarray

    @classmethod
    def typical(cls, species: Species, rng: np.random.Generator) -> "Voice":
        types = species.repertoire * species.call_types
        return cls(rng.normal(0, 0.16, (types, _KNOTS)), rng.normal(0, 0.15, types), rng.normal(0, 4, _FORMANT_POINTS))

    def varied(self, amount: float, rng: np.random.Generator) -> "Voice":
        """A voice that differs from this one; animals differ by 1, and one animal's calls by a third of that."""
        return Voice(
            self.contours + amount * (rng.normal(0, 0.05, self.contours.shape) + rng.normal(0, 0.02)),
            self.lengths + amount * rng.normal(0, 0.08, self.lengths.shape),
            self.formants + amount * rng.normal(0, 4, self.formants.shape),
        )

    def call(self, species: Species, rng: np.random.Generator, call_type: int = 0) -> Samples:
        """One rendition, with unit RMS."""
        now = self.varied(0.35, rng)
        parts = []
        for number in range(species.syllables):
            kind = call_type * species.repertoire + number % species.repertoire
            length = round(species.syllable_s * np.exp(now.lengths[kind]) * species.rate)
            phase = np.linspace(0, 1, length)
            pitch = species.pitch_hz * np.exp(np.interp(phase, np.linspace(0, 1, _KNOTS), now.contours[kind]))
            pitch = np.minimum(pitch, 0.48 * species.rate)
            angle = (2 * np.pi * np.cumsum(pitch) / species.rate).astype(np.float32)
            orders = [
                order
                for order in range(1, species.harmonics + 1)
                if order == 1 or order * pitch.max() < 0.48 * species.rate
            ]
            gains = np.interp(orders, np.linspace(1, max(2, species.harmonics), _FORMANT_POINTS), now.formants)
            tone = sum(
                10 ** (gain / 20) / order * np.sin(order * angle) for order, gain in zip(orders, gains, strict=True)
            )
            parts += [tone * np.sin(np.pi * phase).clip(0) ** 0.6, np.zeros(round(length * rng.uniform(0.35, 0.55)))]
        call = np.concatenate(parts[:-1]).astype(np.float32)
        return call / call.std()


@dataclass(frozen=True)
class Place:
    """A territory: its steady noise and neighbours, and what it does to the resident's call on the way."""

    noise_db: np.ndarray
    neighbours: list[tuple[Species, Voice]]
    filter_db: np.ndarray
    decay_s: float
    wet: float
    loudness_db: float

    @classmethod
    def random(cls, species: Species, rng: np.random.Generator) -> "Place":
        neighbours = []
        for _ in range(2):
            pitch = min(species.pitch_hz * np.exp(rng.uniform(-0.8, 0.7)), 0.33 * species.rate)
            note = min(species.syllable_s * np.exp(rng.uniform(-1, 0.3)), species.clip_s / 4)
            other = Species(species.rate, pitch, 1, note, int(rng.integers(2, 5)), 1, species.clip_s)
            neighbours.append((other, Voice.typical(other, rng)))
        noise = rng.normal(0, 4, 16) + np.linspace(6, -6, 16)
        return cls(
            noise,
            neighbours,
            rng.normal(0, 8, 32),
            4 * species.syllable_s * (echo := rng.uniform(0.15, 1)),
            2 * echo,
            rng.uniform(-9, 9),
        )

    def ambience(self, length: int, rng: np.random.Generator) -> Samples:
        """Noise of about unit RMS, with the neighbours calling now and then."""
        sound = equalise(rng.standard_normal(length, np.float32), self.noise_db + rng.normal(0, 1, 16))
        sound = sound / sound.std()
        for species, voice in self.neighbours:
            if rng.random() < 0.8:
                place(sound, voice.call(species, rng) * rng.uniform(0.7, 2), rng)
        return sound


def carry(
    call: Samples, rate: int, where: Place, filtering: float, reverberation: float, rng: np.random.Generator
) -> Samples:
    """A call as the place filters it and echoes it, each to the degree given, at the same RMS."""
    heard = equalise(call, filtering * where.filter_db) if filtering else call
    if reverberation:
        heard = reverberate(heard, rate, where.decay_s, reverberation * where.wet, rng)
    return heard * (call.std() / heard.std())


def place(sound: Samples, call: Samples, rng: np.random.Generator) -> None:
    """Add a call to ``sound`` at a random time, cut to fit."""
    start = rng.integers(max(1, len(sound) - len(call)))
    sound[start : start + len(call)] += call[: len(sound) - start]
