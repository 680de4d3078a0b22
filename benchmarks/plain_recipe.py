"""The paper's improved recipe as one would first write it: SoX for each mix, librosa, scikit-learn's forest.

usage: plain_recipe.py MANIFEST     (prints the macro AUC of the three tests as JSON)

It shares no code with aaii. Each file is decoded once and cut into clips that SoX can read.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import librosa
import numpy as np
import pandas as pd
import soundfile
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

RATE = 44_100
MEL = librosa.filters.mel(sr=RATE, n_fft=1024, n_mels=40, fmin=500)


def patches(path: Path) -> np.ndarray:
    samples, _ = librosa.load(path, sr=RATE)
    mel = MEL @ np.abs(librosa.stft(samples, n_fft=1024, hop_length=512, window="hamming"))
    mel /= np.sqrt(np.mean(mel**2))
    mel = np.maximum(mel - np.median(mel, axis=1, keepdims=True), 0)
    return np.hstack([mel.T[lag : len(mel.T) - 3 + lag] for lag in range(4)])


def main(manifest: Path, scratch: Path) -> None:
    rng = np.random.default_rng(0)
    table = pd.read_csv(manifest, dtype={"individual": str})
    table["wav"] = [manifest.parent / path for path in table.path]
    if "start" in table:
        for path, rows in table.groupby("wav"):
            samples, _ = librosa.load(path, sr=RATE)
            for row in rows.itertuples():
                table.loc[row.Index, "wav"] = clip = scratch / f"{row.Index}.wav"
                soundfile.write(clip, samples[round(row.start * RATE) : round(row.end * RATE)], RATE, "FLOAT")
    part = dict(list(table.groupby(["split", "kind"])))
    calls = part["train", "foreground"]

    sample = calls.wav.sample(min(1000, len(calls)), random_state=0)
    rows = np.vstack([rng.permutation(patches(path))[: 50_000 // len(sample)] for path in sample])
    pca = PCA(0.99, whiten=True).fit(rows)
    rows = normalize(pca.transform(rows))
    centres = rows[rng.choice(len(rows), 500, replace=False)]
    for _ in range(10):
        np.add.at(centres, (rows @ centres.T).argmax(axis=1), rows)
        centres = normalize(centres)

    def features(path: Path, background: Path | None = None) -> np.ndarray:
        if background:
            subprocess.run(["sox", "-V1", "-D", "-m", path, background, path := scratch / "mix.wav"], check=True)
        projected = pca.transform(patches(path)) @ centres.T
        return np.concatenate([projected.mean(axis=0), projected.std(axis=0)])

    pools = part["train", "background"].groupby("individual").wav.agg(list)
    training, names = [], []
    for call in calls.itertuples():
        for background in [None, *(rng.choice(pool) for name, pool in pools.items() if name != call.individual)]:
            training.append(features(call.wav, background))
            names.append(call.individual)
    forest = RandomForestClassifier(200, criterion="entropy", n_jobs=-1, random_state=0).fit(training, names)

    calls, backgrounds = part["test", "foreground"], part["test", "background"]
    apart = "site" if "site" in table else "individual"
    donors = [rng.choice(backgrounds.wav[backgrounds[apart] != own]) for own in calls[apart]]
    tests = {
        "foreground": (calls, [*map(features, calls.wav)]),
        "background": (backgrounds, [*map(features, backgrounds.wav)]),
        "adversarial": (calls, [*map(features, calls.wav, donors)]),
    }
    aucs = {
        name: roc_auc_score(rows.individual, forest.predict_proba(x), multi_class="ovr")
        for name, (rows, x) in tests.items()
    }
    print(json.dumps(aucs))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
