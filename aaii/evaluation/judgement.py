"""The verdicts on the recipes of one scenario, and which of them to use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from aaii.data.audit import Finding
from aaii.evaluation.checks import Status, as_percent
from aaii.evaluation.intervals import NAN, Estimate, Estimates
from aaii.evaluation.verdict import ALARMS, AT_CHANCE, NOT_DETECTED, OFTEN_WRONG, Verdict, judge

# The columns of verdicts.csv that hold an estimate with its interval.
_EVIDENCE = {
    "balanced_accuracy": ("foreground", "balanced_accuracy"),
    "auc": ("foreground", "auc"),
    "leakage": ("background", "leakage"),
    "harm": ("adversarial", "harm"),
    "own_noise_leakage": ("own_noise", "leakage"),
    "lead_lost": ("transplant", "lead_lost"),
    "other_site_accuracy": ("other_site", "balanced_accuracy"),
}


@dataclass(frozen=True)
class Judgement:
    """``estimates`` are by recipe, and ``not_run`` says why any probe was not run. ``findings`` are the audit's."""

    scenario: str
    estimates: Mapping[str, Estimates] = field(repr=False)
    not_run: Mapping[str, str]
    findings: list[Finding] = field(repr=False)

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity != "note"]

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return {recipe: judge(own, self.not_run) for recipe, own in self.estimates.items()}

    def hardest_accuracy(self, recipe: str) -> float:
        """The lowest balanced accuracy among the plain calls and the tests that move them, in truth or in imitation."""
        own, checks, tests = self.estimates[recipe], self.verdicts[recipe].checks, ["foreground", "adversarial"]
        for test, check in (("transplant", checks.transplant), ("other_site", checks.away)):
            if check.status is not Status.SET_ASIDE:
                tests.append(test)
        return min(own[test, "balanced_accuracy"].value for test in tests if (test, "balanced_accuracy") in own)

    def _usable(self, recipe: str) -> bool:
        return self.verdicts[recipe].outcome not in ALARMS and self.verdicts[recipe].naming != AT_CHANCE

    @property
    def ranking(self) -> list[str]:
        """First the recipes that beat chance and raise no alarm, each part in order of its hardest test."""
        return sorted(self.estimates, key=lambda recipe: (not self._usable(recipe), -self.hardest_accuracy(recipe)))

    @property
    def recommended(self) -> str | None:
        """The recipe to use, if any is fit to."""
        return self.ranking[0] if self._usable(self.ranking[0]) else None

    @property
    def recommendation(self) -> str:
        best, several = self.ranking[0], len(self.estimates) > 1
        verdict = self.verdicts[best]
        score = f"names {as_percent(self.estimates[best]['foreground', 'balanced_accuracy'])} of calls right"
        if self.recommended is None:
            return f"Do not use {'any of these recipes' if several else best} to claim recognition by voice."
        if verdict.outcome == NOT_DETECTED:
            text = f"Use {best}. It {score}, and passes the checks for the place."
        else:
            text = f"Use {best}, with care. It {score} and raises no alarm, but is not shown to go by the voice alone."
        if verdict.naming == OFTEN_WRONG:
            text += " It is wrong too often to trust the name of a single call."
        return text

    @property
    def verdicts_table(self) -> pd.DataFrame:
        """verdicts.csv: a row for each recipe."""
        rows = []
        for recipe, verdict in self.verdicts.items():
            own = self.estimates[recipe]
            row: dict[str, object] = {"scenario": self.scenario, "recipe": recipe, "outcome": verdict.outcome}
            row |= {"naming": verdict.naming, "recommended": "yes" if recipe == self.recommended else "no"}
            row["chance"] = own["foreground", "chance"].value
            for name, key in _EVIDENCE.items():
                row |= dict(zip((name, f"{name}_low", f"{name}_high"), own.get(key, Estimate(NAN)), strict=True))
            evidence, advice = " ".join(verdict.evidence), " ".join(verdict.advice)
            rows.append(row | {"reason": verdict.reason, "evidence": evidence, "advice": advice})
        return pd.DataFrame(rows)
