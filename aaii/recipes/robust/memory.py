"""What a model keeps of its training clips."""

from dataclasses import dataclass, fields, replace

import numpy as np

# What a remembered row is: a training call, a copy of one moved elsewhere, a made-up stranger, or a background.
CALL, COPY, STRANGER, BACKGROUND = range(4)


@dataclass(frozen=True)
class Memory:
    """Every embedding that the head was fitted to, which is enough to fit it again without the audio.

    Rows that were made from one clip share their ``source``.
    """

    embeddings: np.ndarray
    role: np.ndarray
    animal: np.ndarray
    fold: np.ndarray
    source: np.ndarray

    def __add__(self, other: "Memory") -> "Memory":
        other = replace(other, source=other.source + self.source.max() + 1)
        return Memory(*(np.concatenate([getattr(self, part.name), getattr(other, part.name)]) for part in fields(self)))
