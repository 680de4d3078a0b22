"""Identify individual animals by voice, and find out whether the result can be trusted.

Each command has a function here. They are imported on first use, so that starting up stays quick.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_PUBLIC = {
    "workflows.evaluate": ["evaluate"],
    "workflows.train": ["train", "enrol"],
    "workflows.identify": ["identify"],
    "workflows.census": ["census"],
    "workflows.scan": ["scan"],
    "workflows.history": ["history"],
    "workflows.prepare": ["prepare"],
    "workflows.check": ["check"],
    "workflows.outside": ["mix", "score"],
    "workflows.study": ["study"],
    "workflows.stats": ["stats"],
    "workflows.datasets": ["list_datasets", "fetch", "verify"],
    "workflows.simulate": ["simulate"],
    "recipes.model": ["Model"],
    "recipes.interface": ["Recipe", "Prediction"],
    "recipes.adapters": ["VoiceClassifier", "OverWaveforms", "OverFeatures"],
    "recipes.pretrained": ["Pretrained", "Network"],
    "features.skmeans": ["SphericalKMeans"],
    "data.clips": ["Clips"],
    "data.manifest": ["Reading"],
    "data.simulation": ["Simulation"],
    "errors": ["InputError"],
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'aaii' has no attribute '{name}'")
    return getattr(import_module(f"aaii.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
