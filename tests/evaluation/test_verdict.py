import pytest
from hypothesis import given
from hypothesis import strategies as st

from aaii.evaluation.checks import Status, as_share_of_lead
from aaii.evaluation.intervals import Estimate
from aaii.evaluation.judgement import Judgement
from aaii.evaluation.probes import FILLED, NOT_ASKED
from aaii.evaluation.verdict import CANNOT_TELL, CONFOUNDED, COULD_BE_PLACE, NOT_DETECTED, judge

ACCURACY = "balanced_accuracy"
CLEAN = {
    ("foreground", "auc"): Estimate(0.95, 0.9, 0.98), ("foreground", ACCURACY): Estimate(0.8, 0.7, 0.9),
    ("foreground", "chance"): Estimate(0.1), ("foreground", "animals"): Estimate(10),
    ("background", "auc"): Estimate(0.53, 0.51, 0.55), ("background", "leakage"): Estimate(0.07, 0.02, 0.12),
    ("adversarial", "harm"): Estimate(0.01, -0.01, 0.03), ("adversarial", "donor_excess"): Estimate(0.02, 0.01, 0.03),
    ("adversarial", "donor_named"): Estimate(0.03),
    ("own_noise", "auc"): Estimate(0.5, 0.45, 0.55), ("own_noise", "leakage"): Estimate(0, -0.1, 0.1),
    ("transplant", ACCURACY): Estimate(0.75, 0.6, 0.85), ("transplant", "lead_lost"): Estimate(0.07, 0, 0.14),
}  # fmt: skip
COLOURED = {("transplant", ACCURACY): Estimate(0.2, 0.1, 0.3), ("transplant", "lead_lost"): Estimate(0.86, 0.7, 1)}
NOISY = {("own_noise", "auc"): Estimate(0.8, 0.7, 0.9), ("own_noise", "leakage"): Estimate(0.67, 0.4, 0.9)}
AWAY = {("other_site", ACCURACY): Estimate(0.75, 0.6, 0.85), ("other_site", "animals"): Estimate(6)}
AWAY |= {("other_site", "encounters"): Estimate(60), ("other_site", "own_recorder"): Estimate(0)}
ONE_MISSED_AWAY = {
    ("other_site", ACCURACY): Estimate(0), ("other_site", "lead_lost"): Estimate(1.1),
    ("other_site", "animals"): Estimate(1), ("other_site", "encounters"): Estimate(1),
}  # fmt: skip
CUT = {key: None for key in CLEAN if key[0] in ("background", "adversarial")}


def changed(change):
    return {key: value for key, value in (CLEAN | change).items() if value}


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ({}, NOT_DETECTED),  # significant, but within the margin
        ({("background", "leakage"): Estimate(0.4, 0.2, 0.6)}, CONFOUNDED),
        ({("background", "leakage"): Estimate(0.1, -0.2, 0.4)}, CANNOT_TELL),
        ({("adversarial", "harm"): Estimate(0.2, 0.1, 0.3)}, CONFOUNDED),
        (
            {("adversarial", "harm"): Estimate(0.2, 0.1, 0.3), ("adversarial", "donor_excess"): Estimate(0, -0.1, 0.1)},
            CANNOT_TELL,
        ),
        ({("adversarial", "harm"): None}, CANNOT_TELL),
        ({("foreground", "auc"): Estimate(0.52, 0.45, 0.6)}, CANNOT_TELL),
        (COLOURED, COULD_BE_PLACE),
        (COLOURED | {("foreground", "auc"): Estimate(0.52, 0.45, 0.6)}, CANNOT_TELL),
        ({("transplant", "lead_lost"): Estimate(0.4, -0.1, 0.9)}, COULD_BE_PLACE),
        ({("transplant", "lead_lost"): Estimate(0.4, 0.35, 0.45)}, CANNOT_TELL),
        ({("transplant", "lead_lost"): Estimate(0.2, -0.2, 0.6)}, CANNOT_TELL),
        (dict.fromkeys(COLOURED), CANNOT_TELL),
        (NOISY, CONFOUNDED),
        (CUT, CANNOT_TELL),  # neighbours would go unseen
        (CUT | NOISY, CONFOUNDED),
        (CUT | COLOURED, COULD_BE_PLACE),
        (COLOURED | AWAY, NOT_DETECTED),
        (CUT | COLOURED | AWAY, NOT_DETECTED),
        (AWAY | {("other_site", "animals"): Estimate(3)}, NOT_DETECTED),
        (COLOURED | AWAY | {("other_site", "own_recorder"): Estimate(1)}, COULD_BE_PLACE),
        (AWAY | ONE_MISSED_AWAY, NOT_DETECTED),
        ({("background", "animals"): Estimate(3)}, CANNOT_TELL),
        ({("background", "animals"): Estimate(9)}, NOT_DETECTED),
        (NOISY | AWAY, CONFOUNDED),
        (COLOURED | AWAY | {("other_site", "animals"): Estimate(3)}, COULD_BE_PLACE),
        (AWAY | {("other_site", "lead_lost"): Estimate(0.6, 0.3, 0.9)}, CONFOUNDED),
        (AWAY | {("other_site", "lead_lost"): Estimate(0.45, -0.05, 0.95)}, CANNOT_TELL),
        (
            AWAY
            | {
                ("other_site", "resident_named"): Estimate(0.3),
                ("other_site", "resident_excess"): Estimate(0.28, 0.1, 0.4),
            },
            CONFOUNDED,
        ),
    ],
)
def test_the_verdict(change, outcome):
    verdict = judge(changed(change), {})
    assert verdict.outcome == outcome and verdict.reason


