import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import rewritten

import aaii
from aaii.recipes.frames import Annotated, clear_lead, runs, targets
from aaii.rookognise.inputs import mel_power, padded
from aaii.rookognise.settings import CONFIGURATIONS, SIZES


def test_the_input_is_the_papers():
    import librosa

    audio = np.random.default_rng(0).standard_normal((2, 480_000), np.float32)
    expected = librosa.feature.melspectrogram(
        y=np.diff(audio[0], prepend=audio[0, 0]), sr=48000, n_fft=2400, hop_length=600, window="hamming", n_mels=80
    )
    power = padded(mel_power(audio))
    assert power.shape == (6, 80, 800) and not power[2:].any()
    np.testing.assert_allclose(power[0], expected[:, :800], rtol=1e-3)


def test_unknown_callers_count_for_detection_only():
    table = pd.DataFrame(
        {
            "kind": "foreground",
            "start": [0, 2, 4],
            "end": [1, 3, 5],
            "individual": ["a", "", "b"],
            "caller": ["certain", "multiple", "certain"],
        }
    )
    labels, weights = targets(Annotated.of(table, np.array(["a", "b", "c"]), 1).active(0, 5, 3), ["male", "", ""], 5)
    assert labels["detection"].ravel().tolist() == [1, 0, 1, 0, 1] and weights["detection"].all()
    assert weights["identity"][:, 0].tolist() == [1, 1, 0, 1, 1] and weights["sex"][:, 0].tolist() == [1, 1, 0, 1, 0]
    assert labels["sex"][0].tolist() == [0, 1] and weights["presence"].tolist() == [[1, 1, 0]]


def test_post_processing():
    assert runs(np.array([1] * 5 + [0] + [1] * 4, bool)).tolist() == [[0, 5]]
    assert clear_lead(np.array([[0.6, 0.3, 0.1], [0.5, 0.3, 0.0]])).tolist() == [True, False]


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    module.set_num_threads(1)  # its threads spin, and crawl when another test shares the cores
    return module


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return aaii.simulate(
        aaii.Simulation(species="corvid", animals=4, voice=1.5), out=tmp_path_factory.mktemp("scenes"), scenes=8
    )


