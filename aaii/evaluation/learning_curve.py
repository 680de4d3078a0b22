"""How many calls are needed: accuracy on the same test as training grows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from aaii.data.clips import encounters
from aaii.data.split import time_order
from aaii.evaluation.probes import Design
from aaii.evaluation.tables import INTERVAL
from aaii.evaluation.trials import Outcome, Trial
from aaii.progress import log
from aaii.recipes.interface import Recipe
from aaii.words import counted


def learning_curve(make: Callable[[], Recipe], design: Design, full: Outcome) -> pd.DataFrame:
    """Train on each animal's first 1, 2, 4... encounters, with as many of its backgrounds."""
    table, test = design.training.table, design.tests["foreground"]
    moments = pd.Series(time_order(table)).groupby(encounters(table)).transform("min")
    turn = moments.groupby([table.individual, table.kind, table.caller, table.split]).rank(method="dense")
    most = int(turn[(table.kind == "foreground") & (table.caller == "certain")].max())
    rows = []
    for size in [*(2**power for power in range(int(np.ceil(np.log2(most))))), most]:
        trial = full.trials["foreground"]
        if size < most:
            log.info("%s: training on %s an animal", full.recipe, counted(size, "encounter"))
            recipe = make().fit(design.training[turn <= size])
            trial = Trial(test.table, recipe.classes_, recipe.predict(test.sounds))
        rows.append((full.recipe, size, *trial.answers.estimate("balanced_accuracy")))
    return pd.DataFrame(rows, columns=["recipe", "encounters", *INTERVAL])
