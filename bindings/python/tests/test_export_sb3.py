"""Exports from Stable-Baselines3, against its own `predict` behind the user's own wrappers."""

import copy
import pickle

import gymnasium as gym
import haltere
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecNormalize

torch.set_num_threads(1)
BOX = spaces.Box(np.float32([-1, 0]), np.float32([3, 10]))
DICT = spaces.Dict(speed=spaces.Box(-9, 9, (3,)), angle=spaces.Box(-2, 5, (1,)))


class Plant(gym.Env):
    """Gives random observations, and keeps what passed."""

    def __init__(self, observations=None, actions=BOX):
        self.observation_space = copy.deepcopy(observations or spaces.Box(-3, 7, (4,)))
        self.action_space = actions
        self.observation_space.seed(0)

    def reset(self, *, seed=None, options=None):
        self.steps, self.seen = 0, self.observation_space.sample()
        return self.seen, {}

    def step(self, action):
        self.steps, self.command, self.seen = (
            self.steps + 1,
            action,
            self.observation_space.sample(),
        )
        return self.seen, 1.0, self.steps == 11, False, {}


def trained(kind, env, policy=None, **settings):
    policy = policy or ("MultiInput" if isinstance(env.observation_space, spaces.Dict) else "Mlp")
    policy += "LstmPolicy" if kind is RecurrentPPO else "Policy"
    brief = (
        {"n_steps": 32}
        if kind in (A2C, PPO, RecurrentPPO)
        else {"learning_starts": 28, "buffer_size": 99}
    )
    brief |= {"batch_size": 16} if kind is not A2C else {}
    model = kind(policy, env, seed=0, device="cpu", **brief, **settings)
    if isinstance(env, VecFrameStack):
        # A replay buffer would take the observations from before the stacking.
        model._vec_normalize_env = None
    model.learn(32)
    if hasattr(model.policy, "action_net"):
        # Large enough that some actions are clipped.
        model.policy.action_net.weight.data *= 200
    return model


def assert_acts_alike(model, plant, **options):
    """Steps the user's own wrappers, which the export's check does not."""
    env = model.get_env()
    policy = haltere.Policy(haltere.export(model, **options))
    for layer in haltere._wrappers.layers(env):
        layer.training = layer._update_running_mean = False
    seen, state, done, commands = env.reset(), None, np.ones(env.num_envs, bool), []
    for _ in range(30):
        got = policy.step(plant.seen)
        action, state = model.predict(seen, state, done, deterministic=True)
        seen, _, done, _ = env.step(action)
        np.testing.assert_allclose(np.ravel(got), np.ravel(plant.command), atol=1e-3)
        commands.append(got)
        if done[0]:
            policy.reset()
    return np.array(commands)


def normalised_then_stacked(env):
    return VecFrameStack(VecNormalize(env, clip_obs=1.2), 3)


def stacked_then_normalised(env):
    return VecNormalize(VecFrameStack(env, 3), clip_obs=1.2)


@pytest.mark.parametrize("kind", [PPO, A2C, SAC, TD3, DDPG, DQN, RecurrentPPO])
@pytest.mark.parametrize(
    ("wrap", "space"), [(normalised_then_stacked, None), (stacked_then_normalised, DICT)]
)
def test_each_algorithm_with_its_wrappers(kind, wrap, space):
    plant = Plant(space, spaces.Discrete(5) if kind is DQN else BOX)
    model = trained(
        kind, wrap(DummyVecEnv([lambda: plant, lambda: Plant(space, plant.action_space)]))
    )
    assert len(np.unique(assert_acts_alike(model, plant))) > 1


@pytest.mark.parametrize(
    ("observations", "actions", "settings"),
    [
        (spaces.Discrete(6), spaces.MultiDiscrete([3, 4]), {}),
        (spaces.MultiDiscrete([3, 2]), spaces.MultiBinary(3), {}),
        (
            spaces.Dict(gear=spaces.Discrete(3), grid=spaces.Box(0, 1, (2, 3))),
            spaces.Discrete(3),
            {},
        ),
        (None, BOX, {"use_sde": True, "policy_kwargs": {"squash_output": True}}),
        (spaces.Box(0, 255, (36, 36, 1), np.uint8), BOX, {"policy": "Cnn"}),
    ],
)
def test_each_kind_of_space(observations, actions, settings):
    plant = Plant(observations, actions)
    assert_acts_alike(trained(PPO, plant, **settings), plant)


