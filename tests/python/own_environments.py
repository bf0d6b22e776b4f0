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


class Drift(gymnasium.Env):
    """Its second observation passes the bounds of its Box, as many environments' do."""

    observation_space = spaces.Box(-1, 1, (3,))
    action_space = spaces.Box(-2, 2, (1,))

    def reset(self, seed=None, options=None):
        self.steps = 0
        return np.zeros(3, "f4"), {}

    def step(self, action):
        self.steps += 1
        return np.array([0, self.steps / 4, 0], "f4"), 1.0, self.steps == 10, False, {}


def split_pendulum():
    """Pendulum, seen as a Dict whose sorted keys are not in the order of its numbers."""
    space = spaces.Dict({"pose": spaces.Box(-1, 1, (2,)), "gyro": spaces.Box(-8, 8, (1,))})
    return gymnasium.wrappers.TransformObservation(
        gymnasium.make("Pendulum-v1").unwrapped, lambda it: {"pose": it[:2], "gyro": it[2:]}, space
    )


class Essay(gymnasium.Env):
    observation_space = spaces.Text(10)
    action_space = spaces.Discrete(2)


gymnasium.register("Echo-v0", Echo)
gymnasium.register("Essay-v0", Essay)
gymnasium.register("Dial-v0", Dial)
gymnasium.register("Drift-v0", Drift)
gymnasium.register("Split-v0", split_pendulum, max_episode_steps=200)
