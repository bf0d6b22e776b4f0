"""Training and shrinking, which `haltere-train` does in a process of its own."""

from __future__ import annotations

import json
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ._calls import File, flags
from ._errors import HaltereError, InputError
from ._native import Image
from ._progress import Listener
from ._results import ShrinkResult, TrainResult, build
from ._tasks import settings as task_settings


def train(
    env: str,
    *,
    out: File,
    algo: str | None = None,
    seed: int | None = None,
    steps: int | None = None,
    stop_at: float | None = None,
    config: File | None = None,
    settings: Mapping[str, Any] | None = None,
    env_set: Mapping[str, Any] | None = None,
    faults: str | Sequence[str] = (),
    resume: bool = False,
    overwrite: bool = False,
    arguments: Sequence[str] = (),
    quiet: bool = False,
) -> TrainResult:
    """Train a policy on a named task, into the folder `out`. Ctrl-C leaves a run to `resume`.

    `settings` are those of `--set`, and `arguments` go to `haltere train` as they are.
    """
    options = {
        "out": out,
        "algo": algo,
        "seed": seed,
        "steps": steps,
        "stop_at": stop_at,
        "config": config,
        "set": [f"{key}={setting(value)}" for key, value in (settings or {}).items()],
        "env_set": task_settings(env_set),
        "fault": faults,
        "resume": resume,
        "overwrite": overwrite,
    }
    report = hand_over("train", [*flags(options), *arguments, "--", named(env)], quiet)
    return build(TrainResult, report | {"policy": Path(report["policy"])})


def shrink(
    policy: Image | File,
    env: str,
    *,
    out: File,
    tolerance: float | None = None,
    max_cycles: int | None = None,
    max_flash: int | None = None,
    env_set: Mapping[str, Any] | None = None,
    faults: str | Sequence[str] = (),
    seed: int | None = None,
    overwrite: bool = False,
    quiet: bool = False,
    **more: Any,
) -> ShrinkResult:
    """Distil a policy into the smallest network that keeps its return, or fits a budget.

    Further keywords are the options of `haltere shrink`, as in `history=4`.
    """
    import tempfile

    options = {
        "env": named(env),
        "out": out,
        "tolerance": tolerance,
        "max_cycles": max_cycles,
        "max_flash": max_flash,
        "env_set": task_settings(env_set),
        "fault": faults,
        "seed": seed,
        "overwrite": overwrite,
    }
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(policy, Image):
            policy.save(teacher := Path(folder) / "teacher.hlt")
            policy = teacher
        report = hand_over("shrink", [*flags(options | more), "--", str(policy)], quiet)
    return build(
        ShrinkResult, report | report.get("student", {}) | {"policy": Path(out) / "policy.onnx"}
    )


def setting(value: Any) -> str:
    return json.dumps(value) if isinstance(value, bool | list | tuple) else str(value)


def named(env: object) -> str:
    if not isinstance(env, str):
        problem = "the trainer makes its own copies of the task, so it needs a name"
        raise InputError(problem, 'register the environment, and give "gym:MODULE:ID"')
    return env


def hand_over(command: str, arguments: list[str], quiet: bool) -> dict[str, Any]:
    """Run the command, pass on what it says, and return its report."""
    import subprocess
    import tempfile

    words = [sys.executable, "-m", "haltere", command, "--json", *arguments]
    said, listener = "", Listener(command, quiet)
    # In a session of its own it gets Ctrl-C once, from here, and so stops with a checkpoint.
    with (
        tempfile.TemporaryFile() as report,
        subprocess.Popen(
            words, stdout=report, stderr=subprocess.PIPE, text=True, start_new_session=True
        ) as child,
    ):
        try:
            for line in child.stderr or ():
                if said or line.startswith("error: "):
                    said += line
                else:
                    listener.say(line.rstrip("\n"))
        except BaseException:
            child.send_signal(signal.SIGINT)
            child.communicate()
            raise
        if child.wait() == 0:
            report.seek(0)
            return json.load(report)  # type: ignore[no-any-return]
    message, _, hint = said.removeprefix("error: ").strip().partition("\nhint: ")
    raise HaltereError(message or f"haltere {command} ended with {child.returncode}", hint or None)
