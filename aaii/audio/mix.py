"""Mixing, in process or by SoX itself."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from aaii.audio.read import Samples
from aaii.errors import InputError


def mix(foreground: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Average two clips as ``sox -m`` does, padding the shorter with silence. Time is the last axis."""
    length = max(foreground.shape[-1], background.shape[-1])
    mixed = np.zeros((*foreground.shape[:-1], length), np.float32)
    mixed[..., : foreground.shape[-1]] = foreground
    mixed[..., : background.shape[-1]] += background
    mixed *= 0.5
    return mixed


def find_sox() -> str:
    """The SoX program, or an error that says how to get it."""
    program = shutil.which("sox")
    if program is None:
        raise InputError(
            "--mixer sox needs SoX on the PATH. Install it, or leave the option out: the mixes are the same."
        )
    return program


def mix_with_sox(foreground: Samples, background: Samples, rate: int) -> Samples:
    """Mix with ``sox -D -m``, as Stowell and others did."""
    with tempfile.TemporaryDirectory() as folder:
        first, second, mixed = (Path(folder, f"{name}.wav") for name in ("first", "second", "mixed"))
        soundfile.write(first, foreground, rate, "FLOAT")
        soundfile.write(second, background, rate, "FLOAT")
        done = subprocess.run(
            [find_sox(), "-D", "-m", first, second, mixed], capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise InputError(f"SoX failed: {done.stderr.strip()}")
        return soundfile.read(mixed, dtype="float32")[0]
