"""Recipes by name. Each is imported only when asked for, so torch and the model runtimes stay optional."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from aaii.errors import InputError, require
from aaii.recipes.interface import Recipe
from aaii.recipes.paper import CONFIGURATIONS, FeatureStore, PaperRecipe
from aaii.recipes.robust.recipe import RobustRecipe

DEFAULT_RECIPES = ("paper-basic", "paper-improved", "robust")


@dataclass(frozen=True)
class Options:
    """What the command line can tell a recipe besides its name."""

    seed: int = 0
    with_sox: bool = False
    weights: Path | None = None
    epochs: int | None = None
    checkpoints: Path | None = None
    store: FeatureStore | None = None


def make(choice: str | Recipe, options: Options) -> Recipe:
    """An unfitted recipe from its name, or a copy of the recipe given."""
    if isinstance(choice, Recipe):
        return copy(choice)
    if not isinstance(choice, str):
        from aaii.recipes.adapters import adapt

        return adapt(choice, options.seed)
    name = choice.strip().lower()
    if name == "robust":
        return RobustRecipe(seed=options.seed)
    if name in CONFIGURATIONS:
        return PaperRecipe(name, options.seed, options.with_sox, options.store)
    if name.startswith("rookognise"):
        require("torch", "neural")
        require("pytorch_optimizer", "neural")
        named: Callable[..., Any] = import_module("aaii.rookognise.recipe").Rookognise.named
        return named(name, options.seed, options.epochs, options.checkpoints)
    from aaii.recipes.pretrained import PRESETS, Pretrained

    if name.removesuffix("-plain") in [*PRESETS, "pretrained"]:
        return Pretrained(name, options.seed, options.weights)
    raise InputError(
        f"No recipe is called '{choice}'. Choose from robust, {', '.join([*CONFIGURATIONS, *PRESETS])}, rookognise, "
        "rookognise-small."
    )
