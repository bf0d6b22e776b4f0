"""Take a reinforcement-learning policy to a microcontroller, and run it behind a guard."""

from . import _registration
from ._calls import compile, inspect, learn, load, run
from ._device import Device
from ._errors import (
    DeviceError,
    ExportError,
    FileError,
    HaltereError,
    InputError,
    PolicyError,
    TaskError,
)
from ._export import export
from ._native import VERSION as __version__
from ._native import BatchPolicy, GuardedPolicy, Image, Policy
from ._results import (
    Channel,
    Inspection,
    LearnResult,
    RunResult,
    ShrinkResult,
    Status,
    Stored,
    TrainResult,
)
from ._training import shrink, train

__all__ = [
    "BatchPolicy",
    "Channel",
    "Device",
    "DeviceError",
    "ExportError",
    "FileError",
    "GuardedPolicy",
    "HaltereError",
    "Image",
    "InputError",
    "Inspection",
    "LearnResult",
    "Policy",
    "PolicyError",
    "RunResult",
    "ShrinkResult",
    "Status",
    "Stored",
    "TaskError",
    "TrainResult",
    "__version__",
    "compile",
    "export",
    "inspect",
    "learn",
    "load",
    "run",
    "shrink",
    "train",
]

_registration.register_with_gymnasium()
