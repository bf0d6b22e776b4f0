"""Compiling, inspecting, running and learning, as the commands of those names do."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from . import _native
from ._arrays import as_rows
from ._device import Device, as_image
from ._errors import FileError, InputError
from ._native import Image
from ._progress import Listener
from ._results import Channel, Inspection, LearnResult, RunResult, build
from ._tasks import open_task

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

File: TypeAlias = str | PathLike[str]
Precision: TypeAlias = Literal["f32", "i16", "i8"]


def load(path: File) -> Image:
    """Read and verify an image."""
    if Path(path).suffix.lower() == ".onnx":
        raise FileError(f"{path} is an ONNX file, not an image", "use haltere.compile")
    return as_image(path)


def compile(
    onnx: File | bytes,
    *,
    spec: File | dict[str, Any] | None = None,
    env: Any = None,
    env_set: Mapping[str, Any] | None = None,
    precision: Precision | None = None,
    calibrate: File | ArrayLike | None = None,
    tolerance: float | None = None,
    output: str | None = None,
    deterministic: bool = False,
    by_position: bool = False,
    quiet: bool = False,
) -> Image:
    """Compile an ONNX policy, and check the image against the graph.

    `spec` is a TOML file or the same as a dict. `env`, a task's name or a Gymnasium object, gives
    what that leaves out, and is stepped for 100 episodes. `i16` and `i8` need it, or `calibrate`:
    a CSV file, or an array with a row for each step.
    """
    if calibrate is not None and not isinstance(calibrate, str | PathLike):
        calibrate = (as_rows(calibrate), [0])  # type: ignore[assignment]
    options = {
        "spec": None if spec is None else _native.Spec(spec),
        "precision": precision,
        "calibrate": calibrate,
        "tolerance": tolerance,
        "output": output,
        "deterministic": deterministic,
        "by_position": by_position,
    }
    with Listener("compile", quiet) as listener:
        task = None if env is None else open_task(env, env_set, None, listener)
        listener.progress(0, 1)
        image = _native.compile(onnx, options, task, True)
        for text in image.notes:
            listener.note(text)
    return image


def inspect(policy: Image | File) -> Inspection:
    """Say what an image, or an ONNX file, reads, does and costs."""
    report = json.loads(as_image(policy)._inspect())
    sides = {
        side: [build(Channel, it) for it in report[side]] for side in ("observations", "actions")
    }
    return build(Inspection, report | sides)


def run(
    policy: Image | File | None,
    env: Any,
    *,
    episodes: int = 100,
    seed: int = 0,
    device: Device | str = "host",
    env_set: Mapping[str, Any] | None = None,
    faults: str | Sequence[str] = (),
    quiet: bool = False,
) -> RunResult:
    """Control a task, by name or as a Gymnasium object, behind the robot's guard.

    `device` picks every action, and moves no actuator. With no `policy`, it uses its stored one.
    """
    check_counts(episodes=episodes, seed=seed)
    with Listener("run", quiet) as listener:
        image, task = prepare(policy, env, env_set, faults, listener)
        with opened(device, temporary=image is not None) as connected:
            report = connected._open.run(image, task, episodes, seed, listener)
    return build(RunResult, json.loads(report))


def learn(
    policy: Image | File | None,
    env: Any,
    *,
    steps: int,
    seed: int = 0,
    device: Device | str | None = None,
    env_set: Mapping[str, Any] | None = None,
    faults: str | Sequence[str] = (),
    episodes: int = 100,
    from_scratch: bool = False,
    resume: bool = False,
    save: bool | None = None,
    eval_every: int | None = None,
    stop_at: float | None = None,
    quiet: bool = False,
    **learner: Any,
) -> LearnResult:
    """Have a device adapt a policy to a task, or learn it from scratch. No actuator moves.

    Further keywords are the options of `haltere learn`, as in `bound=0.5` or `n_step=3`. What is
    learned stays on `device`. With none, a temporary one is used.
    """
    check_counts(steps=steps, episodes=episodes, seed=seed)
    options = {
        "steps": steps,
        "seed": seed,
        "from_scratch": from_scratch,
        "resume": resume,
        "save": save if device else False,
        "episodes": episodes,
        "eval_every": eval_every,
        "stop_at": stop_at,
        "learner": flags(learner),
    }
    with Listener("learn", quiet) as listener:
        image, task = prepare(policy, env, env_set, faults, listener)
        with opened(device or "host", temporary=device is None) as connected:
            report = connected._open.learn(image, task, options, listener)
    return build(LearnResult, json.loads(report))


def flags(options: Mapping[str, Any]) -> list[str]:
    """Write keywords as the command's options. A list repeats its option."""
    words = []
    for key, value in options.items():
        flag = f"--{key.replace('_', '-')}"
        value = value.tolist() if hasattr(value, "tolist") else value
        for item in value if isinstance(value, list | tuple) else [value]:
            if item is not None and item is not False:
                words.append(flag if item is True else f"{flag}={item}")
    return words


def check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not 0 <= count < 2 ** (64 if name == "seed" else 32):
            raise InputError(f"{name} cannot be {count}", "give a whole number from 0")


def prepare(
    policy: Image | File | None,
    env: Any,
    env_set: Mapping[str, Any] | None,
    faults: str | Sequence[str],
    listener: Listener,
) -> tuple[Image | None, _native.Task]:
    is_onnx = isinstance(policy, str | PathLike) and Path(policy).suffix.lower() == ".onnx"
    image = None if policy is None or is_onnx else as_image(policy)
    task = open_task(env, env_set, image, listener)
    if is_onnx:
        image = _native.compile(policy, {"spec": None}, task, False)  # type: ignore[arg-type]
        for text in image.notes:
            listener.note(text)
    return image, task.with_faults([faults] if isinstance(faults, str) else list(faults))


@contextmanager
def opened(device: Device | str, temporary: bool) -> Iterator[Device]:
    if isinstance(device, Device):
        yield device
    else:
        with Device(device, temporary=temporary) as connected:
            yield connected
