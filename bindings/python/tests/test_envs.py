"""The built-in tasks, as Gymnasium environments."""

import subprocess
import sys

import gymnasium as gym
import haltere
import numpy as np
import pytest
from conftest import CHECKOUT
from gymnasium.utils.env_checker import check_env

NAMES = [name for name in gym.registry if name.startswith("haltere/")]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_each_passes_gymnasiums_checks_and_its_vector_form_agrees(name):
    check_env(gym.make(name).unwrapped)
    single, vector = gym.make(name, max_episode_steps=7), gym.make_vec(name, 3, max_episode_steps=7)
    assert isinstance(vector, haltere.envs.TaskVectorEnv)
    assert np.array_equal(single.reset(seed=5)[0], vector.reset(seed=5)[0][0])
    is_over = False
    while not is_over:
        actions = vector.action_space.sample()
        seen, reward, terminated, truncated, _ = single.step(actions[0])
        rows, rewards, terminations, truncations, infos = vector.step(actions)
        is_over = terminated or truncated
        assert (
            rows.shape == vector.observation_space.shape
            and rows.dtype == vector.observation_space.dtype
        )
        assert np.array_equal(seen, infos["final_obs"][0] if is_over else rows[0])
        assert (reward, terminated, is_over) == (
            rewards[0],
            terminations[0],
            terminations[0] or truncations[0],
        )


@pytest.mark.parametrize("imports", ["gymnasium", "haltere, gymnasium", "gymnasium, haltere"])
def test_they_are_registered_in_any_order_of_imports(imports):
    script = f"import {imports}; gymnasium.make('haltere:Quadrotor-v0').reset()"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(NAMES) == 9


def test_a_policy_flies_there_as_it_does_in_run():
    image = haltere.compile(CHECKOUT / "models/quadrotor/policy.onnx")
    env, policy, info = gym.make("haltere:Quadrotor-v0"), haltere.Policy(image), {}
    seen = env.reset(seed=0)[0]
    for _ in range(env.spec.max_episode_steps):
        seen, _, terminated, _, info = env.step(policy.step(seen))
        assert not terminated
    assert info == {"is_success": True}
    heavy = gym.make("haltere:Quadrotor-v0", mass=1.2)
    by_name = haltere.run(image, "Quadrotor", env_set={"mass": 1.2}, episodes=3)
    assert haltere.run(image, heavy, episodes=3).returns == by_name.returns