@pytest.mark.optional
class TestNetwork:
    def test_the_encoder_has_the_papers_shape_and_receptive_field(self, torch):
        from aaii.rookognise.network import Encoder

        encoder, x = Encoder(SIZES["full"]).eval(), torch.rand(1, 6, 80, 800, requires_grad=True)
        assert encoder(x).shape == (1, 512, 1, 800)
        encoder.convolve(x)[0, :, 0, 400].sum().backward()
        seen = x.grad[0] != 0
        assert [int(seen.any(dim=others).sum()) for others in ((1, 2), (0, 2), (0, 1))] == [6, 80, 39]

    @pytest.mark.parametrize("name", CONFIGURATIONS)
    def test_every_configuration_has_its_heads(self, torch, name):
        from aaii.rookognise.network import Network

        outputs = Network(CONFIGURATIONS[name], SIZES["tiny"], 15, True).eval()(torch.rand(1, 6, 80, 800))
        shapes = {"detection": (1, 800, 1), "sex": (1, 800, 2), "presence": (1, 1, 15), "identity": (1, 800, 15)}
        assert {task: tuple(scores.shape) for task, scores in outputs.items()} == {
            task: shapes[task] for task in CONFIGURATIONS[name].tasks
        }
        if CONFIGURATIONS[name].fusion != "none":
            assert (outputs["identity"] <= torch.minimum(outputs["detection"], outputs["presence"])).all()
        assert "sex" not in Network(CONFIGURATIONS["MT_Product"], SIZES["tiny"], 15, False).heads

    def test_our_layers_equal_their_definitions(self, torch):
        from scipy.signal import lfilter

        from aaii.rookognise.layers import PCEN, BatchRenorm, Mish

        torch.manual_seed(0)
        energy = torch.rand(1, 2, 3, 130)
        expected = lfilter(
            [0.015], [1, -0.985], energy.numpy(), zi=0.985 * energy[..., :40].mean(-1, keepdim=True).numpy()
        )[0]
        np.testing.assert_allclose(PCEN(3).smooth(energy).detach(), expected, rtol=1e-4)
        x = torch.linspace(-30, 30, 99, dtype=torch.float64, requires_grad=True)
        assert torch.allclose(Mish()(x), torch.nn.functional.mish(x)) and torch.autograd.gradcheck(Mish(), x)
        layer, x = BatchRenorm(3), torch.randn(4, 3, 5, 5) + 0.5
        layer.steps += 10_000
        assert torch.allclose(layer.eval()(x), layer.train()(x), atol=1e-4)

    def test_the_rate_cycles_and_halves(self, torch):
        from aaii.rookognise.training import learning_rate

        assert [learning_rate(epoch, 1e-3) for epoch in (0, 3, 6, 9)] == pytest.approx([1e-6, 1e-3, 1e-6, 5e-4])

    def test_a_tiny_network_learns_all_four_tasks_and_scans(self, torch, scenes, tmp_path):
        from aaii.evaluation.frames import score_frames
        from aaii.workflows.sources import Source

        aaii.train(scenes, out=tmp_path / "m", recipe="rookognise-tiny", epochs=6, jobs=1)
        table = Source(scenes).load(0, False).clips.table.query("split == 'test'")
        figures = score_frames(aaii.Model.load(tmp_path / "m").recipe, table).figures
        for task, least in {"detection": 0.95, "sex": 0.9, "presence": 0.6, "identity": 0.9}.items():
            assert figures[f"frames_{task}", "auroc"] > least, figures
        events = aaii.scan(tmp_path / "m", list(table.file.unique())).events
        found = [
            ((events.path == call.file) & (events.start < call.end) & (events.end > call.start)).any()
            for call in table.itertuples()
        ]
        assert np.mean(found) > 0.8 and len(events) < 1.3 * len(table)

    def test_a_killed_training_resumes_to_the_same_weights(self, torch, study, tmp_path, monkeypatch, caplog):
        from aaii.rookognise import training

        monkeypatch.setitem(SIZES, "tiny", replace(SIZES["tiny"], epoch=1))
        manifest = rewritten(study, tmp_path / "m.csv", lambda table: table.query("individual < 'sim03'"))
        options, usual, epochs = {"recipe": "rookognise-tiny-mix", "epochs": 3, "jobs": 1}, training._validate, []
        whole = aaii.train(manifest, **options).recipe.state()[1]
        monkeypatch.setattr(
            training,
            "_validate",
            lambda *arguments: usual(*arguments) if epochs.append(1) or len(epochs) != 2 else 1 / 0,
        )
        with pytest.raises(ZeroDivisionError):
            aaii.train(manifest, out=tmp_path / "m", **options)
        with caplog.at_level(logging.INFO, "aaii"):
            resumed = aaii.train(manifest, out=tmp_path / "m", **options).recipe.state()[1]
        assert "Resuming after epoch 1" in caplog.text and not (tmp_path / "m.training").exists()
        np.testing.assert_equal(resumed, whole)

    def test_it_faces_the_probes_and_the_ablation_runs(self, torch, tmp_path, monkeypatch):
        monkeypatch.setitem(SIZES, "tiny", replace(SIZES["tiny"], epoch=1))
        scenes = aaii.simulate(aaii.Simulation(species="owl", animals=3, voice=1.5), out=tmp_path, scenes=3)
        aaii.prepare(tmp_path, annotations=scenes.rename(tmp_path / "calls.csv"), out=scenes)
        found = aaii.evaluate(
            scenes,
            out=tmp_path / "out",
            recipes="rookognise-tiny",
            epochs=1,
            jobs=1,
            probes=["background", "adversarial"],
            stats="none",
        )
        assert {"background", "adversarial", "frames_detection", "frames_sex"} <= set(found.results.test)
        assert "Frame by frame" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
        table = aaii.study(
            "rookognise",
            scenes,
            out=tmp_path / "study",
            size="tiny",
            epochs=1,
            jobs=1,
            recipes=["ST_Pres", "MT_Product", "Rookognise_RC"],
        ).summary
        assert table.notna().sum(axis=1).tolist() == [3, 9, 9]
