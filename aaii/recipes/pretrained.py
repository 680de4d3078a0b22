"""Pretrained embeddings from a local ONNX or TFLite file, under our head and our mixing."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from aaii.audio.read import Samples
from aaii.audio.sounds import Sound
from aaii.data.clips import Clips
from aaii.errors import InputError, require
from aaii.output import digest
from aaii.parallel import stack
from aaii.recipes.interface import Arrays
from aaii.recipes.robust.embedding import EmbeddingRecipe


@dataclass(frozen=True)
class Network:
    """What a network takes and gives.

    ``input`` and ``output`` name ONNX tensors, and default to the first. A TFLite file is fed at its first input, and
    its embedding is the tensor before its output.
    """

    title: str
    rate: int
    seconds: float
    input: str | None = None
    output: str | None = None


PRESETS = {
    "birdnet": Network("BirdNET 2.4", 48_000, 3.0),
    "perch": Network("Perch 2.0", 32_000, 5.0, "inputs", "embedding"),
}


@dataclass
class Pretrained(EmbeddingRecipe):
    """``name`` is a preset, or ``pretrained`` with a ``network`` of your own. With ``-plain`` after it nothing is
    mixed.
    """

    name: str = "pretrained"
    seed: int = 0
    weights: Path | None = None
    network: Network | None = None

    def _prepare(self, calls: Clips, backgrounds: Clips, rng: np.random.Generator) -> None:
        network = self.network or PRESETS.get(self.name.removesuffix("-plain"))
        if network is None:
            raise InputError(f"Choose a preset ({', '.join(PRESETS)}), or describe your own with aaii.Network.")
        self.network_ = network
        self.checksum_ = digest(self._file())

    def _copies(
        self, calls: Clips, backgrounds: Clips, count: int, rng: np.random.Generator
    ) -> tuple[list[Sound], np.ndarray]:
        return (
            ([], np.empty(0, int)) if self.name.endswith("-plain") else super()._copies(calls, backgrounds, count, rng)
        )

    def embed(self, sounds: Sequence[Sound], label: str | None = None) -> np.ndarray:
        """The mean embedding of the windows that cover each sound. A short sound is centred in silence."""
        size, file = round(self.network_.seconds * self.network_.rate), self._file()

        def one(sound: Sound) -> np.ndarray:
            samples = sound.mono(self.network_.rate)
            short = max(0, size - len(samples))
            samples = np.pad(samples, (short // 2, short - short // 2))
            starts = np.linspace(0, len(samples) - size, int(np.ceil(len(samples) / size - 0.05))).astype(int)
            run = _runtime(file, self.checksum_, self.network_, threading.get_ident())
            return np.mean([run(samples[None, at : at + size]).ravel() for at in starts], axis=0)

        return stack(lambda block: np.stack([one(sound) for sound in block]), sounds, 16, label)

    def describe(self) -> str:
        mixing = (
            ""
            if self.name.endswith("-plain")
            else " Training calls were also filtered, reverberated and mixed with other backgrounds."
        )
        return f"Clips were embedded by {self.network_.title}.{mixing} {self._describe_head()}"

    def state(self) -> tuple[dict[str, Any], Arrays]:
        settings, arrays = super().state()
        return settings | {
            "network": asdict(self.network_),
            "weights": str(self._file().absolute()),
            "sha256": self.checksum_,
        }, arrays

    def restore(self, settings: Mapping[str, Any], arrays: Arrays) -> None:
        super().restore(settings, arrays)
        self.network_, self.checksum_ = Network(**settings["network"]), settings["sha256"]
        self.weights = self.weights or Path(settings["weights"])
        if digest(self._file()) != self.checksum_:
            raise InputError(
                f"{self.weights} is not the network that this model was trained on. Name that one with --weights."
            )

    def _file(self) -> Path:
        if self.weights is None or not Path(self.weights).is_file():
            missing = f"{self.weights} does not exist. " if self.weights else ""
            raise InputError(
                f"{missing}The recipe '{self.name}' needs its .onnx or .tflite file: name it with --weights."
            )
        return Path(self.weights)


@lru_cache(maxsize=64)
def _runtime(file: Path, checksum: str, network: Network, thread: int) -> Callable[[Samples], np.ndarray]:
    """A function from one window to its embedding. Each thread has its own, on one core."""
    onnx = file.suffix.lower() == ".onnx"
    runtime = require("onnxruntime", "onnx") if onnx else require("ai_edge_litert.interpreter", "tflite")
    try:
        run = (_onnx if onnx else _tflite)(runtime, file, network)
        run(np.zeros((1, round(network.seconds * network.rate)), np.float32))
    except Exception as error:  # each runtime has its own exceptions, with no common base
        raise InputError(
            f"{file} does not run as {network.title} ({network.seconds:g} s at {network.rate} Hz): {error}"
        ) from error
    return run


def _onnx(runtime: Any, file: Path, network: Network) -> Callable[[Samples], np.ndarray]:
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])
    source, target = network.input or session.get_inputs()[0].name, network.output or session.get_outputs()[0].name
    return lambda window: session.run([target], {source: window})[0]


def _tflite(runtime: Any, file: Path, network: Network) -> Callable[[Samples], np.ndarray]:
    interpreter = runtime.Interpreter(str(file), num_threads=1, experimental_preserve_all_tensors=True)
    interpreter.allocate_tensors()
    source, target = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"] - 1

    def run(window: Samples) -> np.ndarray:
        interpreter.set_tensor(source, window)
        interpreter.invoke()
        return interpreter.get_tensor(target)

    return run
