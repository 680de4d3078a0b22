"""BirdNET 2.4 over every 3 s of every channel of the 48 kHz WAV files in a folder, on all cores.

usage: birdnet_peer.py MODEL.tflite FOLDER

An interpreter for each core is faster than one with several threads, so that is what the peer gets.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import soundfile
from ai_edge_litert.interpreter import Interpreter

WINDOW = 144_000


def listen(files: list[Path]) -> int:
    network = Interpreter(sys.argv[1], num_threads=1)
    network.allocate_tensors()
    source, windows = network.get_input_details()[0]["index"], 0
    for file in files:
        for block in soundfile.blocks(file, WINDOW, dtype="float32", always_2d=True, fill_value=0):
            for samples in block.T:
                network.set_tensor(source, samples[None].copy())
                network.invoke()
                windows += 1
    return windows


if __name__ == "__main__":
    found, cores = sorted(Path(sys.argv[2]).glob("*.wav")), os.cpu_count() or 1
    with ThreadPoolExecutor(cores) as pool:
        print(sum(pool.map(listen, [found[first::cores] for first in range(cores)])))
