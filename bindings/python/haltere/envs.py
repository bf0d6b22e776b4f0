"""The built-in tasks as Gymnasium environments. Keywords are the task's parameters.

Actions keep the task's bounds and rate limits, as in training, and nothing is a fault.
"""

from __future__ import annotations

import json
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from . import _native
from ._errors import InputError
from ._tasks import settings

# Gymnasium's own TimeLimit wrapper ends a single environment's episodes.
NO_TIME_LIMIT = 10**9


def space_of(channels: list[dict[str, Any]]) -> Any:
    low = np.array([-np.inf if it["low"] is None else it["low"] for it in channels], np.float32)
    high = np.array([np.inf if it["high"] is None else it["high"] for it in channels], np.float32)
    if not all(it["discrete"] for it in channels):
        return gym.spaces.Box(low, high)
    counts = (high - low + 1).astype(np.int64)
    return gym.spaces.Discrete(counts[0]) if len(counts) == 1 else gym.spaces.MultiDiscrete(counts)


class Copies:
    """Some copies of a task, with rows in the shape of their spaces."""

    def __init__(self, name: str, parameters: dict[str, Any], count: int) -> None:
        self.task, self.count = _native.Task(name, settings(parameters)), count
        about = json.loads(self.task.json())
        self.spaces = [space_of(about[side]) for side in ("observations", "actions")]
        self.dt = about["period_us"] and about["period_us"] / 1e6
        names = {
            f"{side}_names": [it["name"] for it in about[f"{side}s"]]
            for side in ("observation", "action")
        }
        self.metadata: dict[str, Any] = {"render_modes": [], **names}
        self.batch: _native.Batch | None = None

    def shaped(self, values: Any) -> Any:
        space = self.spaces[0]
        return values.astype(space.dtype, copy=False).reshape(self.count, *space.shape)

    def reset(self, random: np.random.Generator) -> Any:
        self.batch = _native.Batch(self.task, self.count, int(random.integers(2**63)))
        return self.shaped(self.batch.observations())

    def step(self, actions: Any) -> tuple[Any, ...]:
        if self.batch is None:
            raise InputError("the environment has not been reset", "call reset first")
        last, *rest = self.batch.step(np.ascontiguousarray(actions, np.float32).ravel())
        return self.shaped(last), *rest


class TaskEnv(gym.Env):
    """One copy of a built-in task."""

    def __init__(self, task: str, render_mode: None = None, **parameters: Any) -> None:
        self._name, self._parameters = task, parameters
        self._copies = Copies(task, {"max_episode_steps": NO_TIME_LIMIT} | parameters, 1)
        self.observation_space, self.action_space = self._copies.spaces
        self.metadata, self.dt = self._copies.metadata, self._copies.dt

    def haltere_task(self, time_limit: int | None) -> _native.Task:
        """The same task, for haltere to step without Python."""
        limit = {"max_episode_steps": time_limit} if time_limit else {}
        return _native.Task(self._name, settings(self._parameters | limit))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._copies.reset(self.np_random)[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        seen, rewards, terminated, truncated, verdicts = self._copies.step(action)
        # A time limit outside may end the episode on any step.
        succeeded = verdicts[0][1] if verdicts else self._copies.batch.is_succeeding(0)  # type: ignore[union-attr]
        info = {} if succeeded is None else {"is_success": succeeded}
        return seen[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info


class TaskVectorEnv(gym.vector.VectorEnv):
    """Many copies, stepped in Rust. One that ends starts again in the same step."""

    def __init__(
        self, num_envs: int, task: str, render_mode: None = None, **parameters: Any
    ) -> None:
        self.num_envs, self._copies = num_envs, Copies(task, parameters, num_envs)
        self.single_observation_space, self.single_action_space = self._copies.spaces
        self.observation_space, self.action_space = (
            batch_space(it, num_envs) for it in self._copies.spaces
        )
        self.metadata = self._copies.metadata | {
            "autoreset_mode": gym.vector.AutoresetMode.SAME_STEP
        }

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._copies.reset(self.np_random), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        last, rewards, terminated, truncated, verdicts = self._copies.step(actions)
        infos: dict[str, Any] = {}
        succeeded = dict(verdicts)
        for index in np.flatnonzero(terminated | truncated):
            final = {"is_success": succeeded[index]} if index in succeeded else {}
            infos = self._add_info(infos, {"final_obs": last[index], "final_info": final}, index)
        seen = self._copies.shaped(self._copies.batch.observations())  # type: ignore[union-attr]
        return seen, rewards, terminated, truncated, infos
