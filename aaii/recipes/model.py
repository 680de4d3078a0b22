"""A trained model, and its file: a zip of ``model.json`` and ``.npy`` arrays. Loading it runs no code."""

import json
import tokenize
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from aaii import __version__, limits
from aaii.audio.sounds import Waveform
from aaii.data.clips import Clips
from aaii.errors import InputError, Problem
from aaii.output import PathLike, writing_file
from aaii.recipes.catalogue import Options, make
from aaii.recipes.examples import Examples
from aaii.recipes.gate import FEWEST_ANIMALS, Gate
from aaii.recipes.interface import Recipe, from_arrays, to_arrays
from aaii.recipes.robust.embedding import EmbeddingRecipe

FORMAT, FORMAT_VERSION = "aaii-model", 1
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, LookupError, ValueError, TypeError, AttributeError,
    RuntimeError, SyntaxError, MemoryError, OSError,
)  # fmt: skip


@dataclass(frozen=True)
class Model:
    """A fitted recipe, with what is needed to use it on another day.

    Attributes
    ----------
    gate
        What held-out strangers and residents scored.
    owners
        The animals that were trained on at each site.
    lowest_rate
        The lowest sample rate among the training calls.
    notes
        What the user should know about the training.
    """

    recipe: Recipe
    gate: Gate
    examples: Examples
    owners: dict[str, list[str]]
    lowest_rate: int
    synthetic: bool
    notes: list[str] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)

    @classmethod
    def of(cls, recipe: Recipe, clips: Clips) -> "Model":
        """The model of a recipe that was fitted to ``clips``."""
        calls = clips.training.foreground
        examples = Examples.choose(clips.training, recipe.band_.rate if isinstance(recipe, EmbeddingRecipe) else None)
        return cls(
            recipe,
            recipe.gate(clips),
            examples,
            site_owners(clips),
            min(sound.rate for sound in calls.sounds),
            clips.synthetic,
        )

    @property
    def animals(self) -> list[str]:
        return [str(name) for name in self.recipe.classes_]

    def cautions(self) -> list[str]:
        """What this model cannot promise."""
        cautions = {
            "The model was trained on synthetic data.": self.synthetic,
            "The probabilities rank the animals, but are not calibrated.": not self.recipe.calibrated,
            f"No threshold for strangers could be set: that needs {FEWEST_ANIMALS} animals or more, and a recipe that "
            "can hold some out. No call is decided 'known'.": not self.gate.usable,
        }
        return [text for text, applies in cautions.items() if applies]

    def save(self, path: PathLike) -> None:
        settings, arrays = self.recipe.state()
        header = {
            "format": FORMAT, "format_version": FORMAT_VERSION, "aaii": __version__, "recipe": self.recipe.name,
            "seed": self.recipe.seed, "animals": self.animals, "calibrated": self.recipe.calibrated,
            "settings": settings,
            "description": self.recipe.describe(), "owners": self.owners, "lowest_rate": self.lowest_rate,
            "synthetic": self.synthetic,
        }  # fmt: skip
        arrays = {**arrays, **to_arrays("gate", self.gate), **to_arrays("examples", self.examples)}
        with writing_file(Path(path)) as partial, zipfile.ZipFile(partial, "w") as archive:
            archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header, indent=1))
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)

    @classmethod
    def load(cls, path: PathLike, weights: PathLike | None = None) -> "Model":
        """Read a model file. ``weights`` is where a pretrained recipe's network now is, if it has moved."""
        if not Path(path).is_file():
            raise InputError(f"{path} does not exist. `aaii train` makes a model.")
        try:
            header, arrays = _read(Path(path))
            recipe = make(str(header["recipe"]), Options(header["seed"], weights=Path(weights) if weights else None))
            recipe.classes_ = np.array(header["animals"], str)
            recipe.restore(header["settings"], arrays)
            gate = from_arrays("gate", Gate, arrays)
            if isinstance(recipe, EmbeddingRecipe):
                recipe.gate_ = gate
            # Parts that do not fit together fail here, and not halfway through the user's clips.
            trial = recipe.predict([Waveform(np.sin(np.arange(64, dtype=np.float32)), header["lowest_rate"])])
            if trial.probabilities.shape != (1, len(recipe.classes_)) or not np.isfinite(trial.probabilities).all():
                raise ValueError("its parts do not agree")
            examples = from_arrays("examples", Examples, arrays)
            return cls(recipe, gate, examples, header["owners"], header["lowest_rate"], header["synthetic"])
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(
                f"{path} is not an aaii model, or is damaged ({error}). Copy it again, or train anew."
            ) from error


def site_owners(clips: Clips) -> dict[str, list[str]]:
    """The animals with training calls at each site."""
    calls = clips.training.foreground.table
    return {str(site): sorted(set(names)) for site, names in calls.individual.groupby(calls.site) if site}


def _read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.MODEL_BYTES:
            raise InputError(f"{path} is larger than the limit for a model, {limits.MODEL_BYTES // 10**9} GB.")
        header = json.loads(archive.read("model.json"))
        if header["format"] != FORMAT:
            raise ValueError("another format")
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} was written by a newer aaii ({header.get('aaii')}) in format {header['format_version']}, and "
                f"this one reads up to format {FORMAT_VERSION}. Upgrade aaii."
            )
        arrays = {}
        for name in set(archive.namelist()) - {"model.json"}:
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # reaching the end is also what makes zipfile test the checksum
                    raise ValueError(f"{name} is too long")
    return header, arrays
