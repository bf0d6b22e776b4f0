"""Whether the wrappers given are those of training. The check alone cannot tell."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import ExportError
from . import values
from .actors import Actor, StableBaselines
from .chain import Chain

RESTORE = (
    "give the environment of training, with every wrapper; VecNormalize.load restores statistics"
)
# Statistics from fewer steps than this were made for the occasion.
FEW_STEPS = 100
# How far statistics may be from the live model's own, as a share of the deviation.
DRIFT = 0.05


def statistics(chain: Chain) -> list[Any]:
    found: list[Any] = []
    for wrapper, name in zip(chain.wrappers, chain.names, strict=True):
        if name == "NormalizeObservation" or (name == "VecNormalize" and wrapper.norm_obs):
            kept = wrapper.obs_rms
            found += kept.values() if isinstance(kept, dict) else [kept]
    return found


def acting(chain: Chain) -> set[str]:
    pairs = zip(chain.wrappers, chain.names, strict=True)
    return {name for it, name in pairs if name != "VecNormalize" or it.norm_obs}


def require(actor: Actor, chain: Chain, plant_wrappers: tuple[type, ...]) -> str | None:
    """Raise if the model shows that they are not, and return what it leaves in doubt."""
    if not isinstance(actor, StableBaselines):
        return None
    model, given = actor.model, statistics(chain)
    require_spaces(model, chain.shadow(chain.plant))
    if actor.env is not None:
        own = Chain(actor.env, plant_wrappers)
        if missing := acting(own) - acting(chain) - {"VecTransposeImage"}:
            problem = (
                f"the model was trained behind {', '.join(sorted(missing))}, which `env` lacks"
            )
            raise ExportError(problem, RESTORE)
        if len(given) != len(statistics(own)) or any(map(differ, given, statistics(own))):
            raise ExportError("the statistics in `env` are not the model's own", RESTORE)
        return None
    if any(is_fresh(it, model.num_timesteps) for it in given):
        raise ExportError("the statistics in `env` are new, and not those of training", RESTORE)
    if "VecNormalize" in chain.names or plant_wrappers:
        return None
    if was_normalised(model):
        raise ExportError("the model was trained behind VecNormalize, which `env` lacks", RESTORE)
    names = ", ".join(chain.names) or "no wrapper"
    return f"a saved model does not list its wrappers, so it is taken to have had {names}"


def require_spaces(model: Any, top: Any) -> None:
    wanted, given = model.observation_space, top.observation_space
    shapes = [values.shapes_of(it) for it in (wanted, given)]
    # Stable-Baselines3 turns pictures round by itself.
    is_turned = shapes[0] != shapes[1]
    fits = values.each(sorted, shapes[0]) == values.each(sorted, shapes[1])
    if not (fits if is_turned else wanted == given) or top.action_space != model.action_space:
        raise ExportError(
            f"the model reads {wanted} and gives {model.action_space}, but `env` has "
            f"{given} and {top.action_space}",
            RESTORE,
        )


def differ(given: Any, own: Any) -> bool:
    deviation = np.sqrt(own.var)
    gap = np.maximum(np.abs(given.mean - own.mean), np.abs(np.sqrt(given.var) - deviation))
    return bool(np.any(gap > DRIFT * deviation + 1e-6))


def is_fresh(kept: Any, trained_steps: int) -> bool:
    if kept.count < 1:  # Never updated, though perhaps set by hand.
        return trained_steps > 0 and not np.any(kept.mean) and bool(np.all(kept.var == 1))
    return bool(kept.count < min(FEW_STEPS, trained_steps))


def was_normalised(model: Any) -> bool:
    """A saved model keeps its last observation. On-policy, it has a raw one only under VecNormalize."""
    raw, seen, space = model._last_original_obs, model._last_obs, model.observation_space
    if raw is None or hasattr(model, "rollout_buffer"):
        return raw is not None
    return (
        all(it in space for it in raw) and not all(it in space for it in seen)
        if hasattr(space, "low")
        else False
    )
