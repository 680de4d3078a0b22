"""The verdict from end to end, where it is known what carries identity, and what the report says of it."""

import re
from html import unescape

import numpy as np
import pytest
from support import ROOT, VERDICT_PROBES, read, reference, rewritten, write_study

import aaii
from aaii.evaluation.probes import PROBES

ALARMS = ("confounded", "could be the place")


def verdict(manifest, recipe="robust", **options):
    found = aaii.evaluate(manifest, recipes=recipe, probes=VERDICT_PROBES, stats="none", **options)
    return found.verdicts[recipe], found.estimates[recipe]


def cut(table):
    return table.query("kind == 'foreground'")


def test_a_place_that_only_filters_and_echoes_does_not_pass(tmp_path):
    manifest = write_study(tmp_path, animals=8, clips=24, voice=0, place=0, filtering=1, reverberation=1)
    judged, own = verdict(manifest, out=tmp_path / "out")
    assert own["foreground", "balanced_accuracy"].value > 0.4 and judged.outcome == "could be the place"
    table = read(tmp_path / "out/verdicts.csv")
    assert table.iloc[0, :3].tolist() == ["manifest", "robust", "could be the place"]
    assert float(table.lead_lost[0]) == own["transplant", "lead_lost"].value and table.recommended[0] == "no"
    before, after = (own[test, "balanced_accuracy"].value for test in ("foreground", "transplant"))
    assert own["transplant", "lead_lost"].value == pytest.approx((before - after) / (before - 1 / 8))


def test_a_place_that_only_sets_the_distance_does_not_pass(tmp_path):
    judged, own = verdict(write_study(tmp_path, animals=8, clips=40, voice=0, place=0, distance=3), "paper-basic")
    assert own["foreground", "auc"].low > 0.5 and judged.outcome == "could be the place"


def test_a_collar_travels_with_its_animal(tmp_path):
    def collared(table):
        return cut(table).assign(recorder=lambda rows: rows.individual, site=lambda rows: rows.site + rows.split)

    study = write_study(tmp_path, species="songbird", animals=8, clips=16, voice=0, place=0, filtering=1)
    judged, _ = verdict(rewritten(study, tmp_path / "collars.csv", collared), "paper-basic")
    assert judged.outcome == "could be the place" and "own recorders" in judged.checks.away.text


def test_any_set_of_the_mixes_may_go_unpredicted(study, tmp_path):
    manifest = rewritten(
        study, tmp_path / "m.csv", lambda table: table.query("individual < 'sim05'").assign(Origin="Brno")
    )
    table = aaii.mix(manifest, out=tmp_path / "mixes").table
    kept = table[table.set.isin(["foreground", "channel_colour", "call_alone", "signature"])]
    kept[["path"]].assign(best_match=kept.individual).to_csv(tmp_path / "perfect.csv", index=False)
    found = aaii.score(tmp_path / "mixes", tmp_path / "perfect.csv", out=tmp_path / "out", stats="none")
    assert found.verdicts["perfect"].advice == ["Include background, adversarial, own_background and transplant."]
    assert (found.predictions.input_Origin == "Brno").all()


def test_a_voice_passes(tmp_path):
    judged, _ = verdict(write_study(tmp_path, animals=12, clips=32, voice=1, place=0))
    assert judged.outcome == "no background confound detected"


def test_cut_clips_are_caught_by_their_own_noise(tmp_path):
    manifest = rewritten(write_study(tmp_path, animals=8, clips=20, voice=0, place=1), tmp_path / "cut.csv", cut)
    judged, _ = verdict(manifest, "paper-basic")
    assert judged.outcome == "confounded" and judged.checks.own_noise.status == "alarm"


def test_formants_could_be_the_place_until_they_are_heard_away_from_home(tmp_path):
    away = write_study(tmp_path, species="mammal", animals=12, clips=32, voice=1, place=0, swap=True, seed=1)
    home = rewritten(away, tmp_path / "home.csv", lambda table: cut(table).assign(site=lambda rows: rows.individual))
    assert verdict(home, "paper-improved")[0].outcome == "could be the place"
    judged, _ = verdict(rewritten(away, tmp_path / "away.csv", cut), "paper-improved")
    assert judged.outcome == "no background confound detected" and judged.checks.transplant.status == "set aside"


