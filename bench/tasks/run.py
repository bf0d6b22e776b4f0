"""Users' own kinds of task: Gymnasium, driving, flight, randomised plants and shrinking.

Usage: cargo xtask bench tasks [bridge] [physics] [driving] [flight] [memory] [shrinking]
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from bench.common import ROOT, haltere, run_parts, write_table
from bench.training import peers
from bench.training.run import RLTOOLS_SETTINGS

PAGE = "task-results.md"
SEEDS = range(3)
# No training run is evaluated on these episodes.
UNSEEN = ("--episodes", 500, "--seed", 77)
RUNS = tempfile.TemporaryDirectory()
os.environ.update(HALTERE_PYTHON=sys.executable, HALTERE_HOME=RUNS.name)


def train(env: str, *options: object) -> Any:
    """One run's report, with the seconds that the whole command took."""
    started = time.perf_counter()
    report = haltere("train", env, "--out", tempfile.mkdtemp(dir=RUNS.name), *options)
    return report | {"seconds": time.perf_counter() - started}


def train_each_seed(env: str, *options: object) -> list[Any]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda seed: train(env, "--seed", seed, *options), SEEDS))


def each(option: str, pairs: str) -> list[str]:
    return [f"--{option}={pair}" for pair in pairs.split()]


def listed(values: Iterable[float], form: str) -> str:
    return ", ".join(format(value, form) for value in values)


def seconds(runs: list[Any]) -> str:
    return f"{median(run['seconds'] for run in runs):.0f}"


def bridge() -> None:
    env = "gym:Pendulum-v1"
    equal = each("set", RLTOOLS_SETTINGS["sac"])
    runs = [train(env, "--algo=sac", "--seed", seed, *equal) for seed in SEEDS]
    started = time.perf_counter()
    peers.stable_baselines("sac")
    theirs = time.perf_counter() - started
    learning, whole = (median(run[key] for run in runs) for key in ("train_seconds", "seconds"))
    row = [
        listed((run["unseen_return"] for run in runs), ".0f"),
        f"{theirs:.1f}",
        f"{learning:.1f} ({theirs / learning:.1f}×)",
        f"{whole:.1f} ({theirs / whole:.1f}×)",
    ]
    write_table(PAGE, "bridge", ["Return", "SB3", "haltere, learning", "Whole command"], [row])


def physics() -> None:
    rows = []
    for name, solved_at, goal in [("InvertedPendulum-v5", 950, 1000), ("LunarLander-v3", 200, 250)]:
        runs = train_each_seed(f"gym:{name}", "--algo=ppo", f"--stop-at={goal}")
        returns = listed((run["unseen_return"] for run in runs), ".0f")
        steps = listed((run["steps"] / 1000 for run in runs), ".0f")
        rows.append([name, solved_at, goal, returns, steps, seconds(runs)])
    header = ["Task", "Solved at", "`--stop-at`", "Return", "Thousand steps", "Seconds"]
    write_table(PAGE, "physics", header, rows)


def driving() -> None:
    def drive(policy: object, junction: str = "") -> Any:
        return haltere("run", policy, "--env=Intersection", *UNSEEN, *each("env-set", junction))

    rows = []
    for algorithm in ["sac", "td3", "ppo", "dqn"]:
        runs = train_each_seed("Intersection", "--algo", algorithm)
        rates = listed((drive(run["policy"])["success_rate"] for run in runs), ".1%")
        rows.append([algorithm.upper(), rates, seconds(runs)])
    write_table(PAGE, "driving", ["Algorithm", "Success", "Seconds"], rows)

    verdicts, rows = ["success", "collision", "off_road", "timeout"], []
    for junction in ["density=medium", "density=low", "density=high", "shape=t-junction"]:
        rates = drive(ROOT / "models/intersection/policy.onnx", junction)["verdicts"]
        cells = [f"{rates.get(verdict, 0):.1%}" for verdict in verdicts]
        rows.append([f"`{junction}`", *cells])
    write_table(PAGE, "junctions", ["Junction", *(f"`{name}`" for name in verdicts)], rows)


def flight() -> None:
    def fly(policy: str, mass: float) -> float:
        options = ["--precision=i16", "--device=qemu:m4", f"--env-set=mass={mass}"]
        report = haltere("run", policy, "--env=Quadrotor", "--episodes=100", "--seed=77", *options)
        return float(report["success_rate"])

    runs = train_each_seed("Quadrotor")
    rates = [listed((fly(run["policy"], mass) for run in runs), ".0%") for mass in (1, 1.2)]
    write_table(PAGE, "flight", ["Nominal mass", "20% more", "Seconds"], [[*rates, seconds(runs)]])


def memory() -> None:
    varied = "angle_offset=-0.6..0.6 gain=0.8..1.2 delay=0..2"
    plants = ["", "angle_offset=0.5", "angle_offset=-0.5 gain=0.8 delay=2"]
    patient = (
        "steps=2e6 eval_interval=1e5 gamma=0.97 lambda=0.9 learning_rate=0.001 rollout_steps=128"
        " batch_size=512 critic_hidden=64,64 entropy_weight=0.003"
    )
    rows = []
    for name, ranges, settings in [
        ("Nominal", "", ""),
        ("Randomised", varied, ""),
        ("Randomised, `history=4`", varied, "history=4 previous_action=true"),
        ("Randomised, `gru_units=32`", varied, "gru_units=32 previous_action=true"),
    ]:
        options = [
            *each("env-set", ranges),
            *each("set", f"{patient} {settings}"),
        ]
        runs = train_each_seed("Pendulum-v1", "--algo=ppo", *options)
        cells = []
        for plant in plants:
            trial = ["--env=Pendulum-v1", *UNSEEN, *each("env-set", plant)]
            reports = [haltere("run", run["policy"], *trial) for run in runs]
            cells.append(listed((report["mean_return"] for report in reports), ".0f"))
        cycles = haltere("inspect", runs[0]["policy"])["worst_case_cycles"]
        rows.append([name, *cells, f"{cycles:,}", seconds(runs)])
    names = [f"`{plant}`" if plant else "Nominal plant" for plant in plants]
    write_table(PAGE, "memory", ["Training", *names, "Modelled cycles", "Seconds"], rows)


def shrinking() -> None:
    large = each("set", "hidden=400,300 learning_rate=0.001 eval_interval=2000")
    rows = []
    for run in train_each_seed("Pendulum-v1", "--algo=td3", *large):
        out = Path(run["policy"]).with_name("small")
        report = haltere("shrink", run["policy"], "--env=Pendulum-v1", "--out", out)
        before, after = (
            haltere("run", policy, "--env=Pendulum-v1", *UNSEEN)["mean_return"]
            for policy in (run["policy"], out / "policy.onnx")
        )
        costs = report["teacher_cycles"], report["worst_case_cycles"]
        rows.append(
            [
                "-".join(map(str, report["hidden"])),
                f"{costs[0]:,} to {costs[1]:,} ({costs[0] / costs[1]:.0f}×)",
                f"{before:.1f} to {after:.1f}",
                f"{report['train_seconds']:.0f}",
            ]
        )
    write_table(PAGE, "shrinking", ["Student", "Modelled cycles", "Return", "Seconds"], rows)


if __name__ == "__main__":
    run_parts(bridge, physics, driving, flight, memory, shrinking)
