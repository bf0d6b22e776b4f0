"""Each library's model, as something that can be traced and as its own reference."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import torch

from .._errors import ExportError
from .graph import Memory, frozen
from .values import each, to_tensor


class Actor:
    """A copy of a model. Observations and actions have no batch axis."""

    name: str
    network: Any
    env: Any = None
    # Whether it gives the environment's action itself, so that no spec has to map it.
    is_whole = False

    def width(self) -> int | None:
        """How many numbers it reads, if that is certain."""
        return None

    def act(self, observation: Any, memory: Memory) -> Any:
        """The step to trace, on tensors."""
        raise NotImplementedError

    def reset(self) -> None:
        """Start an episode of `predict`."""

    def predict(self, observation: Any) -> Any:
        """What the library itself would do, on arrays."""
        raise NotImplementedError


def batch(observation: Any) -> Any:
    return each(lambda it: it[None], observation)


class StableBaselines(Actor):
    is_whole = True

    def __init__(self, model: Any) -> None:
        self.name, self.env = type(model).__name__, model.get_env()
        self.model = copy.copy(model)
        self.network = self.model.policy = frozen(model.policy)
        self.is_recurrent = hasattr(self.network, "lstm_actor")
        if hasattr(self.network, "action_masks") or "Maskable" in type(self.network).__name__:
            raise ExportError(
                f"{self.name} takes its action masks from outside the observation",
                "export a module that reads the mask from its input",
            )

    def act(self, observation: Any, memory: Memory) -> Any:
        policy, observation = self.network, batch(observation)
        if self.is_recurrent:
            state = tuple(memory.recall(*policy.lstm_hidden_state_shape) for _ in range(2))
            action, state = policy._predict(observation, state, torch.zeros(1), deterministic=True)
            memory.keep(*state)
        else:
            action = policy._predict(observation, deterministic=True)
        space = policy.action_space
        action = action.reshape(space.shape)
        if not hasattr(space, "low"):
            return action
        low, high = to_tensor(space.low), to_tensor(space.high)
        if policy.squash_output:
            return action * ((high - low) / 2) + (high + low) / 2
        return torch.minimum(torch.maximum(action, low), high)

    def reset(self) -> None:
        self.state = None

    def predict(self, observation: Any) -> Any:
        action, self.state = self.model.predict(observation, self.state, deterministic=True)
        return action


class RslRl(Actor):
    """Versions 2 and 3 have actor-critics with `act_inference`. Later ones have an actor model."""

    def __init__(self, model: Any, normalizer: Any) -> None:
        if hasattr(model, "alg"):
            self.env, algorithm = model.env, model.alg
            normalizer = normalizer or getattr(model, "obs_normalizer", None)
            model = algorithm
        if not isinstance(model, torch.nn.Module):
            model = model.get_policy() if hasattr(model, "get_policy") else model.policy
        self.name, self.actor, self.reference = type(model).__name__, frozen(model), frozen(model)
        groups = getattr(model, "obs_groups", None)
        self.groups = groups["policy"] if isinstance(groups, dict) else groups
        if groups is None and normalizer is None:
            raise ExportError(
                "rsl_rl 2 keeps the observations' normaliser in its runner",
                "export the runner, or give `normalizer`: torch.nn.Identity() if there is none",
            )
        self.normalizer = frozen(normalizer or torch.nn.Identity())
        self.network = torch.nn.ModuleList([self.actor, self.normalizer])

    @staticmethod
    def memory_of(model: Any) -> Any:
        found = (getattr(model, name, None) for name in ("memory_a", "memory_s", "rnn"))
        return next((it for it in found if it is not None), None)

    def width(self) -> int | None:
        if memory := self.memory_of(self.actor):
            return int(memory.rnn.input_size)
        layers = getattr(self.actor, "actor", getattr(self.actor, "student", self.actor))
        return getattr(self.actor, "obs_dim", None) or first_width(layers)

    def call(self, model: Any, observations: Any) -> Any:
        if self.groups is None:
            observations = self.normalizer(observations)
        elif not isinstance(observations, dict):
            # It joins its groups, so the first may as well hold them all.
            first, *others = self.groups
            observations = {first: observations} | dict.fromkeys(others, observations[:, :0])
        return getattr(model, "act_inference", model)(observations)

    def act(self, observation: Any, memory: Memory) -> Any:
        if (own := self.memory_of(self.actor)) is None:
            return self.call(self.actor, batch(observation))[0]
        key = "hidden_states" if hasattr(own, "hidden_states") else "hidden_state"
        is_lstm, shape = (
            isinstance(own.rnn, torch.nn.LSTM),
            (own.rnn.num_layers, 1, own.rnn.hidden_size),
        )
        setattr(
            own,
            key,
            (memory.recall(*shape), memory.recall(*shape)) if is_lstm else memory.recall(*shape),
        )
        action = self.call(self.actor, batch(observation))[0]
        memory.keep(*(getattr(own, key) if is_lstm else [getattr(own, key)]))
        return action

    def reset(self) -> None:
        self.reference.reset()

    def predict(self, observation: Any) -> Any:
        return self.call(self.reference, batch(each(to_tensor, observation)))[0].numpy()


class Module(Actor):
    def __init__(self, module: Any, example: Any) -> None:
        self.name, self.network, self.reference = (
            type(module).__name__,
            frozen(module),
            frozen(module),
        )
        given = example if isinstance(example, tuple) else () if example is None else (example,)
        self.shapes = [tuple(np.shape(it)) for it in given]

    def width(self) -> int | None:
        return int(np.prod(self.shapes[0])) if self.shapes else None

    def call(self, module: Any, observation: Any, state: list[Any]) -> tuple[Any, list[Any]]:
        inputs = observation.reshape(self.shapes[0]) if self.shapes else batch(observation)
        result = module(inputs, *state)
        outputs = list(result) if isinstance(result, tuple | list) else [result]
        if len(outputs) != 1 + len(state) or not all(map(torch.is_tensor, outputs)):
            raise ExportError(
                f"{self.name} returns {', '.join(type(it).__name__ for it in outputs)}, "
                f"where the action and {len(state)} tensors of state are needed",
                "wrap it in a module that returns the deterministic action alone, "
                "or give its state in `example`",
            )
        return outputs[0], outputs[1:]

    def act(self, observation: Any, memory: Memory) -> Any:
        action, state = self.call(
            self.network, observation, [memory.recall(*it) for it in self.shapes[1:]]
        )
        memory.keep(*state)
        return action

    def reset(self) -> None:
        self.state = [torch.zeros(shape) for shape in self.shapes[1:]]

    def predict(self, observation: Any) -> Any:
        action, self.state = self.call(self.reference, each(to_tensor, observation), self.state)
        return action.numpy()


def first_width(module: Any) -> int | None:
    """How many numbers its first layer reads."""
    sizes = (getattr(it, "in_features", getattr(it, "input_size", None)) for it in module.modules())
    return next((size for size in sizes if isinstance(size, int)), None)


def read(model: Any, example: Any, normalizer: Any) -> Actor:
    # rsl_rl's `get_inference_policy` may give a bound method.
    model = getattr(model, "__self__", model)
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if "rsl_rl" in libraries:
        return RslRl(model, normalizer)
    if normalizer is not None:
        raise ExportError("`normalizer` is for rsl_rl", "state observation.mean and std in `spec`")
    if "stable_baselines3" in libraries and hasattr(model, "get_env"):
        return StableBaselines(model)
    if isinstance(model, torch.nn.Module) and "stable_baselines3" not in libraries:
        return Module(model, example)
    raise ExportError(
        f"cannot export a {type(model).__name__}",
        "give a Stable-Baselines3 model, rsl_rl's runner or actor, or a torch.nn.Module; "
        "haltere.compile takes an ONNX file",
    )
