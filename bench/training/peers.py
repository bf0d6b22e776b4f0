"""The other trainers, on one thread each. Their code stays in a cache."""

import json
import os
import subprocess
import time
from functools import cache
from pathlib import Path
from typing import Any

from bench.common import ROOT, rltools_headers

PROGRAMS = ROOT / "target/bench/training"
FLAGS = [
    *("-std=c++17", "-O3", "-march=native", "-ffast-math", "-DNDEBUG"),
    *("-DRL_TOOLS_BACKEND_ENABLE_OPENBLAS", "-DRL_TOOLS_DISABLE_UNALIGNED_MEMORY_ALLOCATIONS"),
]


@cache
def rltools_program(algorithm: str) -> Path:
    PROGRAMS.mkdir(parents=True, exist_ok=True)
    source, program = Path(__file__).with_name("rltools.cpp"), PROGRAMS / f"rltools-{algorithm}"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        compiler = ["g++", *FLAGS, f"-DBENCH_{algorithm.upper()}", f"-I{rltools_headers()}"]
        subprocess.run([*compiler, source, "-o", program, "-lopenblas"], check=True)
    return program


@cache
def evaluation_starts() -> bytes:
    build = [
        "cargo",
        "build",
        "--quiet",
        "--release",
        "--workspace",
        "--example",
        "evaluation-starts",
    ]
    subprocess.run(build, check=True)
    return subprocess.check_output("target/release/examples/evaluation-starts")


def rltools(algorithm: str, seed: int, target: float | None = None) -> Any:
    """One run to its last step, or until it earns `target` on haltere's evaluation episodes."""
    command = [
        str(rltools_program(algorithm)),
        str(seed),
        *([] if target is None else [str(target)]),
    ]
    starts = b"" if target is None else evaluation_starts()
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output(command, input=starts, env=environment))


def stable_baselines(algorithm: str) -> float:
    """The processor seconds of one run at RLtools' settings."""
    import torch
    from stable_baselines3 import PPO, SAC
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)
    common: dict[str, Any] = {
        "policy": "MlpPolicy",
        "policy_kwargs": {"net_arch": [64, 64], "activation_fn": torch.nn.ReLU},
        "learning_rate": 0.001,
        "seed": 0,
        "device": "cpu",
    }
    model: PPO | SAC
    if algorithm == "sac":
        model, steps = SAC(env="Pendulum-v1", batch_size=100, learning_starts=100, **common), 10_000
    else:
        env = make_vec_env("Pendulum-v1", 4)
        model, steps = (
            PPO(env=env, n_steps=1024, batch_size=256, n_epochs=2, gamma=0.9, **common),
            300_000,
        )
    started = time.process_time()
    model.learn(steps)
    return time.process_time() - started
