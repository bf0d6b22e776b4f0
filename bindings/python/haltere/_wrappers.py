"""Reading a stack of wrappers, without importing their libraries."""

from typing import Any


def name_of(layer: Any) -> str | None:
    """Its class's name, if that is Gymnasium's or Stable-Baselines3's own. A subclass has none."""
    kind = type(layer)
    is_known = kind.__module__.partition(".")[0] in {"gymnasium", "stable_baselines3"}
    # These share their names with the wrappers of a single environment.
    is_vector = kind.__module__.startswith("gymnasium.wrappers.vector")
    return kind.__name__ if is_known and not is_vector else None


def inner_of(layer: Any) -> Any:
    """What it wraps, or None. Of several copies, it is the first."""
    bases = {kind.__name__ for kind in type(layer).__mro__}
    if "VecEnvWrapper" in bases:
        return layer.venv
    if bases & {"Wrapper", "VectorWrapper"}:
        return layer.env
    return layer.envs[0] if name_of(layer) in {"DummyVecEnv", "SyncVectorEnv"} else None


def layers(env: Any) -> list[Any]:
    """`env` and all that is inside it, outermost first."""
    stack = [env]
    while (inner := inner_of(stack[-1])) is not None:
        stack.append(inner)
    return stack
