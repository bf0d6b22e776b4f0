"""Environments of the kinds that users write, for the tests of `gym:MODULE:ID`."""

import os
import time

import gymnasium
import numpy as np
from gymnasium import spaces


class Echo(gymnasium.Env):
    """Pays for repeating what it shows, and insists that each action is in its space."""

    observation_space = spaces.Dict(
        {"lamp": spaces.Discrete(3, start=5), "keys": spaces.MultiBinary(2)}
    )
    action_space = spaces.Dict(
        {"lever": spaces.Discrete(3, start=-1), "pads": spaces.MultiDiscrete([2, 2])}
    )

    def __init__(self, prize, trouble=None):
        self.prize, self.trouble = prize, trouble

    def show(self):
        keys = self.np_random.integers(2, size=2).astype(np.int8)
        self.shown = {"lamp": 5 + int(self.np_random.integers(3)), "keys": keys}
        return self.shown

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.show(), {}

    def step(self, action):
        assert action in self.action_space, action
        if self.trouble == "noise":
            print("chatter")
            os.write(1, b"\x00\x01 more chatter\n")
        if self.trouble == "error":
            raise RuntimeError("the gearbox fell off")
        if self.trouble == "death":
            if os.fork() == 0:
                os.close(1)
                os.close(2)
                time.sleep(5)
            os._exit(7)
        wanted = [self.shown["lamp"] - 6, *self.shown["keys"]]
        right = np.equal([action["lever"], *action["pads"]], wanted)
        return self.show(), self.prize * right.mean(), True, False, {"is_success": right.all()}


class Dial(gymnasium.Env):
    """Pays `prize` a step, as an array. It has no time limit, and an action of whole numbers."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Box(-1, 1, (1,), np.int64)
    dt = np.float32(0.25)

    def __init__(self, prize=1.0):
        self.prize = float(prize)

    def reset(self, seed=None, options=None):
        return np.zeros(1, "f4"), {}

    def step(self, action):
        return np.zeros(1, "f4"), np.array([self.prize]), False, False, {}


class Essay(gymnasium.Env):
    observation_space = spaces.Text(10)
    action_space = spaces.Discrete(2)


gymnasium.register("Echo-v0", Echo)
gymnasium.register("Essay-v0", Essay)
gymnasium.register("Dial-v0", Dial)
