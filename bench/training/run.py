"""Training: returns beside RL Zoo's, speed beside Stable-Baselines3 and RLtools, and memory.

Usage: cargo xtask bench training [returns] [throughput] [target] [memory]
"""

import json
import sys
import tempfile
from statistics import median
from typing import Any

from bench.common import HALTERE, ROOT, output, run_parts, write_table
from bench.training import peers

PAGE = "training-results.md"
PENDULUM = "Pendulum-v1"
CAR = "MountainCarContinuous-v0"

# RL Baselines3 Zoo's published mean returns and step budgets.
ZOO = [
    ("CartPole-v1", "dqn", 500, 50_000),
    ("CartPole-v1", "a2c", 500, 500_000),
    ("CartPole-v1", "ppo", 500, 100_000),
    ("Acrobot-v1", "dqn", -77, 100_000),
    ("Acrobot-v1", "a2c", -83, 500_000),
    ("Acrobot-v1", "ppo", -74, 1_000_000),
    ("MountainCar-v0", "dqn", -101, 120_000),
    ("MountainCar-v0", "a2c", -111, 1_000_000),
    ("MountainCar-v0", "ppo", -110, 1_000_000),
    (PENDULUM, "a2c", -163, 1_000_000),
    (PENDULUM, "ppo", -172, 100_000),
    (PENDULUM, "ddpg", -152, 20_000),
    (PENDULUM, "td3", -152, 20_000),
    (PENDULUM, "sac", -157, 20_000),
    (CAR, "a2c", 91, 100_000),
    (CAR, "ppo", 88, 20_000),
    (CAR, "ddpg", 93, 300_000),
    (CAR, "td3", 93, 300_000),
    (CAR, "sac", 95, 50_000),
]
# What the Zoo has no figure for, and the return that counts as solved.
BEYOND_ZOO = [("CartPole-v1", "a3c", 475), (PENDULUM, "dqn", -200)]

PLAIN = (
    "hidden=64,64 critic_hidden=64,64 critic_activation=relu init_scale=1 reward_scale=1"
    " normalise_observations=false anneal=false learning_rate=0.001"
)
RLTOOLS_SETTINGS = {
    "sac": f"{PLAIN} steps=10000 envs=1 warmup=100 batch_size=100 update_period=1 policy_delay=1"
    " n_step=1 gamma=0.99 tau=0.005 critic_learning_rate=0.001 temperature=0.5"
    " temperature_learning_rate=0.001",
    "ppo": f"{PLAIN} steps=303104 envs=4 rollout_steps=1024 batch_size=256 epochs=2 gamma=0.9"
    " lambda=0.95 normalise_rewards=false initial_std=1",
}


def train(env: str, algorithm: str, seed: int, settings: str = "", *wrapper: str) -> Any:
    """The JSON that one run prints, or that the `wrapper` command around it does."""
    with tempfile.TemporaryDirectory() as out:
        command = [*wrapper, str(HALTERE), "train", env, "--algo", algorithm, "--seed", str(seed)]
        command += ["--out", out, "--json", *(f"--set={pair}" for pair in settings.split())]
        return json.loads(output(*command))


def middle(runs: list[dict[str, Any]], key: str) -> float:
    return float(median(run[key] for run in runs))


def returns() -> None:
    cells = [
        (env, algorithm, f"{zoo} at {budget:,}", zoo - 0.1 * abs(zoo), budget)
        for env, algorithm, zoo, budget in ZOO
    ]
    cells += [(env, algorithm, "", least, sys.maxsize) for env, algorithm, least in BEYOND_ZOO]
    rows = []
    for env, algorithm, zoo_text, least, budget in cells:
        runs = [train(env, algorithm, seed) for seed in range(5)]
        ours, steps = middle(runs, "unseen_return"), max(run["steps"] for run in runs)
        rows.append(
            [
                env,
                algorithm.upper(),
                zoo_text,
                f"{ours:.1f} at {steps:,}",
                f"{min(run['unseen_return'] for run in runs):.1f}",
                f"{least:.1f}, {'met' if ours >= least and steps <= budget else '**missed**'}",
                f"{middle(runs, 'cpu_seconds'):.1f}",
            ]
        )
    header = ["Task", "Algorithm", "RL Zoo", "haltere", "Worst seed", "Aim", "Seconds"]
    write_table(PAGE, "returns", header, rows)


def throughput() -> None:
    rows = []
    for algorithm, settings in RLTOOLS_SETTINGS.items():
        runs = [
            train(PENDULUM, algorithm, seed, f"{settings} eval_interval=1e9") for seed in range(3)
        ]
        ours = middle(runs, "cpu_seconds")
        rltools = middle([peers.rltools(algorithm, seed) for seed in range(3)], "cpu_seconds")
        sb3 = peers.stable_baselines(algorithm)
        times = [f"{seconds:.2f}" for seconds in (ours, rltools, sb3)]
        rows.append([algorithm.upper(), *times, f"{rltools / ours:.2f}×", f"{sb3 / ours:.0f}×"])
    header = [
        "Algorithm",
        "haltere",
        "RLtools",
        "SB3",
        "Speed against RLtools",
        "Speed against SB3",
    ]
    write_table(PAGE, "throughput", header, rows)


def target() -> None:
    def describe(runs: list[dict[str, Any]]) -> tuple[float, str]:
        times = [run["cpu_seconds"] if run["ending"] == "reached" else float("inf") for run in runs]
        text = f"{median(times):.3f} ({min(times):.2f} to {max(times):.2f})"
        return median(times), f"{text}, {middle(runs, 'steps'):,.0f} steps"

    rows = []
    for algorithm in ["sac", "td3", "ppo"]:
        ours, our_text = describe(
            [train(PENDULUM, algorithm, seed, "stop_at=-200") for seed in range(10)]
        )
        theirs, their_text = describe([peers.rltools(algorithm, seed, -200) for seed in range(10)])
        rows.append([algorithm.upper(), our_text, their_text, f"{ours / theirs:.2f}"])
    write_table(PAGE, "target", ["Algorithm", "haltere", "RLtools", "Share of their time"], rows)


def memory() -> None:
    # A child's peak counts the process that forked it, so a small one must stand between.
    probe = [sys.executable, str(ROOT / "tests/python/peak_memory.py")]
    rows = []
    for env, algorithm in [
        (PENDULUM, "sac"),
        (PENDULUM, "ppo"),
        ("CartPole-v1", "dqn"),
        ("CartPole-v1", "a3c"),
    ]:
        steps = train(env, algorithm, 0)["steps"]
        peaks = [
            train(env, algorithm, 0, f"steps={count}", *probe) for count in (steps, 10 * steps)
        ]
        rows.append([env, algorithm.upper(), *(f"{peak / 1024:.1f}" for peak in peaks)])
    write_table(
        PAGE, "memory", ["Task", "Algorithm", "The preset's steps", "Ten times as many"], rows
    )


if __name__ == "__main__":
    run_parts(returns, throughput, target, memory)
