"""The plant and the wrappers around it, and copies of those wrappers for the check to step."""

from __future__ import annotations

import copy
import re
from typing import Any

import gymnasium as gym
import numpy as np

from .._errors import ExportError
from .._wrappers import PASSIVE, inner_of, is_passive, layers, name_of, twin_of
from .steps import ON_ACTIONS, ON_OBSERVATIONS
from .values import each, leaves

# What stepping changes in place.
WORKING_STATE = ("stacked_obs", "obs_queue", "returns")


def unknown(name: str) -> ExportError:
    return ExportError(
        f"the wrapper {name} is not one that haltere can build into an image",
        f"if it changes neither observations nor actions, export without it. If it is part of the "
        f"plant, as all inside it must then be, pass plant_wrappers=[{name}]",
    )


class Chain:
    """A plant, and the wrappers that act between it and the model, innermost first."""

    def __init__(self, env: Any, plant_wrappers: tuple[type, ...]) -> None:
        self.wrappers: list[Any] = []
        self.limits: list[int] = []
        for self.plant in layers(env):
            if isinstance(self.plant, plant_wrappers) or inner_of(self.plant) is None:
                break
            if name_of(self.plant) in ON_OBSERVATIONS | ON_ACTIONS:
                self.wrappers.insert(0, self.plant)
            elif name_of(self.plant) == "TimeLimit":
                self.limits.append(self.plant._max_episode_steps)
            elif not is_passive(self.plant):
                raise unknown(type(self.plant).__name__)
        self.outermost = type(self.plant).__name__ if inner_of(self.plant) else None
        if hasattr(self.plant, "env_method"):
            self.plant = FirstOfVecEnv(self.plant, {kind.__name__ for kind in plant_wrappers})
        elif hasattr(self.plant, "num_envs") or not hasattr(self.plant, "observation_space"):
            problem = f"cannot see inside a {type(self.plant).__name__}"
            raise ExportError(problem, "give one environment, with the same wrappers")
        self.names = [type(it).__name__ for it in self.wrappers]
        for space in (self.plant.observation_space, self.plant.action_space):
            for _, part in leaves(each(lambda it: it, space)):
                if part.shape is None or np.any(getattr(part, "start", 0)):
                    problem = f"the space {part} cannot be exported"
                    raise ExportError(problem, "use Box, Dict, or choices that count from zero")

    def shadow(self, plant: Any) -> Any:
        """Copies of the wrappers around `plant`, with their statistics frozen."""
        env = plant
        for wrapper in self.wrappers:
            twin = twin_of(wrapper)
            state = vars(twin)
            state |= {key: copy.deepcopy(state[key]) for key in WORKING_STATE if key in state}
            state |= {"training": False, "_update_running_mean": False}
            if "venv" not in state:
                state["env"] = env
            else:
                state |= {
                    "venv": env if hasattr(env, "num_envs") else vectorised(env),
                    "num_envs": 1,
                }
            env = twin
        return FirstOfVecEnv(env) if hasattr(env, "num_envs") else env


def vectorised(env: Any) -> Any:
    from stable_baselines3.common.vec_env import DummyVecEnv

    return DummyVecEnv([lambda: env])


class FirstOfVecEnv(gym.Env):
    """The first copy of a VecEnv. The others get the same actions."""

    def __init__(self, venv: Any, plant_wrappers: set[str] | None = None) -> None:
        self.venv, self.metadata = venv, venv.metadata
        self.observation_space, self.action_space = venv.observation_space, venv.action_space
        if plant_wrappers is not None and name_of(venv) == "SubprocVecEnv":
            self.look_inside(plant_wrappers)

    def look_inside(self, plant_wrappers: set[str]) -> None:
        """Only names can safely cross from its processes."""
        text = self.venv.env_method("__str__", indices=0)[0]
        names = re.findall(r"<([^<> ]+)", text)
        is_registered = not text.rstrip(">").endswith(" instance")
        for name in names[: -1 - is_registered]:
            if name in plant_wrappers:
                break
            if name not in PASSIVE:
                raise ExportError(
                    f"the wrapper {name} is inside the processes of a SubprocVecEnv",
                    "export with a DummyVecEnv that has the same wrappers",
                )
        if is_registered and names[-1] in gym.registry:
            self.spec = gym.spec(names[-1])
        self.dt = self.venv.get_attr("dt", 0)[0] if self.venv.has_attr("dt") else None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return each(lambda it: it[0], self.venv.reset()), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        seen, _, done, _ = self.venv.step(np.stack([action] * self.venv.num_envs))
        return each(lambda it: it[0], seen), 0.0, bool(done[0]), False, {}


class Tap(gym.Env):
    """Stands where the plant does, and notes what passes. With `recorded`, the plant is not used."""

    def __init__(self, plant: Any, recorded: list[Any] | None) -> None:
        self.plant, self.recorded = plant, recorded
        self.observation_space, self.action_space = plant.observation_space, plant.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.steps, self.is_over = 0, False
        return self.give(self.recorded[0] if self.recorded else self.plant.reset()[0]), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.command, self.steps = np.array(action), self.steps + 1
        if self.recorded:
            self.is_over = self.steps == len(self.recorded)
            seen = self.recorded[self.steps % len(self.recorded)]
        else:
            seen, _, terminated, truncated, _ = self.plant.step(action)
            self.is_over = terminated or truncated
        # No end is passed on, or a VecEnv would reset by itself.
        return self.give(seen), 0.0, False, False, {}

    def give(self, seen: Any) -> Any:
        self.seen = each(np.array, seen)
        return copy.deepcopy(seen)


class Spaces(gym.Env):
    """All that a model with no environment says of its plant."""

    def __init__(self, model: Any) -> None:
        self.observation_space, self.action_space = model.observation_space, model.action_space
