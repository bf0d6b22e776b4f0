"""Tracing one control step to ONNX."""

from __future__ import annotations

import contextlib
import copy
import importlib.util
import io
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from .._errors import ExportError, HaltereError
from .._progress import Listener

OPSET = 17
# Their branches are on shapes.
LIBRARIES = {"torch", "stable_baselines3", "sb3_contrib", "rsl_rl", "gymnasium", "_export"}


class Memory:
    """The state of one step. A part recalls what it kept in the last, which is zero at first."""

    def __init__(self, given: tuple[Any, ...] = ()) -> None:
        self.given, self.kept = iter(given), list[Any]()

    def recall(self, *shape: int) -> Any:
        return next(self.given, torch.zeros(*shape))

    def keep(self, *values: Any) -> None:
        self.kept += values


class Step(torch.nn.Module):
    """A flat observation and the state in; a flat action and the next state out."""

    def __init__(self, network: Any, act: Callable[[Any, Memory], Any]) -> None:
        super().__init__()
        self.network, self.act = network, act

    def forward(self, observation: Any, *state: Any) -> tuple[Any, ...]:
        memory = Memory(state)
        return self.act(observation, memory).reshape(-1), *memory.kept


class Detaching(torch.overrides.TorchFunctionMode):
    """Lets `deepcopy` copy what a model has kept from its last training step."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return function(*args, **kwargs or {})


def frozen(module: Any) -> Any:
    """A copy on the CPU, in evaluation mode."""
    with Detaching():
        return copy.deepcopy(module).cpu().eval().requires_grad_(False)


def trace(
    network: Any, act: Callable[[Any, Memory], Any], width: int, listener: Listener
) -> tuple[bytes, dict[str, Any]]:
    """Return the ONNX file of `act`, and the spec that names its action and pairs its state."""
    step, file, observation = Step(network, act), io.BytesIO(), torch.zeros(width)
    try:
        with torch.no_grad(), warnings.catch_warnings(record=True) as caught, without_onnx():
            warnings.simplefilter("always")
            state = [torch.zeros_like(it) for it in step(observation)[1:]]
            pairs = {f"state_{index}": f"next_state_{index}" for index in range(len(state))}
            # The newer exporter fails on Stable-Baselines3's policies, and takes ten times as long.
            torch.onnx.export(
                step.eval(),
                (observation, *state),
                file,
                input_names=["observation", *pairs],
                output_names=["action", *pairs.values()],
                opset_version=OPSET,
                **({"dynamo": False} if torch.__version__ >= "2.5" else {}),
            )
    except HaltereError:
        raise
    except Exception as error:
        problem = f"PyTorch cannot trace the model on an observation of {width} numbers: {error}"
        hint = (
            "it takes plain float32 modules, not compiled; `example` gives one's input, as tensors"
        )
        raise ExportError(problem, hint) from error
    for place in dict.fromkeys(
        f"{it.filename}:{it.lineno}"
        for it in caught
        if "a Python boolean" in str(it.message) and LIBRARIES.isdisjoint(Path(it.filename).parts)
    ):
        listener.note(f"the image keeps one side of the branch at {place}; torch.where keeps both")
    return file.getvalue(), {"output": "action", "state": pairs}


def without_onnx() -> contextlib.AbstractContextManager[Any]:
    """PyTorch imports `onnx` only to add custom operators, of which there are none here."""
    if importlib.util.find_spec("onnx") is None:
        for name, module in list(sys.modules.items()):
            if name.startswith("torch.onnx.") and name.endswith(".onnx_proto_utils"):
                return mock.patch.object(module, "_add_onnxscript_fn", lambda model, _: model)
    return contextlib.nullcontext()
