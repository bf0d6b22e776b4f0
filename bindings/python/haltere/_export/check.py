"""Whether an image acts as its model did."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._errors import ExportError
from .._native import Image, Policy

# A share of half the action's range, or of its size. Rounding gives a hundredth of this.
TOLERANCE = 1e-3
# Rounding may decide between two scores that tie, in at most one step of so many.
STEPS_FOR_A_TIE = 1000


@dataclass
class Record:
    """Flat observations in time order, and what the model's library made of each."""

    rows: list[Any] = field(default_factory=list)
    actions: list[Any] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)


def compare(image: Image, record: Record, name: str, bounds: Any = None) -> str:
    """Raise unless `image` gives the record's actions, and say how close it came."""
    policy, starts, got = Policy(image), set(record.starts), []
    for index, row in enumerate(record.rows):
        if index in starts:
            policy.reset()
        got.append(np.ravel(policy.step(row)))
    wanted = np.array([np.ravel(it) for it in record.actions], float)
    scale = np.maximum(np.abs(wanted).max(axis=0), 1e-3 * np.abs(wanted).max())
    if bounds is not None:
        low, high = np.array(bounds, float).reshape(2, -1)
        wanted = wanted.clip(low, high)
        scale = np.where(high - low < 1e3 * np.maximum(scale, 1), (high - low) / 2, scale)
    errors = np.abs(np.array(got) - wanted)
    is_choice = got[0].dtype.kind == "i"
    wrong = np.flatnonzero(~(errors <= (0 if is_choice else TOLERANCE * scale + 1e-6)).all(axis=1))
    if len(wrong) > (len(got) // STEPS_FOR_A_TIE if is_choice else 0):
        first = wrong[0]
        raise ExportError(
            f"the image differs from {name} in {len(wrong)} of {len(got)} steps: in step {first} "
            f"it gives {got[first]}, and not {wanted[first]}",
            "look for what tracing cannot see: NumPy or a Python branch on the observation, "
            "randomness, or state that the model keeps for itself",
        )
    if is_choice:
        return f"check: the same choice as {name} in {len(got) - len(wrong)} of {len(got)} steps"
    return f"check: within {errors.max():.1e} of {name} over {len(got)} steps"
