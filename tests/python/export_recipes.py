"""Runs the export recipes of a manual page in the working directory.

It first saves a small agent for them to load, and afterwards what each library itself would do for
the rows of observations.csv.
"""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize


def save(name, rows):
    header = ",".join(f"column_{i}" for i in range(len(rows[0])))
    np.savetxt(name, rows, "%.9g", ",", header=header, comments="")


torch.set_num_threads(1)
env = VecNormalize(make_vec_env("Pendulum-v1", seed=0), clip_obs=2)
model = PPO("MlpPolicy", env, n_steps=128, n_epochs=1, seed=0, device="cpu").learn(128)
# Large enough that some actions are clipped.
model.policy.action_net.weight.data *= 300
model.save("model.zip")
env.save("vecnormalize.pkl")

scopes = []
for recipe in re.findall(r"```python\n(.*?)```", Path(sys.argv[1]).read_text("utf-8"), re.DOTALL):
    Path("recipe.py").write_text(recipe, "utf-8")
    scopes.append(runpy.run_path("recipe.py"))

observations = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
save("observations.csv", observations)
save("sb3.csv", model.predict(env.normalize_obs(observations), deterministic=True)[0])
h, actions = torch.zeros(1, 32), []
for row in torch.from_numpy(observations):
    action, h = scopes[1]["actor"](row[None], h)
    actions.append(action[0].tolist())
save("torch.csv", actions)
