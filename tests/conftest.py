import os

import pytest
from hypothesis import settings
from support import write_study

import aaii

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI sets AAII_NO_SKIPS, so that a missing program or extra cannot pass for success."""
    report = yield
    if report.skipped and os.environ.get("AAII_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped, which CI does not allow: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    """No test touches the user's cache, or knows any server but its own."""
    monkeypatch.setenv("AAII_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("AAII_DATASETS", str(tmp_path / "no-descriptions"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The manifest of six synthetic owls, whose voices differ and whose places do not."""
    return write_study(tmp_path_factory.mktemp("study"), animals=6, clips=10, voice=1.5, place=0)


@pytest.fixture(scope="session")
def model(study):
    aaii.train(study, out=study.with_name("model.aaii"))
    return study.with_name("model.aaii")
