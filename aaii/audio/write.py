"""Writing audio."""

import io
from pathlib import Path

import numpy as np
import soundfile

from aaii.audio.read import Channels


def write_audio(path: Path, audio: Channels, rate: int, subtype: str) -> None:
    """Write a WAV file, turned down if it would clip."""
    encoded = io.BytesIO()  # libsndfile reports a full disk as an unnamed system error, and Python as what it is
    soundfile.write(encoded, audio.T / np.abs(audio).max(initial=1.0), rate, subtype, format="WAV")
    path.write_bytes(encoded.getvalue())
