"""``aaii study rookognise``: train each configuration of Martin and others' Table 1, and fill in their Table 2."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from aaii.data.manifest import read_manifest
from aaii.data.simulation import Simulation
from aaii.errors import InputError
from aaii.evaluation.frames import FrameResults, score_frames
from aaii.evaluation.probes import plan
from aaii.parallel import each, job_count
from aaii.progress import log
from aaii.recipes.catalogue import Options, make
from aaii.recipes.frames import FrameRecipe
from aaii.report.study import Study
from aaii.rookognise.settings import CONFIGURATIONS
from aaii.workflows.datasets import fetch, rookid_splits
from aaii.workflows.prepare import prepare
from aaii.workflows.simulate import simulate
from aaii.workflows.sources import Loaded, Source, load_checked

_FINAL = "MT_Product"
DEMO_GROUP = Simulation(animals=6, species="corvid", voice=1.0)


def ablation(
    sources: list[Source], species: str | None, copy: Path | None, chosen: Sequence[str] | None, size: str,
    options: Options, skip_bad: bool, scheduler: str | None,
) -> tuple[Study, dict[str, FrameResults]]:  # fmt: skip
    """The table, and the final system's frame results. Checkpoints are what lets it resume."""
    known = {name.lower(): name for name in CONFIGURATIONS}
    if len(sources) > 1 or species not in (None, "demo") or not all(name.lower() in known for name in chosen or []):
        raise InputError(
            "Give this study one manifest, --species demo, or neither for RookID. Its recipes are "
            f"{', '.join(CONFIGURATIONS)}."
        )
    names = [known[name.lower()] for name in chosen or CONFIGURATIONS]
    make(f"rookognise-{size}", options)
    with tempfile.TemporaryDirectory(dir=_shared(options)) as scratch:
        if species:
            sources = [
                Source(simulate(replace(DEMO_GROUP, seed=options.seed), out=scratch, scenes=8, jobs=job_count()))
            ]
        scenario = "synthetic demo" if species else sources[0].name if sources else "RookID"
        load = (
            partial(sources[0].load, options.seed, skip_bad)
            if sources
            else partial(_rookid, copy, Path(scratch), skip_bad)
        )
        loaded = load()
        notes = list(loaded.notes)
        if (loaded.clips.table.sex == "").all():
            names = [name for name in names if CONFIGURATIONS[name].tasks != ("sex",)]
            notes.append(
                "No sexes were given, so there is no sex head and the two single-task sex networks were left out."
            )
        work = partial(_configuration, load if scheduler else lambda: loaded, size, options)
        found = dict(
            zip(names, each(work, names, "Networks", scheduler) if scheduler else map(work, names), strict=True)
        )
    rows = [(scenario, name, *key, value) for name, results in found.items() for key, value in results.figures.items()]
    table = pd.DataFrame(rows, columns=["scenario", "recipe", "test", "metric", "value"]).assign(
        ci_low=float("nan"), ci_high=float("nan")
    )
    wide = table[table.metric.isin(["auroc", "auprc"])].assign(
        column=lambda rows: rows.test.str.removeprefix("frames_") + " " + rows.metric.str.upper()
    )
    summary = (
        wide.pivot(index="recipe", columns="column", values="value")
        .reindex(index=names, columns=wide.column.unique())
        .reset_index()
    )
    return Study(table, [], loaded.clips.synthetic, notes, summary, skipped=loaded.skipped), {
        name: found[name] for name in found if name == _FINAL
    }


def _shared(options: Options) -> Path | None:
    """Beside the checkpoints, where a cluster's workers can read it."""
    if options.checkpoints:
        options.checkpoints.mkdir(parents=True, exist_ok=True)
    return options.checkpoints


def _rookid(copy: Path | None, scratch: Path, skip_bad: bool) -> Loaded:
    manifest = scratch / "rookid.csv"
    made = (
        None
        if manifest.exists()
        else prepare(fetch("rookid", data_dir=copy), out=manifest, backgrounds=0, jobs=job_count())
    )
    listed = read_manifest(manifest)
    stems = listed.rows.file.map(lambda file: Path(file).stem)
    rows = listed.rows.assign(split=stems.map(rookid_splits(stems.unique(), copy)))
    return load_checked(
        replace(listed, rows=rows, problems=listed.problems + (made.skipped if made else [])), skip_bad, split=True
    )


def _configuration(load: Callable[[], Loaded], size: str, options: Options, name: str) -> FrameResults:
    log.info("Configuration %s", name)
    design = plan(load().clips, (), options.seed)
    recipe = make(f"rookognise-{size}-{name}", options)
    assert isinstance(recipe, FrameRecipe)
    if (
        not (design.test_rows.complete != "").any()
        or (results := score_frames(recipe.fit(design.training), design.test_rows)) is None
    ):
        raise InputError(
            "This study needs whole test recordings in which every call is annotated. Mark them in the "
            "column 'complete'."
        )
    return results
