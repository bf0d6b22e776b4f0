"""Reading a stack of wrappers, without importing their libraries."""

import re
from typing import Any

# These change neither observations nor actions.
PASSIVE = {
    *("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "Autoreset", "RecordEpisodeStatistics"),
    *("RecordVideo", "RenderCollection", "HumanRendering"),
    *("Monitor", "VecMonitor", "VecCheckNan", "VecVideoRecorder", "DummyVecEnv", "SyncVectorEnv"),
}
ON_REWARDS = {"ClipReward", "TransformReward", "NormalizeReward"}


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


def only_rewards(wrapper: Any) -> bool:
    import gymnasium as gym

    kind = type(wrapper)
    is_plain = kind.step is gym.RewardWrapper.step and kind.reset is gym.Wrapper.reset
    return is_plain or name_of(wrapper) in ON_REWARDS


def is_passive(wrapper: Any) -> bool:
    return only_rewards(wrapper) or name_of(wrapper) in PASSIVE


def twin_of(wrapper: Any) -> Any:
    """A shallow copy, which `copy.copy` would make by calling the constructor."""
    twin = object.__new__(type(wrapper))
    vars(twin).update(vars(wrapper))
    return twin


def say_built_in(names: list[str], plant: str | None) -> str:
    """How an image's `about` ends. `plant` is the outermost wrapper that was left out."""
    return (
        f", with {', '.join(names)} built in{f', outside {plant}' if plant else ''}"
        if names
        else ""
    )


def read_built_in(about: str) -> tuple[list[str], str | None]:
    found = re.search(r", with (\w+(?:, \w+)*) built in(?:, outside (\w+))?$", about)
    return (found[1].split(", "), found[2]) if found else ([], None)
