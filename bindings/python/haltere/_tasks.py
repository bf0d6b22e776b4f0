"""From a task's name, or a Gymnasium object, to a task."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from . import _native
from ._errors import InputError, TaskError
from ._progress import Listener
from ._wrappers import is_passive, layers, name_of, only_rewards, read_built_in, twin_of

GYM = "gym:"


def settings(values: Mapping[str, Any] | None) -> list[str]:
    """Write each as KEY=VALUE. A tuple of two is a range, from which each episode draws."""

    def text(value: Any) -> str:
        is_range = isinstance(value, tuple) and len(value) == 2
        return "..".join(map(str, value)) if is_range else str(value)

    return [f"{key}={text(value)}" for key, value in (values or {}).items()]


def live(env: Any, image: _native.Image | None = None) -> _native.Task:
    """Make a task that steps this very object. If it only numbers its channels, they are `image`'s."""
    from ._bridge import Server

    if (own := getattr(env.unwrapped, "haltere_task", None)) and all(
        map(is_made, layers(env)[:-1])
    ):
        return own(time_limit(env))  # type: ignore[no-any-return]

    def reset(_: int, seed: int) -> Any:
        return env.reset(seed=seed % 2**32)[0]

    try:
        server = Server([env], reset, time_limit(env))
        about = json.loads(server.answer(b""))
    except (TypeError, ValueError) as error:
        raise TaskError(str(error)) from error
    if image and is_numbered(about["observation"], about["action"]):
        channels = about["observation"] + about["action"]
        names = [*image.observation_names, *image.action_names]
        if (len(about["action"]), len(channels)) == (len(image.action_names), len(names)):
            for channel, name in zip(channels, names, strict=True):
                channel["name"] = name

    def answer(request: bytes) -> bytes:
        return server.answer(request) if request else json.dumps(about).encode()

    return _native.Task.live(getattr(env.spec, "id", type(env.unwrapped).__name__), answer)


def is_numbered(observations: list[Any], actions: list[Any]) -> bool:
    return all(
        channel["name"] in (side, f"{side}_{index}")
        for side, channels in (("observation", observations), ("action", actions))
        for index, channel in enumerate(channels)
    )


def is_made(wrapper: Any) -> bool:
    """Whether `gymnasium.make` adds it."""
    return name_of(wrapper) in {"TimeLimit", "OrderEnforcing", "PassiveEnvChecker"}


def time_limit(env: Any) -> int | None:
    limits = (it._max_episode_steps for it in layers(env) if name_of(it) == "TimeLimit")
    return min(limits, default=getattr(env.spec, "max_episode_steps", None))


def plant_for(env: Any, image: _native.Image | None, listener: Listener) -> Any:
    """Take off the wrappers that `image` has built in, which must not act twice."""
    about = next((it for it in image.notes if it.startswith("about: ")), "") if image else ""
    (built_in, outermost), stack, doubled = read_built_in(about), layers(env), list[Any]()
    start = 0
    for index, layer in enumerate(stack[:-1]):
        if type(layer).__name__ == outermost:
            break
        if name_of(layer) in built_in:
            built_in.remove(type(layer).__name__)
            doubled.append(layer)
        if layer in doubled or hasattr(layer, "num_envs"):
            start = index + 1
    plant = stack[start]
    if hasattr(plant, "num_envs") or not hasattr(plant, "unwrapped"):
        problem = f"cannot run on a {type(plant).__name__}"
        raise InputError(problem, "give a task's name, or one Gymnasium environment")
    for layer in reversed(stack[:start]):
        if only_rewards(layer) or name_of(layer) == "TimeLimit":
            inner, plant = plant, twin_of(layer)
            plant.env = inner
        elif layer not in doubled and not is_passive(layer):
            raise InputError(
                f"{type(layer).__name__} would have to act inside the image",
                "put it directly around one environment, inside the wrappers that were exported",
            )
    if doubled:
        names = ", ".join(type(it).__name__ for it in doubled)
        listener.note(f"the image has {names} built in, so it runs without them")
    return plant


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
    task = live(plant_for(env, image, listener), image)
    if caveat := json.loads(task.json())["caveat"]:
        listener.note(f"{caveat.partition(';')[0]}; a TimeLimit wrapper changes that")
    return task
