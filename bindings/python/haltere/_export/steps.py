"""What each wrapper does, on tensors. The check holds each against the wrapper itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .._errors import ExportError
from .graph import Memory
from .numpy_code import trace_through
from .values import to_tensor


def normalise(x: Any, statistics: Any, epsilon: float) -> Any:
    return (x - to_tensor(statistics.mean)) / to_tensor(np.sqrt(statistics.var + epsilon))


def vec_normalize(wrapper: Any, x: Any, _: Memory) -> Any:
    def clipped(part: Any, statistics: Any) -> Any:
        return normalise(part, statistics, wrapper.epsilon).clamp(
            -wrapper.clip_obs, wrapper.clip_obs
        )

    if not wrapper.norm_obs:
        return x
    if not isinstance(x, dict):
        return clipped(x, wrapper.obs_rms)
    return x | {key: clipped(x[key], wrapper.obs_rms[key]) for key in wrapper.norm_obs_keys}


def frames(x: Any, count: int, memory: Memory, padding: Any = None) -> Any:
    """The last `count` of `x` along a new first axis, oldest first."""
    if count == 1:
        return x[None]
    earlier = memory.recall(count - 1, *(int(size) for size in x.shape))
    if padding is not None:
        has_run = memory.recall(1)
        earlier = torch.where(has_run > 0, earlier, padding)
    stack = torch.cat([earlier, x[None]])
    memory.keep(stack[1:], *([] if padding is None else [has_run.clamp(min=1)]))
    return stack


def vec_frame_stack(stacker: Any, x: Any, memory: Memory) -> Any:
    if isinstance(x, dict):
        return {
            key: vec_frame_stack(stacker.sub_stacked_observations[key], it, memory)
            for key, it in x.items()
        }
    stack = frames(x, stacker.n_stack, memory)
    axis = 0 if stacker.channels_first else x.dim() - 1
    return stack.movedim(0, axis).reshape(stacker.stacked_shape)


def frame_stack(wrapper: Any, x: Any, memory: Memory, padding: Any = None) -> Any:
    padding = wrapper.padding_value if padding is None else padding
    if isinstance(x, dict):
        return {key: frame_stack(wrapper, it, memory, padding[key]) for key, it in x.items()}
    fill = x if wrapper.padding_type == "reset" else to_tensor(padding) if np.any(padding) else None
    return frames(x, wrapper.stack_size, memory, fill)


def flatten(space: Any, x: Any) -> Any:
    if isinstance(x, dict):
        return torch.cat([flatten(part, x[key]) for key, part in space.items()])
    if type(space).__name__ not in {"Discrete", "MultiDiscrete"}:
        return x.reshape(-1)
    counts = np.ravel(getattr(space, "nvec", getattr(space, "n", None)))
    x = x.reshape(-1)
    return torch.cat(
        [(x[at] == torch.arange(float(count))).float() for at, count in enumerate(counts)]
    )


def transpose(wrapper: Any, x: Any, _: Memory) -> Any:
    if wrapper.skip:
        return x
    if not isinstance(x, dict):
        return x.permute(2, 0, 1)
    return x | {key: x[key].permute(2, 0, 1) for key in wrapper.image_space_keys}


def affine(function: Callable[[Any], Any], x: Any) -> Any:
    shape = [int(size) for size in x.shape]
    offset = function(np.zeros(shape))
    return x * to_tensor(function(np.ones(shape)) - offset) + to_tensor(offset)


def traced(wrapper: Any, x: Any, _: Memory) -> Any:
    try:
        return trace_through(wrapper.func, x)
    except Exception as error:
        raise ExportError(
            f"the function of {type(wrapper).__name__} cannot be traced: {error}",
            "write it with operators and NumPy functions that PyTorch has too, such as np.clip",
        ) from error


def to_dtype(wrapper: Any, x: Any, _: Memory) -> Any:
    return x if np.dtype(wrapper.dtype).kind == "f" else x.trunc()


def clip_action(wrapper: Any, x: Any, _: Memory) -> Any:
    space = wrapper.env.action_space
    return torch.minimum(torch.maximum(x, to_tensor(space.low)), to_tensor(space.high))


def transform_action(wrapper: Any, x: Any, memory: Memory) -> Any:
    if type(wrapper.action_space).__name__ != "Discrete":
        return traced(wrapper, x, memory)
    return to_tensor([wrapper.action(it) for it in range(wrapper.action_space.n)])[x.long()]


def discretize_action(wrapper: Any, x: Any, memory: Memory) -> Any:
    if not wrapper.multidiscrete:
        return transform_action(wrapper, x, memory)
    chosen = [to_tensor(values)[x[at].long()] for at, values in enumerate(wrapper.bin_centers)]
    return torch.stack(chosen).reshape(wrapper.env.action_space.shape)


def mappings(space: Any, is_whole: bool) -> dict[str, Callable[[Any], Any]]:
    """The ways from a model's output to what its outermost wrapper takes. The first is the default."""
    found: dict[str, Callable[[Any], Any]] = {"none": lambda x: x}
    if is_whole:
        return found | {"clip": found["none"]}
    if type(space).__name__ == "Discrete":
        return {"argmax": torch.argmax} | found
    if not hasattr(space, "low"):
        return found
    low, high = to_tensor(space.low).reshape(-1), to_tensor(space.high).reshape(-1)
    found["clip"] = lambda x: torch.minimum(torch.maximum(x.reshape(-1), low), high)
    if space.is_bounded():
        found["scale"] = lambda x: (
            x.reshape(-1).clamp(-1, 1) * ((high - low) / 2) + (high + low) / 2
        )
        found["tanh"] = lambda x: found["scale"](x.tanh())
    return found


Step = Callable[[Any, Any, Memory], Any]

ON_OBSERVATIONS: dict[str, Step] = {
    "VecNormalize": vec_normalize,
    "VecFrameStack": lambda it, x, memory: vec_frame_stack(it.stacked_obs, x, memory),
    "VecTransposeImage": transpose,
    "VecExtractDictObs": lambda it, x, _: x[it.key],
    "NormalizeObservation": lambda it, x, _: normalise(x, it.obs_rms, it.epsilon),
    "RescaleObservation": lambda it, x, _: affine(it.func, x),
    "FrameStackObservation": frame_stack,
    "FlattenObservation": lambda it, x, _: flatten(it.env.observation_space, x),
    "FilterObservation": lambda it, x, _: {key: x[key] for key in it.observation_space},
    "ReshapeObservation": lambda it, x, _: x.reshape(it.observation_space.shape),
    "DtypeObservation": to_dtype,
    "TransformObservation": traced,
}

ON_ACTIONS: dict[str, Step] = {
    "ClipAction": clip_action,
    "RescaleAction": lambda it, x, _: affine(it.action, x),
    "DiscretizeAction": discretize_action,
    "TransformAction": transform_action,
}