@pytest.mark.parametrize(
    ("space", "wrap"),
    [
        (None, lambda it: wrappers.ClipAction(wrappers.NormalizeObservation(it))),
        (None, lambda it: wrappers.RescaleAction(wrappers.RescaleObservation(it, -1, 1), -1, 1)),
        (None, lambda it: wrappers.NormalizeReward(wrappers.FrameStackObservation(it, 3))),
        (None, lambda it: wrappers.FrameStackObservation(it, 2, padding_type="zero")),
        (None, lambda it: wrappers.DiscretizeAction(it, 3)),
        (None, lambda it: wrappers.DiscretizeAction(it, 3, multidiscrete=True)),
        (None, lambda it: wrappers.TransformObservation(it, lambda x: np.clip(x, -1, 1), None)),
        (None, lambda it: wrappers.TransformAction(it, lambda x: np.float32([0.5, 0.9]) * x, None)),
        (DICT, lambda it: wrappers.FlattenObservation(it)),
        (DICT, lambda it: wrappers.FilterObservation(it, ["speed"])),
    ],
)
def test_gymnasiums_own_wrappers(space, wrap):
    env = wrap(plant := Plant(space))
    if isinstance(env, wrappers.ClipAction):
        env.action_space = spaces.Box(-20, 20, (2,))
    assert_acts_alike(trained(PPO, env), plant)


class Doubled(gym.ObservationWrapper):
    def observation(self, observation):
        return 2 * observation


class Bonus(gym.RewardWrapper):
    def reward(self, reward):
        return reward + 1


def test_an_unknown_wrapper_is_named_and_may_be_called_part_of_the_plant():
    model = trained(PPO, Bonus(Doubled(Plant())))
    with pytest.raises(haltere.ExportError, match="wrapper Doubled"):
        haltere.export(model)
    policy = haltere.Policy(haltere.export(model, plant_wrappers=[Doubled]))
    seen = np.float32([0.1, 0.2, 0.3, 0.4])
    np.testing.assert_allclose(
        policy.step(seen), model.predict(seen, deterministic=True)[0], atol=1e-4
    )


def test_a_function_that_branches_is_refused_however_rarely_it_does():
    env = wrappers.TransformObservation(Plant(), lambda x: x * 0 if x[0] > 99 else x, None)
    with pytest.raises(haltere.ExportError, match="TransformObservation"):
        haltere.export(trained(PPO, env))


def test_a_wrapper_that_is_left_out_is_noticed():
    model = trained(PPO, VecNormalize(DummyVecEnv([Plant])))
    model.save("model.zip")
    for lacking in (model, PPO.load("model.zip")):
        with pytest.raises(haltere.ExportError, match="VecNormalize"):
            haltere.export(lacking, env=Plant())
    with pytest.raises(haltere.InputError, match="no environment"):
        haltere.export(PPO.load("model.zip"))
    trained(SAC, wrappers.RescaleAction(Plant(), -1, 1)).save("model.zip")
    with pytest.raises(haltere.ExportError, match="every wrapper"):
        haltere.export(SAC.load("model.zip"), env=Plant())


def test_the_check_fails_when_predict_does_what_tracing_cannot_see():
    class Trimmed(PPO):
        def predict(self, *arguments, **options):
            action, state = super().predict(*arguments, **options)
            return action * 0.99, state

    model = Trimmed("MlpPolicy", Plant(actions=spaces.Box(1, 3, (1,))), seed=0)
    model.policy.action_net.bias.data += 2
    with pytest.raises(haltere.ExportError, match="differs from Trimmed"):
        haltere.export(model)


def test_recorded_observations_spare_the_plant_and_nothing_is_changed():
    plant = Plant(DICT)
    model = trained(SAC, normalised_then_stacked(DummyVecEnv([lambda: plant])))
    model.policy.set_training_mode(True)
    env = model.get_env()

    def state():
        weights = {key: it.numpy() for key, it in model.policy.state_dict().items()}
        stacks = [it.stacked_obs for it in env.stacked_obs.sub_stacked_observations.values()]
        statistics = [getattr(env.venv, it) for it in ("obs_rms", "ret_rms", "returns", "training")]
        return pickle.dumps((weights, model.policy.training, statistics, stacks))

    before, steps = state(), plant.steps
    recorded = [DICT.sample() for _ in range(64)]
    image = haltere.export(model, observations=recorded)
    assert plant.steps == steps
    columns = {key: np.array([step[key] for step in recorded]) for key in DICT}
    assert image == haltere.export(model, observations=columns) == haltere.export(model)
    assert state() == before
    with pytest.raises(haltere.InputError, match="raw"):
        haltere.export(model, observations=np.zeros((9, 12)))


