"""Exports of rsl_rl's actors and of plain modules."""

import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import haltere
import numpy as np
import pytest
import torch
from conftest import CHECKOUT
from torch import nn

ROWS = np.random.default_rng(1).normal(size=(40, 3)).astype(np.float32)


@pytest.mark.parametrize("version", ["", "rsl-rl-3", "rsl-rl-2"])
def test_rsl_rl(version):
    script = Path(__file__).with_name("rsl_rl_cases.py")
    path = {"PYTHONPATH": str(CHECKOUT / ".tools" / version)} if version else {}
    subprocess.run([sys.executable, script, version[-1:] or "6"], env=os.environ | path, check=True)


def test_a_module_with_a_spec_that_stacks_and_scales():
    net = nn.Sequential(nn.Linear(8, 16), nn.Dropout(), nn.ELU(), nn.Linear(16, 1))
    spec = {
        "previous_action": {"kind": "raw"},
        "history": {"length": 2, "order": "oldest-first", "fill": "zeros"},
        "action": {"mapping": "affine", "scale": 0.5, "offset": 1},
    }
    image = haltere.export(net, env=gym.make("Pendulum-v1"), spec=spec)
    assert net.training and image.action_names == ["torque"]
    policy, stack, output = haltere.Policy(image), torch.zeros(8), torch.zeros(1)
    for row in ROWS:
        stack = torch.cat([stack[4:], torch.from_numpy(row), output])
        output = net.eval()(stack).detach()
        np.testing.assert_allclose(policy.step(row), 1 + 0.5 * output.numpy(), atol=1e-5)
    with pytest.raises(haltere.ExportError, match="mapping"):
        haltere.export(net, env=gym.make("Pendulum-v1"))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.GRUCell(3, 8), nn.Linear(8, 2)

    def forward(self, observation, h):
        h = self.cell(observation, h)
        return self.head(h), h


def test_a_recurrent_module_and_a_batch_with_a_memory_each():
    net = Recurrent()
    image = haltere.export(net, example=(torch.zeros(1, 3), torch.zeros(1, 8)))
    batch, h = haltere.BatchPolicy(image, 4), torch.zeros(4, 8)
    for index, rows in enumerate(ROWS.reshape(10, 4, 3)):
        wanted, h = net(torch.from_numpy(rows), h)
        np.testing.assert_allclose(batch.step(rows), wanted.detach(), atol=1e-5)
        done = np.arange(4) == index % 5
        batch.reset(done)
        h = h * torch.from_numpy(~done)[:, None]


def test_a_module_behind_gymnasiums_wrappers():
    env = gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))
    env.obs_rms.mean[:], env.obs_rms.var[:] = 0.01, 0.0025
    net = nn.Linear(4, 2)
    policy = haltere.Policy(haltere.export(net, env))
    for row in np.random.default_rng(0).normal(0, 0.05, (50, 4)):
        assert policy.step(row) == net(torch.tensor((row - 0.01) / 0.05).float()).argmax()


class Branching(nn.Linear):
    def forward(self, x):
        return super().forward(x) * (2 if x[0, 0] > 0 else 1)


class Both(nn.Linear):
    def forward(self, x):
        return super().forward(x), x.sum()


@pytest.mark.parametrize(
    ("model", "words"), [(Branching(3, 1), "differs"), (Both(3, 1), "returns"), ("a.zip", "str")]
)
def test_what_would_be_wrong_is_refused(model, words):
    with pytest.raises(haltere.ExportError, match=words):
        haltere.export(model)