def test_names_that_stay_with_the_territory_are_confounded(tmp_path):
    manifest = write_study(tmp_path, species="mammal", animals=8, clips=40, voice=0, place=0, filtering=1, swap=True)
    judged, own = verdict(manifest, "paper-basic")
    assert judged.outcome == "confounded" and own["other_site", "resident_named"].value > 0.5


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Corvids with three call types, of which the first animals were trained on one, and columns of the user's own."""
    folder = tmp_path_factory.mktemp("report")

    def change(table):
        unheard = (table.split == "train") & (table.individual < "sim04") & (table.call_type != "type1")
        table = table[~unheard | (table.kind == "background")]
        distance = np.random.default_rng(0).uniform(6.899, 90, len(table))
        return table.assign(
            distance_m=distance, weather=table.path.str[-19:-15], p_rain="0.5", Test="yes", value="7", ring="K70"
        )

    study = write_study(folder, species="corvid", animals=5, clips=30, days=2, voice=1.5, place=0)
    manifest = rewritten(study, folder / "corvids.csv", change)
    found = aaii.evaluate(manifest, out=folder / "out", recipes="paper-basic", stats="none")
    return found, folder / "out"


def test_untrained_call_types_are_scored_apart_and_warned_of(report):
    found, out = report
    own = found.estimates["paper-basic"]
    assert own["same_call_type", "accuracy"].value > own["other_call_type", "accuracy"].value + 0.2
    (warning,) = (finding for finding in found.findings if finding.topic == "untrained call types")
    assert warning.message.startswith(f"{own['other_call_type', 'clips'].value:.0f} test calls are")
    opening = (out / "report.html").read_text(encoding="utf-8").split('<h2 id="the-design')[0]
    assert warning.message in unescape(opening)


def test_predictions_carry_the_manifests_context_and_agree_with_the_confused_pairs(report):
    found, out = report
    rows = read(out / "predictions.csv").query("test == 'foreground'")
    given = read(out.parent / "corvids.csv").set_index("path").loc[rows.path]
    for ours, theirs in {"date": "date", "site": "site", "weather": "weather", "input_p_rain": "p_rain"}.items():
        assert rows[ours].tolist() == given[theirs].tolist()
    assert (rows.input_Test == "yes").all() and (rows.ring == "K70").all()
    assert aaii.stats(out, stats="python").fits[0].name == "Correctness"
    pairs, worst = found.confusions, found.confusions.iloc[0]
    assert (pairs.first_as_second + pairs.second_as_first).sum() == (rows.individual != rows.best_match).sum()
    assert worst.first_as_second == ((rows.individual == worst["first"]) & (rows.best_match == worst.second)).sum()
    assert pairs.share.is_monotonic_decreasing


def test_the_page_is_fit_to_read(report):
    found, out = report
    page = (out / "report.html").read_text(encoding="utf-8")
    text = unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]+>", " ", page))
    assert not re.search(r"\(s\)|\bnan\b|\binf\b|[−-][\d.]+%|\((\S+) to \1\)", text)
    assert re.findall(r'href="#([^"]+)"', page) == re.findall(r'<h2 id="([^"]+)"', page) != []
    methods = text[text.rindex("Methods") : text.rindex("Results")]
    assert set(PROBES) - set(found.not_run) >= {"transplant", "background", "signature"}
    for words in ("transplant", "background-only", "25%", "5 percentage points", "33%", "10 percentage points"):
        assert words in methods
    distances = found.by_group.query("by == 'distance_m'").group.tolist()
    assert len(distances) == 4 and all(
        re.fullmatch(r"under \d\d|\d\d to \d\d|\d\d or more", name) for name in distances
    )


def test_no_message_hedges_its_plural():
    for file in [*(ROOT / "aaii").rglob("*.py"), *(ROOT / "aaii").rglob("*.html")]:
        assert not re.search(r"[a-z}]\(e?s\)", file.read_text(encoding="utf-8")), file


@pytest.mark.optional
def test_no_recipe_gets_away_with_naming_loudspeakers():
    found = aaii.evaluate(reference("yellowhammer/places.csv"), probes=VERDICT_PROBES, stats="none")
    assert found.recommended is None and all(judged.outcome in ALARMS for judged in found.verdicts.values())