def test_calls_from_other_sites_set_the_transplant_aside():
    assert judge(changed(COLOURED | AWAY), {}).checks.transplant.status is Status.SET_ASIDE


def test_calls_from_other_sites_do_not_stand_in_for_a_probe_that_was_left_out():
    assert judge(changed(CUT | AWAY), {"background": NOT_ASKED}).outcome == CANNOT_TELL


def test_one_call_away_does_not_decide_which_recipe_is_best():
    weak = changed({("foreground", ACCURACY): Estimate(0.5, 0.4, 0.6)})
    assert Judgement("owls", {"weak": weak, "good": changed(AWAY | ONE_MISSED_AWAY)}, {}, []).recommended == "good"


def test_two_animals_can_be_told_apart_though_they_cannot_pass():
    pair = {
        ("foreground", "animals"): Estimate(2),
        ("foreground", "chance"): Estimate(0.5),
        ("foreground", "auc"): Estimate(1),
    }
    namings = [judge(changed(pair | {("foreground", "encounters"): Estimate(n)}), {}).naming for n in (4, 40)]
    assert namings == ["not shown to beat chance", "mostly right"]


def test_the_advice_fits_what_is_missing():
    def advice(change, not_run):
        return " ".join(judge(changed(change), not_run).advice)

    lacking = dict.fromkeys(["background", "adversarial", "own_background"], "there are none")
    assert "Add backgrounds" in advice(CUT, lacking) and "quiet" not in advice(CUT, lacking)
    assert "quiet on either side" in advice(CUT, lacking | {"own_noise": FILLED})
    assert advice(dict.fromkeys(COLOURED), {"transplant": NOT_ASKED}) == "Include transplant."
    assert "away from where they were trained" in advice(COLOURED, {})


def test_a_higher_score_that_could_be_the_place_is_not_recommended():
    flattering = changed(COLOURED | {("foreground", ACCURACY): Estimate(0.99, 0.9, 1)})
    both = Judgement("owls", {"flattering": flattering, "honest": CLEAN}, {}, [])
    assert both.recommended == "honest" and both.verdicts_table.recommended.tolist() == ["no", "yes"]
    assert [verdict.naming for verdict in both.verdicts.values()] == ["nearly always right", "mostly right"]
    alone = Judgement("owls", {"flattering": flattering}, {}, [])
    assert alone.recommended is None and alone.recommendation.startswith("Do not use flattering")


@given(st.floats(-3, 3), st.floats(0.02, 3))
def test_a_share_of_the_lead_is_never_negative_or_falsely_exact(value, half):
    text = as_share_of_lead(Estimate(value, value - half, value + half))
    assert "−" not in text and "-" not in text and "0% to 0%" not in text and "100% to 100%" not in text
