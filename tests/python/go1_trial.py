"""The Go1 from lying down: it gets a walking command, and later loses a sensor. Each step is logged."""

import json
import os

import gymnasium as gym
import mujoco
import numpy as np
from go1_walk import SUBSTEPS, Go1Walk

FOLDED = np.tile([0.0, 1.36, -2.65], 4)
FAULT_AT = 300


class Trial(Go1Walk):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.data.qvel[:] = 0
        self.data.qpos[2], self.data.qpos[7:], self.data.ctrl[:] = 0.12, FOLDED, FOLDED
        mujoco.mj_step(self.model, self.data, 250)
        self.command = np.array([0.6, 0.0, 0.0])
        return self._measured(self._truth()), {}

    def step(self, action):
        self.data.ctrl[:], effort = action, 0.0
        for _ in range(SUBSTEPS):
            mujoco.mj_step(self.model, self.data)
            effort = max(
                effort, *abs(self.data.actuator_force) / self.model.actuator_forcerange[:, 1]
            )
        self.steps += 1
        seen = self._measured(self._truth())
        row = {
            "effort": effort,
            "x": self.data.qpos[0],
            "height": self.data.qpos[2],
            "speed": np.linalg.norm(self.data.qvel[:3]),
            "upright": -float(seen[8]),
            "action": action.tolist(),
            "angles": seen[9:21].tolist(),
        }
        with open(os.environ["GO1_LOG"], "a") as log:
            print(json.dumps(row), file=log)
        if self.steps >= FAULT_AT:
            seen[4] = np.nan
        return seen, 0.0, False, False, {}


gym.register("Trial-v0", entry_point=Trial, max_episode_steps=350)
