"""Traces a user's NumPy function, by giving it arrays that hand each call to PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .values import each, to_tensor


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """It never shows its values, so nothing can branch on them or freeze them into the graph."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self.shape = tensor, tuple(int(size) for size in tensor.shape)

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **options: Any) -> Traced:
        if method != "__call__" or options:
            raise TypeError(f"{function.__name__} is used in a way that cannot be followed")
        return call(function.__name__, [as_tensor(it) for it in inputs], {})

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Traced:
        return call(function.__name__, unwrapped(arguments), options)

    def __getitem__(self, index: Any) -> Traced:
        return Traced(self.tensor[index])

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("it reads the values themselves")

    __bool__ = __float__ = __array__

    def astype(self, kind: Any) -> Traced:
        return self if np.dtype(kind).kind == "f" else Traced(self.tensor.trunc())

    def clip(self, *bounds: Any) -> Any:
        return np.clip(self, *bounds)

    def reshape(self, *shape: Any) -> Traced:
        return Traced(self.tensor.reshape(*shape))


def as_tensor(value: Any) -> Any:
    return value.tensor if isinstance(value, Traced) else to_tensor(value)


def unwrapped(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [unwrapped(it) for it in value]
    return as_tensor(value) if isinstance(value, Traced | np.ndarray) else value


def call(name: str, arguments: list[Any], options: dict[str, Any]) -> Traced:
    return Traced(getattr(torch, "pow" if name == "power" else name)(*arguments, **options))


def trace_through(function: Callable[[Any], Any], x: Any) -> Any:
    return each(lambda it: as_tensor(it).float(), function(each(Traced, x)))
