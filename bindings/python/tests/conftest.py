"""The tests run on an installed wheel: `cargo xtask wheel --check`."""

import os
import signal
from pathlib import Path

import haltere
import pytest

CHECKOUT = Path(__file__).resolve().parents[3]
PENDULUM = CHECKOUT / "models/pendulum/policy.onnx"

# A shell starts a background job with Ctrl-C ignored, and the tests of Ctrl-C would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HALTERE_HOME", str(tmp_path / "home"))


@pytest.fixture
def trainer(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{CHECKOUT / 'target/release'}")


@pytest.fixture(scope="session")
def pendulum():
    return haltere.compile(PENDULUM, quiet=True)
