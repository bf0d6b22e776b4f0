"""Checks ONNX policies, and prints the mean return of each in Gymnasium, with nothing added.

Usage: gymnasium_returns.py ENV EPISODES POLICY.onnx...
"""

import json
import sys

import gymnasium
import numpy
import onnx
import onnxruntime


def mean_return(env, episodes, path):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    total = 0.0
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        ended = False
        memory = {it.name: numpy.zeros((1, it.shape[1]), "f4") for it in session.get_inputs()[1:]}
        while not ended:
            actions, *states = session.run(None, {"observation": observation[None], **memory})
            memory = dict(zip(memory, states, strict=True))
            assert env.action_space.contains(actions[0]), actions
            observation, reward, terminated, truncated, _ = env.step(actions[0])
            total += reward
            ended = terminated or truncated
    return total / episodes


if __name__ == "__main__":
    name, episodes, *paths = sys.argv[1:]
    env = gymnasium.make(name)
    print(json.dumps([mean_return(env, int(episodes), path) for path in paths]))
