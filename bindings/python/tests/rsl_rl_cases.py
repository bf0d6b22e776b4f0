"""Exports the actors of the rsl_rl on the path, whose major version is the argument."""

import sys
from types import SimpleNamespace

import haltere
import numpy as np
import torch
from tensordict import TensorDict

VERSION = int(sys.argv[1])
torch.manual_seed(0)


def observe(count):
    groups = {"policy": 4, "command": 2, "critic": 7}
    return TensorDict(
        {key: 3 + 2 * torch.randn(count, size) for key, size in groups.items()}, [count]
    )


def joined(seen):
    return torch.cat([seen["policy"], seen["command"]], -1)


def make(memory):
    """A runner's parts, and its way to act."""
    sizes = {"rnn_type": memory, "rnn_hidden_dim": 8, "rnn_num_layers": 2} if memory else {}
    if VERSION > 3:
        from rsl_rl.models import MLPModel, RNNModel

        gaussian = {"class_name": "rsl_rl.modules.distribution:GaussianDistribution"}
        groups = {"actor": ["policy", "command"]}
        options = {"obs_normalization": True, "distribution_cfg": gaussian, **sizes}
        actor = (RNNModel if memory else MLPModel)(observe(1), groups, "actor", 3, [16], **options)
        actor.update_normalization(observe(99))
        actor(observe(5), stochastic_output=True)
        return actor, {}, actor
    from rsl_rl.modules import ActorCritic, ActorCriticRecurrent

    kind = ActorCriticRecurrent if memory else ActorCritic
    if VERSION == 3:
        groups = {"policy": ["policy", "command"], "critic": ["critic"]}
        actor = kind(observe(1), groups, 3, actor_obs_normalization=True, **sizes)
        actor.update_normalization(observe(99))
        actor.act(observe(5))
        return actor, {}, actor.act_inference
    from rsl_rl.modules import EmpiricalNormalization

    actor, normalizer = kind(6, 7, 3, **sizes), EmpiricalNormalization([6])
    normalizer(joined(observe(99)))
    return (
        actor,
        {"normalizer": normalizer.eval()},
        lambda it: actor.act_inference(normalizer(joined(it))),
    )


class Env:
    num_envs, device, clip_actions, step_dt = 5, "cpu", 0.05, 0.02

    def get_observations(self):
        return observe(5) if VERSION > 2 else (joined(observe(5)), {})

    def step(self, actions):
        seen = observe(5)
        return seen if VERSION > 2 else joined(seen), None, (torch.rand(5) < 0.1).long(), {}


for memory in (None, "lstm", "gru"):
    actor, options, act = make(memory)
    spec = {"action": {"mapping": "affine", "scale": 0.25}}
    flat = haltere.Policy(haltere.export(actor, spec=spec, **options))
    from rsl_rl.runners import OnPolicyRunner

    runner = object.__new__(OnPolicyRunner)
    runner.alg, runner.env = SimpleNamespace(policy=actor), Env()
    runner.obs_normalizer = options.get("normalizer")
    image = haltere.export(runner, spec=spec)
    assert image.period_s == 0.02 and actor.training
    clipped = haltere.Policy(image)
    actor.eval().reset()
    for _ in range(20):
        seen = observe(1)
        wanted = act(seen)[0].detach().numpy()
        np.testing.assert_allclose(flat.step(joined(seen)), 0.25 * wanted, atol=1e-5)
        got = clipped.step(dict(seen.items()) if VERSION > 2 else joined(seen))
        np.testing.assert_allclose(got, 0.25 * wanted.clip(-0.05, 0.05), atol=1e-5)
