"""Synthetic studies in which it is known where the identity lies."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import product

import numpy as np
import pandas as pd

from aaii import limits
from aaii.audio.read import Channels
from aaii.data.clips import Clips
from aaii.data.voices import SPECIES, Place, Voice, carry, place
from aaii.errors import InputError
from aaii.parallel import each

_NOISE_RMS = 0.008
_MOST_CLIPS = 200_000


@dataclass(frozen=True)
class Simulation:
    """A synthetic study. Each dial runs from 0, where it carries no identity, to about 1.

    Parameters
    ----------
    animals, clips, days
        Each animal has ``clips`` calls and as many backgrounds, over ``days`` days; the later half is the test.
    species
        songbird, owl, bat, mammal, chick or corvid.
    voice
        How much the animals' voices differ.
    place
        The share of clips with the territory's own noise and neighbours; the rest have those of a random place.
    filtering, reverberation, distance
        How much the territory colours, echoes and attenuates its resident's call.
    drift
        How much voices change before the test. Above 0 the test is a year later.
    swap
        Each animal is tested in its neighbour's territory.
    """

    animals: int = 10
    clips: int = 24
    days: int = 6
    species: str = "songbird"
    voice: float = 0.6
    place: float = 1.0
    filtering: float = 0.0
    reverberation: float = 0.0
    distance: float = 0.0
    drift: float = 0.0
    swap: bool = False
    seed: int = 0

    def check(self) -> None:
        if self.species not in SPECIES:
            raise InputError(f"No simulated species is called '{self.species}'. Choose from {', '.join(SPECIES)}.")
        dials = (self.voice, self.place, self.filtering, self.reverberation, self.distance, self.drift)
        if not all(0 <= dial <= 3 for dial in dials):
            raise InputError("Each dial of a simulation must lie between 0 and 3.")
        if (
            min(self.animals, self.clips, self.days) < 1
            or self.animals > limits.ANIMALS
            or self.animals * self.clips > _MOST_CLIPS
        ):
            raise InputError(
                f"Simulate 1 to {limits.ANIMALS:,} animals, on one day or more, with 1 to {_MOST_CLIPS:,} calls in all."
            )

    def animal_name(self, number: int) -> str:
        return f"sim{number + 1:0{max(2, len(str(self.animals)))}}"

    def animal_voice(self, number: int) -> Voice:
        typical = Voice.typical(SPECIES[self.species], np.random.default_rng([self.seed, 0]))
        return typical.varied(self.voice, np.random.default_rng([self.seed, 1, number]))

    def territory(self, number: int) -> Place:
        return Place.random(SPECIES[self.species], np.random.default_rng([self.seed, 2, number]))


_DEMO = Simulation(animals=8, clips=36, voice=0.45, place=0.4)
DEMO = {
    "within-year": _DEMO,
    "across-year": replace(_DEMO, drift=0.2),
    "only-15": _DEMO,
}


def animals(simulation: Simulation) -> Iterator[Clips]:
    """The clips of one animal after another."""
    simulation.check()
    return each(lambda number: _animal(simulation, number), range(simulation.animals), "Simulating")


def simulate_clips(simulation: Simulation) -> Clips:
    """The whole study, in memory."""
    parts = list(animals(simulation))
    table = pd.concat([part.table for part in parts], ignore_index=True)
    return Clips(table, [sound for part in parts for sound in part.sounds])


def _animal(simulation: Simulation, number: int) -> Clips:
    species, name = SPECIES[simulation.species], simulation.animal_name(number)
    rng = np.random.default_rng([simulation.seed, 3, number])
    voices = {"train": simulation.animal_voice(number)}
    voices["test"] = voices["train"].varied(simulation.drift, rng)
    daily = {key: voices[key[0]].varied(0.1, rng) for key in product(voices, range(simulation.days))}
    rows, waveforms = [], []
    for clip, kind in product(range(simulation.clips), ("foreground", "background")):
        day = clip * simulation.days // simulation.clips
        split = "test" if 2 * clip >= simulation.clips else "train"
        site = (number + (simulation.swap and split == "test")) % simulation.animals
        home = simulation.territory(site)
        length = round(species.clip_s * species.rate * rng.uniform(0.9, 1.1))
        sound = (home if rng.random() < simulation.place else Place.random(species, rng)).ambience(length, rng)
        call_type = int(rng.integers(species.call_types))
        if kind == "foreground":
            dry = np.zeros(length, np.float32)
            place(dry, daily[split, day].call(species, rng, call_type), rng)
            heard = carry(dry, species.rate, home, simulation.filtering, simulation.reverberation, rng)
            sound += heard * 10 ** ((rng.uniform(-2, 12) + simulation.distance * home.loudness_db) / 20)
        year = 2020 + (split == "test" and simulation.drift > 0)
        stem = f"audio/{name}_{clip + 1:04}_{kind}.wav"
        rows.append(
            {
                "path": stem, "file": stem, "individual": name, "kind": kind, "split": split,
                "site": f"territory{site + 1}",
                "date": (date(year, 4, 1) + timedelta(3 * day)).isoformat(), "encounter": f"{name}-{clip + 1}",
                "call_type": f"type{call_type + 1}" if species.call_types > 1 else "", "synthetic": "yes",
            }
        )  # fmt: skip
        waveforms.append(np.clip(sound * _NOISE_RMS, -1, 1))
    return Clips.of(waveforms, species.rate, **pd.DataFrame(rows).to_dict("list"))


def scene(simulation: Simulation, number: int, seconds: float, channels: int) -> tuple[Channels, pd.DataFrame]:
    """A group calling together round several microphones, and its calls. Odd animals are males, with lower voices."""
    simulation.check()
    species = SPECIES[simulation.species]
    rng = np.random.default_rng([simulation.seed, 4, number])
    length, home = round(seconds * species.rate), simulation.territory(0)
    audio = np.stack([home.ambience(length, rng) for _ in range(channels)])
    calls = []
    for start in np.sort(rng.uniform(0, seconds - 2 * species.clip_s, round(seconds / species.clip_s / 3))):
        caller, call_type = int(rng.integers(simulation.animals)), int(rng.integers(species.call_types))
        male = caller % 2 == 0
        own = replace(species, pitch_hz=species.pitch_hz * (0.85 if male else 1.15))
        call = simulation.animal_voice(caller).call(own, rng, call_type)
        for channel in audio:
            at = round((start + rng.uniform(0, 0.01)) * species.rate)
            channel[at : at + len(call)] += call[: length - at] * 10 ** (rng.uniform(-6, 12) / 20)
        name, sex = simulation.animal_name(caller), "male" if male else "female"
        calls.append((round(start, 3), round(start + len(call) / species.rate, 3), name, sex, f"type{call_type + 1}"))
    return np.clip(audio * _NOISE_RMS, -1, 1), pd.DataFrame(
        calls, columns=["start", "end", "individual", "sex", "call_type"]
    )
