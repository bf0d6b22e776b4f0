"""Observations that are an array, or a dict of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from .._arrays import as_array
from .._errors import InputError


def each(function: Callable[[Any], Any], value: Any) -> Any:
    if hasattr(value, "keys"):
        return {key: each(function, part) for key, part in value.items()}
    return function(value)


def leaves(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict):
        yield prefix.removesuffix("_"), value
        return
    for key, part in value.items():
        yield from leaves(part, f"{prefix}{key}_")


def to_tensor(value: Any) -> Any:
    return torch.tensor(np.asarray(value), dtype=torch.float32)


def shapes_of(value: Any) -> Any:
    """Of an observation, or of a space."""
    return each(lambda it: tuple(it.shape), value)


def size(shapes: Any) -> int:
    return sum(math.prod(shape) for _, shape in leaves(shapes))


def flatten(value: Any, shapes: Any) -> Any:
    """One row, in the order of `shapes`."""
    if isinstance(shapes, dict):
        return np.concatenate([flatten(value[key], part) for key, part in shapes.items()])
    return np.asarray(value, np.float32).ravel()


def unflatten(row: Any, shapes: Any) -> Any:
    """The reverse, for a tensor too."""
    if not isinstance(shapes, dict):
        return row.reshape(shapes)
    parts, start = {}, 0
    for key, part in shapes.items():
        parts[key] = unflatten(row[start : (start := start + size(part))], part)
    return parts


def steps_of(observations: Any) -> list[Any]:
    """Recorded observations, one after another."""
    try:
        if hasattr(observations, "keys"):
            columns = each(as_array, observations)
            (count,) = {len(column) for _, column in leaves(columns)}
            steps = [each(lambda it, at=at: it[at], columns) for at in range(count)]  # type: ignore[misc]
        else:
            steps = [each(as_array, step) for step in observations]
        is_finite = all(np.isfinite(part).all() for step in steps for _, part in leaves(step))
    except (TypeError, ValueError) as error:
        hint = "give an array with a row for each step, or a dict of such arrays"
        raise InputError(f"cannot read `observations`: {error}", hint) from error
    if not steps or not is_finite or any(shapes_of(it) != shapes_of(steps[0]) for it in steps):
        raise InputError("`observations` must be one or more steps of finite numbers, of one shape")
    return steps
