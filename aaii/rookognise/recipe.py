"""Rookognise as a recipe, so that the network faces the same probes as the forest."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from aaii.audio.read import Channels, resample
from aaii.audio.sounds import Sound
from aaii.data.clips import Clips
from aaii.errors import InputError, some
from aaii.parallel import each, job_count
from aaii.recipes.frames import FrameRecipe, Frames
from aaii.recipes.gate import Gate
from aaii.recipes.interface import Arrays, Prediction, training_calls
from aaii.rookognise.inputs import FRAME_RATE, FRAMES, RATE, mel_power
from aaii.rookognise.network import Network
from aaii.rookognise.sampler import Sampler
from aaii.rookognise.settings import CONFIGURATIONS, SIZES, Settings, Size
from aaii.rookognise.tracks import tracks_of
from aaii.rookognise.training import device, run, train

_VALIDATION_SHARE = 0.12
_EDGE_FRAMES = 120


@dataclass
class Rookognise(FrameRecipe):
    """With ``checkpoints``, a folder, a training that was killed resumes from its last epoch."""

    name: str = "rookognise"
    seed: int = 0
    settings: Settings = field(default_factory=Settings)
    checkpoints: Path | None = None

    frame_rate = FRAME_RATE
    window_frames = FRAMES

    @classmethod
    def named(cls, name: str, seed: int, epochs: int | None, checkpoints: Path | None) -> "Rookognise":
        return cls(name, seed, Settings.parse(name, epochs), checkpoints)

    def fit(self, clips: Clips) -> Self:
        calls, self.classes_, _ = training_calls(clips)
        sexes = calls.table[calls.table.sex != ""].groupby("individual").sex.unique()
        if both := [name for name, given in sexes.items() if len(given) > 1]:
            raise InputError(f"{some(both)}: given as both female and male. Correct the column 'sex'.")
        self.sexes_ = {str(name): str(given[0]) for name, given in sexes.items()}
        if CONFIGURATIONS[self.settings.configuration].tasks == ("sex",) and not self.sexes_:
            raise InputError(f"{self.name} learns only the sex, and the manifest has no 'sex' column.")
        held = self._validation_rows(clips)
        # A recording with rows on both sides cannot be used whole by either.
        clips = clips.assign(
            complete=clips.table.complete.where(
                clips.table.assign(held=held).groupby("file").held.transform("nunique") == 1, ""
            )
        )
        sampler = Sampler(tracks_of(clips[~held], self.classes_), self.classes_, self.settings)
        rng, tracks = np.random.default_rng(self.seed), tracks_of(clips[held], self.classes_)
        tracks = [
            track
            for track in tracks
            if track.whole or len(track.calls.first) or not any(other.whole for other in tracks)
        ]
        validation = [
            sampler.heard(track.cut(start, FRAMES, len(self.classes_)), rng)
            for track in tracks
            for start in range(0, len(track.power), FRAMES)
        ]
        torch.set_num_threads(job_count())
        torch.manual_seed(self.seed)
        self.network_ = self._build()
        order = [self.sexes_.get(name, "") for name in self.classes_]
        self.best_ = train(self.network_, sampler, validation, order, self.settings, self.seed, self._checkpoint(clips))
        self.threshold_ = self.best_["threshold"]
        torch.set_num_threads(1)
        return self

    def frames(self, audio: Channels, rate: int, overlap: bool) -> Frames:
        if CONFIGURATIONS[self.settings.configuration].random_channel:
            audio = audio[
                [np.random.default_rng([self.seed, *np.abs(audio[:, :64]).argmax(axis=1)]).integers(len(audio))]
            ]
        power, edge = mel_power(resample(audio, rate, RATE)), _EDGE_FRAMES * overlap
        starts = range(0, max(1, power.shape[2] - 2 * edge), FRAMES - 2 * edge)
        windows = run(self.network_, [power[:, :, start : start + FRAMES] for start in starts])
        kept = [slice(edge if start else 0, None if start == starts[-1] else FRAMES - edge) for start in starts]
        return {
            task: np.concatenate(
                [
                    window[task][slice(None) if task == "presence" else part]
                    for window, part in zip(windows, kept, strict=True)
                ]
            )
            for task in windows[0]
        }

    def predict(self, sounds: Sequence[Sound]) -> Prediction:
        task = next((task for task in ("identity", "presence") if task in self.network_.heads), None)
        if task is None:
            raise InputError(f"{self.name} does not name animals. Run it with `aaii study rookognise`.")
        frames = list(
            each(
                lambda sound: self.frames(sound.channels(RATE), RATE, overlap=True),
                sounds,
                "Network" if len(sounds) > 50 else None,
            )
        )
        scores = np.stack([own[task].mean(axis=0) for own in frames]).astype(float) + 1e-12
        detection = np.array([own["detection"].max() for own in frames]) if "detection" in frames[0] else None
        return Prediction(scores / scores.sum(axis=1, keepdims=True), scores, detection)

    def gate(self, clips: Clips) -> Gate:
        """No threshold for strangers: holding animals out would take several more trainings."""
        return Gate()

    def describe(self) -> str:
        chosen = (
            "by validation AUPRC"
            if np.isfinite(self.best_["auprc"])
            else "as the last, since no recording could be spared for validation"
        )
        return (
            f"A {self.settings.size} Rookognise network (Martin and others 2022; configuration "
            f"{self.settings.configuration}) "
            "was trained on 10 s mel "
            f"spectrograms{', mixed with backgrounds of other animals' * self.settings.mixing}. "
            + "Examples were packed with calls, channels were shuffled, and auxiliary losses were added. "
            * (not self.settings.plain)
            + f"Epoch {self.best_['epoch']} was chosen {chosen}."
        )

    def state(self) -> tuple[dict[str, Any], Arrays]:
        arrays = {f"network.{name}": tensor.cpu().numpy() for name, tensor in self.network_.state_dict().items()}
        return {
            "network": asdict(self.settings),
            "size": asdict(SIZES[self.settings.size]),
            "sexes": self.sexes_,
            "best": self.best_,
        }, arrays

    def restore(self, settings: Mapping[str, Any], arrays: Arrays) -> None:
        self.settings, self.sexes_, self.best_ = Settings(**settings["network"]), settings["sexes"], settings["best"]
        self.threshold_, self.network_ = self.best_["threshold"], self._build(Size(**settings["size"]))
        self.network_.load_state_dict(
            {name: torch.from_numpy(arrays[f"network.{name}"]) for name in self.network_.state_dict()}
        )
        self.network_.to(device()).eval()
        torch.set_num_threads(1)  # clips and stretches are shared out among the cores instead

    def _build(self, size: Size | None = None) -> Network:
        return Network(
            CONFIGURATIONS[self.settings.configuration],
            size or SIZES[self.settings.size],
            len(self.classes_),
            bool(self.sexes_),
        )

    def _validation_rows(self, clips: Clips) -> np.ndarray:
        """The ``validation`` rows; failing those, whole recordings that leave every animal most of its calls."""
        from aaii.data.split import blocks

        held = (clips.table.split == "validation").to_numpy().copy()
        if held.any():
            return held
        block, calls = (
            blocks(clips.table, "file"),
            ((clips.table.kind == "foreground") & (clips.table.caller == "certain")).to_numpy(),
        )
        animal = np.searchsorted(self.classes_, clips.names[calls])
        for number in np.random.default_rng(self.seed).permutation(block.max() + 1):
            trial = held | (block == number)
            if (
                held[calls].mean() < _VALIDATION_SHARE
                and (2 * np.bincount(animal, trial[calls]) <= np.bincount(animal)).all()
            ):
                held = trial
        return held

    def _checkpoint(self, clips: Clips) -> Path | None:
        if self.checkpoints is None:
            return None
        return self.checkpoints / f"{self.name}-{self.settings.epochs}-{self.seed}-{clips.fingerprint[:24]}.pt"
