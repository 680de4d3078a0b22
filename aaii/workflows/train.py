"""``aaii train`` and ``aaii enrol``: make a model, and add to one."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from aaii.data.cells import check_distinct
from aaii.data.clips import label_by_place
from aaii.data.manifest import Manifest, Reading, joined, read_manifest, withholding
from aaii.errors import InputError, some
from aaii.journal import Journal
from aaii.output import PathLike, check_file
from aaii.parallel import cores
from aaii.progress import log
from aaii.recipes.catalogue import Options, make
from aaii.recipes.examples import Examples
from aaii.recipes.model import Model, site_owners
from aaii.recipes.robust.recipe import RobustRecipe
from aaii.words import counted
from aaii.workflows.sources import backgrounds_beside, check_seed, load_checked


def train(
    manifest: PathLike,
    *,
    out: PathLike | None = None,
    recipe: Any = "robust",
    weights: PathLike | None = None,
    epochs: int | None = None,
    skip_bad: bool = False,
    reading: Reading | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Model:
    """Fit a recipe to a manifest's ``train`` rows, or to all if it has no ``split``, and save it to any ``out``."""
    check_seed(seed)
    journal = Journal(Path(f"{out}.training") if out else None)
    unfitted = make(
        recipe, Options(seed, weights=Path(weights) if weights else None, epochs=epochs, checkpoints=journal.folder)
    )
    if out is not None:
        check_file(Path(out), [manifest])
    with cores(jobs):
        loaded = load_checked(_training_rows(Path(manifest), reading), skip_bad)
        log.info("%s: training on %d calls", unfitted.name, len(loaded.clips.training.foreground))
        model = Model.of(unfitted.fit(loaded.clips), loaded.clips)
    model = replace(model, notes=loaded.notes + model.cautions(), skipped=loaded.skipped)
    if out is not None:
        model.save(out)
        journal.finish()
    return model


def enrol(
    model: Model | PathLike,
    manifest: PathLike,
    *,
    out: PathLike | None = None,
    skip_bad: bool = False,
    reading: Reading | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Model:
    """A ``robust`` model with more animals or clips. The old audio is not needed, and the old model is left as it
    was.
    """
    check_seed(seed)
    if out is not None:
        check_file(Path(out), [model, manifest])
    old = model if isinstance(model, Model) else Model.load(model)
    if not isinstance(old.recipe, RobustRecipe):
        raise InputError(
            f"Only a robust model can enrol, and this one is {old.recipe.name}. Train it again with all the clips."
        )
    with cores(jobs):
        loaded = load_checked(_training_rows(Path(manifest), reading), skip_bad)
        new, kept = loaded.clips.training, old.examples.clips()
        if not len(new.foreground):
            raise InputError(f"{manifest} has no training calls with a certain caller.")
        check_distinct([*old.animals, *new.foreground.names], f"{manifest} and the model")
        held = np.where(new.table.kind == "foreground", old.recipe.held_as(new.sounds), "")
        if renamed := sorted(set(new.table.path[(held != "") & (held != new.names)])):
            raise InputError(f"{some(renamed)}: the model holds these calls under another name. Train it again.")
        if not len((new := new[held == ""]).foreground):
            raise InputError(f"The model already holds every call in {manifest}.")
        repeats = [f"{counted((held != '').sum(), 'call', 'was', 'were')} in the model already, and not added."] * any(
            held
        )
        recipe = old.recipe.enrolled(new, kept, seed)
        fresh = new[~np.isin(new.names, old.animals)]
        if len(fresh):
            kept += Examples.choose(fresh, recipe.band_.rate, len(recipe.classes_)).clips()
    owners = site_owners(new)
    owners = {site: sorted({*old.owners.get(site, []), *owners.get(site, [])}) for site in old.owners | owners}
    grown = Model(recipe, recipe.gate_, Examples.of(kept), owners, old.lowest_rate, old.synthetic or new.synthetic)
    grown = replace(grown, notes=loaded.notes + repeats + grown.cautions(), skipped=loaded.skipped)
    if out is not None:
        grown.save(out)
    return grown


def _training_rows(path: Path, reading: Reading | None) -> Manifest:
    manifest = read_manifest(path, reading)
    if "cluster" in manifest.typed and (beside := backgrounds_beside(path)).exists():
        nameless = replace(reading, columns={**reading.columns, "individual": ""}) if reading else None
        quiet, calls = read_manifest(beside, nameless, named=False), manifest.rows[manifest.rows.individual != ""]
        owners = label_by_place(quiet.rows, calls, calls.individual.to_numpy()).fillna("")
        notes = [f"The backgrounds are those of {beside}."]
        manifest = joined([manifest, replace(quiet, rows=quiet.rows.assign(individual=owners), notes=notes)])
    tested = manifest.rows.split == "test"
    if tested.all() and len(tested):
        raise InputError(f"{path} has only test rows. Mark some as train, or remove the column 'split'.")
    notes = [f"{counted(tested.sum(), 'test row', 'was', 'were')} left out of training."] * bool(tested.any())
    rows = withholding(manifest.rows, manifest.rows.file[tested])
    return replace(manifest, rows=rows, notes=manifest.notes + notes).where(~tested)
