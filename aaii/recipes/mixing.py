"""Structured mixing (Stowell and others 2019, section 2.2): which background goes with which call."""

import numpy as np
import pandas as pd

from aaii.data.clips import Clips, encounters


def in_turns(names: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Positions in a random order in which the animals take turns."""
    shuffled = rng.permutation(len(names))
    return shuffled[np.argsort(pd.Series(shuffled).groupby(names[shuffled]).cumcount().to_numpy(), kind="stable")]


def stratified(calls: Clips, backgrounds: Clips, rng: np.random.Generator, most: int | None = None) -> Clips:
    """Mix each call with one background of each other animal, or of ``most`` of them drawn at random.

    Calls are taken in rounds that share one background an animal, so a round of K calls makes K × (K - 1) mixes from
    2K spectra. Successive rounds go through a typical animal's backgrounds. The column ``origin`` gives each mix's
    call.
    """
    pools = {
        name: rng.permutation(rows) for name, rows in backgrounds.table.groupby("individual").indices.items() if name
    }
    names, owners = calls.names, np.array(list(pools), str)
    size = int(np.clip(len(calls) / np.median([*map(len, pools.values())] or 1), 1, 16))
    origins, donors = [], []
    for position, call in enumerate(in_turns(names, rng)):
        others = owners[owners != names[call]]
        if most is not None and len(others) > most:
            others = rng.choice(others, most, replace=False)
        origins += [call] * len(others)
        donors += [pools[name][position // size % len(pools[name])] for name in others]
    return calls[np.array(origins, int)].mixed_with(backgrounds[np.array(donors, int)]).assign(origin=origins)


def adversarial_donors(calls: Clips, backgrounds: Clips, rng: np.random.Generator) -> np.ndarray:
    """For each call a background of another animal, from another site where there is one; -1 where there is none.

    Donor animals take turns, and so do each donor's backgrounds, so that as few as possible are used twice.
    """
    donors = np.full(len(calls), -1)
    owners, sites = backgrounds.names, backgrounds.table.site.to_numpy(str)
    uses = rng.random(len(backgrounds))
    for (name, site), rows in sorted(calls.table.groupby(["individual", "site"]).indices.items()):
        allowed = (owners != name) & (owners != "")
        elsewhere = allowed & (sites != site) & (sites != "")
        allowed = elsewhere if site and elsewhere.any() else allowed
        pools = list(pd.Series(np.flatnonzero(allowed)).groupby(owners[allowed]).agg(list))
        order = rng.permutation(len(pools))
        for turn, row in enumerate(rng.permutation(rows) if pools else []):
            pool = pools[order[turn % len(pools)]]
            donors[row] = pool[uses[pool].argmin()]
            uses[donors[row]] += 1
    return donors


def own_donors(calls: Clips, backgrounds: Clips, rng: np.random.Generator) -> np.ndarray:
    """For each call a background of its own animal, from another encounter if possible; -1 where there is none."""
    donors = np.full(len(calls), -1)
    moments = encounters((calls + backgrounds).table)
    pools = backgrounds.table.groupby("individual").indices
    for row, name in enumerate(calls.names):
        if name in pools:
            apart = pools[name][moments[len(calls) + pools[name]] != moments[row]]
            donors[row] = rng.choice(apart if len(apart) else pools[name])
    return donors
