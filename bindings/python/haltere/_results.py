"""What calls return. The fields are the keys of each command's `--json`."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def build(kind: type[T], report: dict[str, Any]) -> T:
    """Make a result from a report. A field that the report lacks is None."""
    return kind(**{it.name: report.get(it.name) for it in dataclasses.fields(kind)})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Channel:
    """One number that a policy reads or commands. A limit of None is no limit."""

    name: str
    unit: str
    low: float | None
    high: float | None
    discrete: bool
    safe: float | None
    max_rate: float | None


@dataclass(frozen=True)
class Inspection:
    """What an image reads, does and costs. Cycles are modelled, for a Cortex-M4F."""

    id: str
    precision: str
    mapping: str
    period_us: int | None
    flash_bytes: int
    ram_bytes: int
    state_bytes: int
    worst_case_cycles: int
    mean_return: float | None
    needs: list[str]
    observations: list[Channel] = field(repr=False)
    actions: list[Channel] = field(repr=False)
    notes: list[str] = field(repr=False)
    layers: list[dict[str, Any]] = field(repr=False)
    precisions: dict[str, dict[str, int]] = field(repr=False)
    quantisation: dict[str, Any] | None = field(repr=False)


@dataclass(frozen=True)
class RunResult:
    """How episodes went behind the guard. `faults` counts those that ended disarmed."""

    env: str
    device: str
    policy: str
    episodes: int
    steps: int
    mean_return: float
    std_return: float
    success_rate: float | None
    faults: int
    saturated_steps: int
    steps_per_second: float
    worst_step_cycles: int | None
    verdicts: dict[str, float] | None = field(repr=False)
    returns: list[float] = field(repr=False)


@dataclass(frozen=True)
class LearnResult:
    """How learning went. `print` it for the command's own report."""

    env: str
    device: str
    policy: str | None
    learner: str
    steps: int
    return_before: float
    return_after: float
    return_while_learning: float | None
    success_rate: float | None
    faults: int
    adopted: bool
    solved: bool
    saved: bool
    ram_bytes: int
    episodes: list[dict[str, Any]] = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class TrainResult:
    """How training went. `policy` is the ONNX file."""

    task: str
    algorithm: str
    seed: int
    ending: str
    steps: int
    train_seconds: float
    mean_return: float
    best_steps: int
    unseen_return: float
    success_rate: float | None
    faults: int
    policy: Path


@dataclass(frozen=True)
class ShrinkResult:
    """The student beside its teacher. `policy` is its ONNX file."""

    hidden: list[int]
    kept_return: bool
    mean_return: float
    teacher_return: float
    worst_case_cycles: int
    teacher_cycles: int
    flash_bytes: int
    teacher_flash_bytes: int
    success_rate: float | None
    faults: int
    policy: Path


@dataclass(frozen=True)
class Stored:
    """The policy that a device now holds."""

    id: str
    flash_bytes: int
    slot_bytes: int
    can_roll_back: bool


@dataclass(frozen=True)
class Status:
    """What a device holds and is doing. From `mode` on, it needs firmware that drives a robot."""

    name: str
    policy: dict[str, Any] | None
    can_roll_back: bool
    slot_bytes: int
    memory_bytes: int
    features: list[str]
    updates: bool
    reset_cause: Any
    mode: str | None
    ramping: bool
    fault: str | None
    observations: list[str] | None
    actions: list[str] | None
    control: dict[str, Any] | None = field(repr=False)
