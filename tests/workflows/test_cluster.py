"""A real scheduler and two worker processes, on loopback."""

import os
import signal
import threading
import time

import pandas as pd
import pytest
from support import long_recording

import aaii

pytestmark = pytest.mark.optional


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "scheduler_port": 0,
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as connected:
        yield connected


def test_identify_and_study_equal_the_local_run(client, model, study):
    address = client.scheduler.address
    pd.testing.assert_frame_equal(
        aaii.identify(model, study, scheduler=address).table, aaii.identify(model, study).table
    )
    pd.testing.assert_frame_equal(
        aaii.study("phase-two", study, scheduler=address).results, aaii.study("phase-two", study).results
    )


def test_a_worker_killed_midway_loses_nothing(client, model, tmp_path):
    for number in range(24):
        long_recording(tmp_path / f"card/{number:02}.wav", [(5, number % 6), (100, 1)], 200, channels=2)
    victim, finished = next(iter(client.run(os.getpid).values())), []

    def kill():
        deadline = time.monotonic() + 60
        while not (done := list(tmp_path.glob("scan/.aaii-resume/*"))) and time.monotonic() < deadline:
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        finished.append(len(done))

    killer = threading.Thread(target=kill)
    killer.start()
    found = aaii.scan(model, tmp_path / "card", out=tmp_path / "scan", scheduler=client.scheduler.address)
    killer.join()
    assert 0 < finished[0] < 24
    pd.testing.assert_frame_equal(found.events, aaii.scan(model, tmp_path / "card").events)
