"""Learning on the device: returns over seeds, the return paid meanwhile, and cycles a step."""

import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from bench.common import ROOT, cycles, haltere, output, write_table

PAGE = "learning.md"
SEEDS = range(20)
POLICIES = {"Pendulum-v1": "sb3-sac-pendulum", "CartPole-v1": "sb3-ppo-cartpole"}
FAULTS = [
    ("Pendulum-v1", "length=1.4"),
    ("Pendulum-v1", "angle_offset=0.5"),
    ("CartPole-v1", "length=1.5"),
    ("Pendulum-v1", "mass=1.5"),
    ("Pendulum-v1", "gain=0.6"),
    ("Pendulum-v1", None),
    ("CartPole-v1", None),
]
FROM_SCRATCH = [
    ("CliffWalking-v1", 10_000),
    ("FrozenLake-v1", 10_000),
    ("MountainCar-v0", 100_000),
    ("Acrobot-v1", 100_000),
    ("CartPole-v1", 100_000),
    ("Pendulum-v1", 100_000),
]
# In the order of the cases in firmware/bench/src/bin/learn-step.rs.
STEPS = [
    ("`QLearning`: a table of 4 actions", "table_step", 300),
    ("`QLearning`: 8 hashed tilings over 3 inputs, 3 actions", "tiles_step", 300),
    ("`Learner`: that table, one-step Q", "learner_step", 100),
    ("`Learner`: 8 tilings over 3 inputs, one-step Q", "learner_step", 100),
    ("`Learner`: adapting, 3 inputs, with updates deferred", "learner_step", 300),
    ("`Learner`: adapting, 3 inputs, with its update and 8 replays", "learner_step", 50),
    ("`Learner`: Sarsa(λ) from scratch, 2 inputs", "learner_step", 50),
]


def learn(task: str, steps: int, *arguments: object) -> list[Any]:
    """Learn once for each seed, and leave the user's devices alone."""
    common = ["learn", "--env", task, "--steps", steps, "--no-save", *arguments]
    return [haltere(*common, "--seed", seed) for seed in SEEDS]


def middle(runs: list[Any], key: str) -> str:
    """Format the median of one figure."""
    value = median(run[key] for run in runs)
    return f"{value:.2f}" if abs(value) < 2 else f"{value:.0f}"


def adapting(task: str, fault: str | None) -> list[object]:
    """Make the row for one fault."""
    policy = ROOT / "tests/cases" / POLICIES[task] / "policy.onnx"
    runs = learn(task, 30_000, policy, *(["--env-set", fault] if fault else []))
    healthy = [haltere("run", policy, "--env", task, "--seed", seed) for seed in SEEDS]
    returns = [(run["return_before"], run["return_after"]) for run in runs]
    won = [
        (after - before) / (well["mean_return"] - before)
        for (before, after), well in zip(returns, healthy, strict=True)
        if fault
    ]
    unharmed = sum(after >= before - 0.05 * abs(before) for before, after in returns)
    return [
        task,
        f"`{fault}`" if fault else "none",
        *(middle(runs, f"return_{when}") for when in ("before", "while_learning", "after")),
        f"{median(won):.0%}" if won else "",
        sum(run["adopted"] for run in runs),
        unharmed,
        f"{runs[0]['ram_bytes']:,}",
    ]


def from_scratch(task: str, steps: int) -> list[object]:
    """Make the row for one task."""
    runs = learn(task, steps, "--from-scratch")
    worst = min(runs, key=lambda run: run["return_after"])
    returns = [middle(runs, "return_while_learning"), middle(runs, "return_after")]
    ram = f"{runs[0]['ram_bytes']:,}"
    return [task, f"{steps:,}", *returns, middle([worst], "return_after"), ram]


def step_cycles(case: int, folder: Path) -> list[object]:
    """Make the row for one kind of step."""
    title, function, calls = STEPS[case]
    choice, elf = folder / "case.csv", folder / "learn.elf"
    choice.write_text(f"{case}\n")
    # The program reads no image, so any file will do for one.
    build = ["cargo", "xtask", "bench-elf", "--program=learn-step", f"--output={elf}"]
    output(*build, choice, choice)
    counts = cycles(elf, function, "mps2-an386", "--calls", str(calls))["cycles"]
    return [title, f"{counts['median']:,}", f"{counts['max']:,}"]


def main() -> None:
    """Write the three tables."""
    returns = ["Before", "While learning", "After", "Won back"]
    header = ["Task", "Fault", *returns, "Seeds adopted", "Seeds unharmed", "RAM, bytes"]
    write_table(PAGE, "adapting", header, [adapting(*case) for case in FAULTS])
    header = ["Task", "Steps", "While learning", "After", "Worst seed", "RAM, bytes"]
    write_table(PAGE, "from-scratch", header, [from_scratch(*case) for case in FROM_SCRATCH])
    with tempfile.TemporaryDirectory() as folder:
        rows = [step_cycles(case, Path(folder)) for case in range(len(STEPS))]
    write_table(PAGE, "learning-cycles", ["Step", "Median", "Most"], rows)


if __name__ == "__main__":
    main()
