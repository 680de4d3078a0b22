import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneOut, cross_val_score
from support import ROOT, need_program, reference

import aaii
from aaii.recipes.paper import GRID
from aaii.statistics import r_engine
from aaii.statistics.designs import evaluation_design, study_designs
from aaii.statistics.identity import beecher_terms, discrimination_score, principal_components
from aaii.statistics.models import fit_models

ENGINES = ["python", pytest.param("r", marks=pytest.mark.optional)]
AUC_EFFECTS, RMSE_EFFECTS = [0.5, 0.3, 0.0], [-0.5, -0.9, 0.0]


def fits(designs, engine):
    if engine == "r" and not r_engine.r_is_installed():
        pytest.skip("R and rpy2 are not installed")
    found, notes = fit_models(designs, engine)
    assert not notes and all(("glmmTMB" if engine == "r" else "not a mixed model") in fit.model for fit in found)
    return {fit.name: fit for fit in found}


def results(scenarios=12):
    rng, rows = np.random.default_rng(0), []
    for scenario in range(scenarios):
        shift, name = rng.normal(0, 0.4), f'x"); stop("{scenario}'
        for cell in GRID:
            switches = np.array([cell.learnt, cell.mixing, cell.background_class])
            for test, mean in (
                ("foreground", expit(1 + shift + switches @ AUC_EFFECTS)),
                ("background", expit(shift)),
                ("adversarial", expit(0.7 + shift + switches @ AUC_EFFECTS)),
            ):
                rows.append((name, cell.name, test, "auc", rng.beta(400 * mean, 400 * (1 - mean)), ""))
            rows.append(
                (
                    name,
                    cell.name,
                    "adversarial",
                    "rmse",
                    rng.gamma(100, np.exp(-2 + shift + switches @ RMSE_EFFECTS) / 100),
                    "",
                )
            )
            rows.append((name, cell.name, "foreground", "clips", 200, f"mark{scenario}"))
    return pd.DataFrame(rows, columns=["scenario", "recipe", "test", "metric", "value", "test_clips"])


def predictions():
    rng, rows = np.random.default_rng(0), []
    for animal in range(30):
        ease = rng.normal(0, 0.4)
        for song in range(30):
            clarity = ease + rng.normal(0, 0.4)
            for recipe, test, effect in (
                ("a", "foreground", 0),
                ("b", "foreground", 1),
                ("a", "adversarial", -1),
                ("b", "adversarial", 0.5),
            ):
                rows.append(
                    (
                        recipe,
                        test,
                        f"{animal}-{song}.wav",
                        0,
                        "",
                        "",
                        f"x{animal}",
                        f"x{animal}" if rng.random() < expit(0.5 + clarity + effect) else "y",
                    )
                )
    return pd.DataFrame(
        rows, columns=["recipe", "test", "path", "start", "channel", "encounter", "individual", "best_match"]
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_known_effects_are_recovered(engine):
    found = fits([*study_designs(results()), evaluation_design(predictions())], engine)
    expected = {
        "Table 2": AUC_EFFECTS,
        "Table 3": RMSE_EFFECTS,
        "Table 4": [0.8, -1, -0.8],
        "Table 5": [0.8, -0.3, 0],
        "Correctness": [1, -1, 0.5],
    }
    for name, effects in expected.items():
        np.testing.assert_allclose(
            found[name].coefficients.estimate[1:], effects, atol=0.07 if name in ("Table 2", "Table 3") else 0.3
        )
        assert not found[name].flags and 0.6 < found[name].overdispersion < 1.6
    assert len(found["Table 2"].aic) == 8 and found["Table 2"].aic.terms.iloc[0].startswith("Feature learning + Mixing")


@pytest.mark.optional
def test_the_engines_agree():
    designs = study_designs(results())
    in_r, in_python = fits(designs, "r"), fits(designs, "python")
    for name in in_r:
        np.testing.assert_allclose(in_r[name].coefficients.estimate, in_python[name].coefficients.estimate, atol=0.02)


@pytest.mark.parametrize("engine", ENGINES)
def test_doubtful_fits_show_no_plain_p_value(engine):
    table = results(3).assign(test_clips="shared")
    table.loc[[0, 3], "value"] = 1.0, 0.0
    found = fits(study_designs(table), engine)
    assert "exactly 0 or 1" in found["Table 2"].notes[0] and "exactly 0" in found["Table 3"].notes[0]
    for fit in found.values():
        assert fit.coefficients.p.isna().all() and re.search("share test clips.*Only 3", " ".join(fit.flags))


@pytest.mark.optional
@pytest.mark.parametrize("make", [results, predictions])
def test_plain_rscript_gives_the_same_estimates(tmp_path, make):
    need_program("Rscript")
    table = make()
    if "value" in table:
        table.loc[[0, 3], "value"] = 1.0, 0.0
    table.to_csv(tmp_path / "saved.csv", index=False)
    printed = subprocess.run(
        ["Rscript", ROOT / "r/mixed_models.R", tmp_path / "saved.csv"], capture_output=True, text=True, check=True
    ).stdout
    theirs = [float(number) for number in re.findall(r"(?m)^ *(?!AIC)\S+ +(-?\d\S*) +-?\d\S* +-?\d", printed)]
    ours = pd.concat([fit.coefficients for fit in aaii.stats(tmp_path / "saved.csv", stats="r").fits]).estimate
    np.testing.assert_allclose(theirs, ours, atol=2e-3)


def test_a_broken_r_gives_the_remedy_and_another_fit(monkeypatch, tmp_path):
    (tmp_path / "rpy2.py").write_text("raise ImportError('ffi.error: symbol not found')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(r_engine, "r_is_installed", lambda: True)
    found, (note,) = fit_models(study_designs(results(3)), "r")
    assert "ffi.error" in note and "rpy2==3.5.17" in note and "statsmodels" in found[0].model


def test_the_discrimination_score_equals_refitting():
    rng = np.random.default_rng(0)
    names = np.repeat(np.arange(5), [6, 8, 8, 10, 12])
    traits = rng.normal(size=(len(names), 4)) + rng.normal(size=(5, 4))[names]
    expected = cross_val_score(
        LinearDiscriminantAnalysis(priors=np.full(5, 0.2)), traits, names, cv=LeaveOneOut()
    ).mean()
    assert discrimination_score(principal_components(traits), names) == pytest.approx(expected)


@pytest.mark.optional
@pytest.mark.parametrize(
    ("name", "bits", "score"),
    [
        ("ANmodulation", 3.48, 0.667),
        ("ANspec", 4.68, 0.658),
        ("CCformants", 10.51, 0.982),
        ("CCspec", 5.68, 0.803),
        ("LAhighweewoo", 3.83, 0.609),
        ("SSgrunts", 3.18, 0.391),
    ],
)
def test_identity_information_equals_idmeasurers(name, bits, score):
    table = pd.read_csv(reference(f"identity-metrics/{name}.csv"), dtype={"id": str})
    components, names = principal_components(table.iloc[:, 1:].to_numpy()), table.iloc[:, 0].to_numpy(str)
    assert beecher_terms(components, names).round(2).sum() == pytest.approx(bits, abs=0.001)
    assert discrimination_score(components, names) == pytest.approx(score, abs=0.0006)
