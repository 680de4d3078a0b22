import io
import json
import os
import zipfile

import numpy as np
import pytest
from support import ROOT, read, reference

import aaii
from aaii.audio.sounds import Waveform
from aaii.errors import InputError

STORED = ROOT / "tests/stored"


def sweep(number):
    time = np.arange(12_000) / 8000
    return Waveform(
        (
            np.sin(2 * np.pi * (300 + 60 * number + 90 * time) * time) * (time % 0.7 < 0.35)
            + 0.05 * np.sin(3e5 * time**2)
        ).astype(np.float32),
        8000,
    )


@pytest.mark.parametrize("name", ["robust", "paper-improved"])
def test_a_model_of_format_1_predicts_as_it_did(name):
    """The files were trained on synthetic owls. They are never made again: a later format needs a migration."""
    model, expected = aaii.Model.load(STORED / f"{name}-1.aaii"), json.loads((STORED / f"{name}-1.json").read_text())
    prediction = model.recipe.predict([sweep(number) for number in range(3)])
    np.testing.assert_allclose(prediction.probabilities, expected["probabilities"], atol=0.011)
    np.testing.assert_allclose(model.gate.stranger_p(prediction.score), expected["stranger_p"], atol=0.011)
    assert model.animals == expected["animals"] and set(model.examples.clips().names) == set(model.animals)


@pytest.mark.parametrize("recipe", ["robust", "paper-mel-exbg"])
def test_saving_changes_no_answer(study, tmp_path, recipe):
    trained = aaii.train(study, out=tmp_path / "m", recipe=recipe)
    assert aaii.identify(trained, study, probabilities=True).table.equals(
        aaii.identify(tmp_path / "m", study, probabilities=True).table
    )


def edited(model, target, name, change):
    with zipfile.ZipFile(model) as source, zipfile.ZipFile(target, "w") as copy:
        for member in source.namelist():
            copy.writestr(member, change(source.read(member)) if member == name else source.read(member))
    return target


def as_npy(array):
    np.save(buffer := io.BytesIO(), array, allow_pickle=True)
    return buffer.getvalue()


def test_damaged_models_are_refused(model, tmp_path):
    whole = model.read_bytes()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 255]) + whole[at + 1 :]
        for at in range(len(whole) // 7, len(whole), len(whole) // 6)
    ]
    for content in (b"", b"text", whole[: len(whole) // 2], *flipped):
        (tmp_path / "m").write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            aaii.Model.load(tmp_path / "m")
    for array in (np.zeros((3, 3)), np.array([print], object)):
        with pytest.raises(InputError, match="damaged"):
            aaii.Model.load(edited(model, tmp_path / "m", "head.weights.npy", lambda _, array=array: as_npy(array)))


def test_a_newer_model_is_refused(model, tmp_path):
    with pytest.raises(InputError, match="newer aaii"):
        aaii.Model.load(
            edited(
                model,
                tmp_path / "m",
                "model.json",
                lambda text: text.replace(b'"format_version": 1', b'"format_version": 2'),
            )
        )


@pytest.mark.optional
def test_an_onnx_network_as_the_perch_preset(study, tmp_path):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    angles = np.outer(np.arange(1600), np.arange(10, 74)) * 2 * np.pi / 1600
    network = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 13]>
        spectrum (float[1, 160000] inputs) => (float[1, 64] embedding) <int64[3] shape = {1, 100, 1600}> {
            frames = Reshape(inputs, shape)
            bands = MatMul(frames, basis)
            embedding = ReduceL2<axes = [1], keepdims = 0>(bands)
        }""")
    network.graph.initializer.append(onnx.numpy_helper.from_array(np.cos(angles).astype(np.float32), "basis"))
    onnx.save(network, tmp_path / "net.onnx")
    aaii.train(study, out=tmp_path / "m", recipe="perch", weights=tmp_path / "net.onnx")
    table = aaii.identify(tmp_path / "m", study).table.query("split == 'test'")
    assert (table.best_match == table.individual).mean() > 2 / 6
    with pytest.raises(InputError, match="does not run as BirdNET"):
        aaii.train(study, recipe="birdnet", weights=tmp_path / "net.onnx")
    (tmp_path / "net.onnx").write_bytes(b"another")
    with pytest.raises(InputError, match="not the network"):
        aaii.Model.load(tmp_path / "m")


@pytest.mark.optional
def test_birdnets_confound_is_found(tmp_path):
    pytest.importorskip("ai_edge_litert")
    if not os.environ.get("AAII_BIRDNET"):
        pytest.skip("AAII_BIRDNET does not name BirdNET's .tflite file")
    options = {"weights": os.environ["AAII_BIRDNET"], "probes": ["background"], "stats": "none", "out": tmp_path}
    found = aaii.evaluate(reference("ovenbird/later.csv"), recipes="birdnet-plain", **options)
    assert found.verdicts["birdnet-plain"].outcome == "confounded"
    assert float(read(tmp_path / "results.csv").query("test == 'background' and metric == 'auc'").value.item()) > 0.63
