"""Recorded observations, in the forms that people keep them in."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray


def as_array(value: Any) -> NDArray[Any]:
    """Copy an array, a list or a tensor on any device."""
    import numpy as np

    return np.array(value.detach().cpu().numpy() if hasattr(value, "detach") else value)


def as_rows(observations: Any) -> NDArray[Any]:
    """Flatten each step to a row."""
    try:
        rows = as_array(observations).astype("f4")
        return rows.reshape(len(rows), -1)
    except (TypeError, ValueError) as error:
        problem = f"the observations are not rows of numbers: {error}"
        raise InputError(problem, "give an array with a row for each step") from error