def test_a_spec_names_and_limits_but_cannot_normalise_twice():
    model = trained(PPO, VecNormalize(DummyVecEnv([Plant])))
    spec = {"period_s": 0.01, "action": {"names": ["left", "right"], "safe": np.zeros(2)}}
    image = haltere.export(model, spec=spec, precision="i16")
    found = haltere.inspect(image)
    assert (found.precision, found.period_us, found.actions[1].name, found.actions[1].high) == (
        "i16",
        10_000,
        "right",
        10,
    )
    with pytest.raises(haltere.ExportError, match="observation.mean"):
        haltere.export(model, spec={"observation": {"mean": 1}})


def test_processes_are_looked_into():
    env = make_vec_env(
        "Pendulum-v1", 2, vec_env_cls=SubprocVecEnv, vec_env_kwargs={"start_method": "fork"}
    )
    image = haltere.export(trained(PPO, VecNormalize(env)))
    assert (image.action_names, image.period_s) == (["torque"], 0.05)
    env.close()
    env = SubprocVecEnv([lambda: Doubled(Plant())], "fork")
    with pytest.raises(haltere.ExportError, match="Doubled"):
        haltere.export(trained(PPO, env))
    env.close()


def test_run_does_not_apply_built_in_wrappers_twice():
    env = VecNormalize(
        make_vec_env("Pendulum-v1", wrapper_class=lambda it: wrappers.RescaleAction(it, -1, 1))
    )
    image = haltere.export(trained(PPO, env))
    returns = [haltere.run(image, it, episodes=2).returns for it in (env, gym.make("Pendulum-v1"))]
    assert returns[0] == returns[1]


def test_statistics_and_spaces_must_be_those_of_training():
    model = trained(SAC, VecNormalize(DummyVecEnv([Plant])))
    model.save("sac")
    for given in (model, SAC.load("sac")):
        with pytest.raises(haltere.ExportError, match="statistics in `env`"):
            haltere.export(given, VecNormalize(DummyVecEnv([Plant]), training=False))
    with pytest.raises(haltere.ExportError, match="but `env` has"):
        haltere.export(SAC.load("sac"), Plant(spaces.Box(-1, 1, (4,))))
    haltere.export(trained(PPO, VecNormalize(DummyVecEnv([Plant]), norm_obs=False)), Plant())


def test_the_check_keeps_to_the_time_limit():
    class Short(Plant):
        def step(self, action):
            assert self.steps < 5
            return super().step(action)

    haltere.export(trained(PPO, wrappers.TimeLimit(Short(), 5)))


def test_run_takes_off_only_what_is_built_in():
    env = wrappers.RescaleAction(Plant(), np.float32(-1), np.float32(1))
    spec = {"about": "v2", "observation": {"names": list("abcd")}, "action": {"names": list("xy")}}
    image = haltere.export(trained(PPO, env), spec=spec)
    doubled = wrappers.TransformReward(wrappers.TimeLimit(env, 4), lambda reward: 2 * reward)
    assert haltere.run(image, doubled, episodes=1).mean_return == 8
    assert haltere.run(image, env, episodes=1).mean_return == 11
    with pytest.raises(haltere.InputError, match="DelayObservation"):
        haltere.run(image, wrappers.DelayObservation(env, 2))


def test_a_wrapper_of_observations_does_not_settle_a_modules_mapping():
    module = torch.nn.Sequential(torch.nn.Linear(4, 2), torch.nn.Tanh())
    env = wrappers.DtypeObservation(Plant(), np.float32)
    with pytest.raises(haltere.ExportError, match="becomes an action"):
        haltere.export(module, env)
    images = [
        haltere.export(module, it, spec={"action": {"mapping": "scale"}}) for it in (env, Plant())
    ]
    np.testing.assert_allclose(*(haltere.Policy(it).step(np.ones(4)) for it in images), atol=1e-5)
