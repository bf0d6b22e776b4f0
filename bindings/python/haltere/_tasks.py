"""From a task's name, or a Gymnasium object, to a task."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from . import _native
from ._errors import InputError, TaskError
from ._progress import Listener
from ._wrappers import layers, name_of

GYM = "gym:"


def settings(values: Mapping[str, Any] | None) -> list[str]:
    """Write each as KEY=VALUE. A tuple of two is a range, from which each episode draws."""

    def text(value: Any) -> str:
        is_range = isinstance(value, tuple) and len(value) == 2
        return "..".join(map(str, value)) if is_range else str(value)

    return [f"{key}={text(value)}" for key, value in (values or {}).items()]


def live(env: Any) -> _native.Task:
    """Make a task that steps this very object."""
    from ._bridge import Server

    if (own := getattr(env, "haltere_task", None)) and all(map(is_made, layers(env)[:-1])):
        return own(time_limit(env))  # type: ignore[no-any-return]

    def reset(_: int, seed: int) -> Any:
        return env.reset(seed=seed % 2**32)[0]

    try:
        server = Server([env], reset, time_limit(env))
        server.answer(b"")
    except (TypeError, ValueError) as error:
        raise TaskError(str(error)) from error
    return _native.Task.live(getattr(env.spec, "id", type(env.unwrapped).__name__), server.answer)


def is_made(wrapper: Any) -> bool:
    """Whether `gymnasium.make` adds it."""
    return name_of(wrapper) in {"TimeLimit", "OrderEnforcing", "PassiveEnvChecker"}


def time_limit(env: Any) -> int | None:
    limits = (it._max_episode_steps for it in layers(env) if name_of(it) == "TimeLimit")
    return min(limits, default=getattr(env.spec, "max_episode_steps", None))


def plant_for(env: Any, image: _native.Image | None, listener: Listener) -> Any:
    """Take off the wrappers that `image` has built in, which must not act twice."""
    about = [it for it in image.notes if it.startswith("about: ")] if image else []
    built_in = {word.strip(",") for line in about for word in line.split()}
    stack = layers(env)
    doubled = [index for index, it in enumerate(stack[:-1]) if name_of(it) in built_in]
    if doubled:
        names = ", ".join(str(name_of(stack[index])) for index in doubled)
        listener.note(f"the image has {names} built in, so it runs on the environment inside")
    start = doubled[-1] + 1 if doubled else 0
    for inner in stack[start:]:
        if hasattr(inner, "unwrapped") and not hasattr(inner, "num_envs"):
            return inner
        if name_of(inner) not in {"DummyVecEnv", "VecMonitor", "VecCheckNan", "SyncVectorEnv"}:
            break
    raise InputError(
        f"cannot run on a {type(inner).__name__}",
        "give a task's name, or one Gymnasium environment",
    )


def open_task(
    env: Any, env_set: Mapping[str, Any] | None, image: _native.Image | None, listener: Listener
) -> _native.Task:
    if isinstance(env, str) and not env.startswith(GYM):
        return _native.Task(env, settings(env_set))
    if isinstance(env, str):
        import gymnasium

        env = gymnasium.make(env.removeprefix(GYM), **(env_set or {}))
    elif env_set:
        raise InputError("env_set cannot change a live environment", "give its constructor those")
    task = live(plant_for(env, image, listener))
    if json.loads(task.json())["caveat"]:
        raise TaskError(
            "the environment has no time limit, so an episode may never end",
            "wrap it in gymnasium.wrappers.TimeLimit",
        )
    return task
