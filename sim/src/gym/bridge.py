"""Serve copies of one Gymnasium environment to haltere, over standard input and output.

The arguments are its id and KEY=VALUE pairs for its constructor. Numbers are little-endian. A
request is a u32 length, a letter and its fields. A reply is a byte (0, or 1 for a traceback), a u32
length, and that many bytes. The first reply is not asked for: it describes the environment in JSON.
The Python package uses `Server` in its own process.

    R  u32 index, u64 seed                       ->  f32 observation[]
    S  u32 count, u8 running[], f32 actions[][]  ->  for each that is running: f64 reward,
                                                     u8 outcome, u8 verdict, f32 observation[]
"""

import ast
import json
import numbers
import os
import random
import re
import select
import signal
import struct
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from itertools import compress
from typing import Any, BinaryIO

# An action of whole numbers with more values than this is a quantity, which is rounded.
MOST_CHOICES = 32
# haltere applies the time limit. Only since Gymnasium 1.0 does -1 say that there is none.
NO_TIME_LIMIT = 2**62
NUMBER = r"\s*([-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?)\s*"


def take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Move the link off the standard streams, so that no print or input() can reach it."""
    requests, replies = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    # A forked helper that kept the pipe open would hide this process's death.
    os.register_at_fork(after_in_child=lambda: os.dup2(nothing, replies, inheritable=False))
    return open(requests, "rb"), open(replies, "wb")


def end_with_haltere(requests: BinaryIO) -> None:
    """Exit soon after the link closes, even if an environment is stuck."""
    hang_up = select.poll()
    hang_up.register(requests, select.POLLHUP)
    hang_up.poll()
    time.sleep(3)
    os._exit(1)


def literal(text: str) -> Any:
    """Read a constructor argument as a Python literal, or else as a string."""
    words = {"true": True, "false": False, "none": None}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


class Codec:
    """Turns the values of a space into flat rows of numbers, and back. Choices count from zero."""

    def __init__(self, space: Any, name: str, is_root: bool = True) -> None:
        import numpy as np
        from gymnasium import spaces

        self.np, self.space, self.name = np, space, name
        self.parts: dict[Any, Codec] = {}
        self.is_discrete = not isinstance(space, spaces.Box)
        if isinstance(space, spaces.Dict):
            prefix = "" if is_root else f"{name}_"
            self.parts = {key: Codec(it, f"{prefix}{key}", False) for key, it in space.items()}
        elif isinstance(space, spaces.Tuple):
            self.parts = {key: Codec(it, f"{name}_{key}", False) for key, it in enumerate(space)}
        elif isinstance(space, spaces.Box):
            self.start, self.low, self.high = 0, space.low.ravel(), space.high.ravel()
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
            is_binary = isinstance(space, spaces.MultiBinary)
            counts = np.full(space.shape, 2) if is_binary else getattr(space, "nvec", None)
            counts = space.n if counts is None else counts
            self.start, self.high = getattr(space, "start", 0), np.ravel(counts) - 1
            self.low = np.zeros_like(self.high)
        else:
            raise TypeError(f"haltere cannot use a {type(space).__name__} space, as {name} is")
        self.size: int = sum(it.size for it in self.parts.values()) if self.parts else self.low.size

    def channels(self, are_actions: bool) -> Iterator[dict[str, Any]]:
        """Describe each number of a row. A limit of None is no limit."""
        for part in self.parts.values():
            yield from part.channels(are_actions)
        for index in range(0 if self.parts else self.size):
            limits = [float(it[index]) for it in (self.low, self.high)]
            low, high = (limit if abs(limit) < 1e38 else None for limit in limits)
            is_whole = are_actions and self.space.dtype.kind != "f"
            is_choice = is_whole and limits[1] - limits[0] < MOST_CHOICES
            name = self.name if self.size == 1 else f"{self.name}_{index}"
            yield {
                "name": name,
                "low": low,
                "high": high,
                "discrete": self.is_discrete or is_choice,
            }

    def keys(self) -> list[dict[str, Any]]:
        """Name the innermost values of a Dict, in the order of a row. Other spaces have none."""
        if not hasattr(self.space, "keys"):
            return []
        parts = (it.keys() or [{"name": it.name, "len": it.size}] for it in self.parts.values())
        return [key for part in parts for key in part]

    def encode(self, value: Any) -> bytes:
        """Flatten a value to f32s."""
        if self.parts:
            return b"".join(part.encode(value[key]) for key, part in self.parts.items())
        value = self.np.subtract(value, self.start) if self.is_discrete else value
        row = self.np.asarray(value, "<f4")
        if row.size != self.size:
            raise ValueError(f"{self.name} has {row.size} numbers, but its space has {self.size}")
        return bytes(row.tobytes())

    def decode(self, row: Any) -> Any:
        """Make a value of the space from a row, clipped to its limits."""
        if self.parts:
            values = {}
            for key, part in self.parts.items():
                values[key], row = part.decode(row[: part.size]), row[part.size :]
            return values if hasattr(self.space, "keys") else tuple(values.values())
        row = self.np.minimum(self.np.maximum(row, self.low), self.high)
        if self.space.dtype.kind != "f":
            row = row.round()
        value = row.astype(self.space.dtype).reshape(self.space.shape)
        if not self.is_discrete:
            return value
        return value + self.start if value.ndim else int(value + self.start)


def describe(env: Any, observations: Codec, actions: Codec) -> dict[str, Any]:
    """Say what the environment provides and takes."""
    period, goal = getattr(env.unwrapped, "dt", None), getattr(env.spec, "reward_threshold", None)
    description = {
        "period": float(period) if isinstance(period, numbers.Real) else None,
        "solved_at": None if goal is None else float(goal),
    }
    sides = {"observation": observations, "action": actions}
    channels = {side: list(codec.channels(side == "action")) for side, codec in sides.items()}
    for side, listed in channels.items():
        names = env.metadata.get(f"{side}_names", [channel["name"] for channel in listed])
        if len(set(names)) != len(listed) or len(names) != len(listed) or not listed:
            raise ValueError(f"the {len(listed)} {side}s need one name each, not {names}")
        for channel, name in zip(listed, names, strict=True):
            channel["name"] = str(name)
    return description | channels | {"keys": observations.keys()}


class Copies(list[Any]):
    """The environments, made as they are needed. With a range, each episode gets a new one."""

    def __init__(self, name: str, arguments: list[str]) -> None:
        texts = {key.strip(): text for key, text in (it.split("=", 1) for it in arguments)}
        ranges = {key: re.fullmatch(rf"{NUMBER}\.\.{NUMBER}", text) for key, text in texts.items()}
        self.name = name
        self.fixed = {key: literal(text.strip()) for key, text in texts.items()}
        self.ranges = {key: sorted(map(float, it.groups())) for key, it in ranges.items() if it}
        self.append(self.make(0))

    def make(self, seed: int) -> Any:
        """Make one, with the values that `seed` draws. haltere applies the time limit."""
        import gymnasium

        draw = random.Random(seed).uniform
        options = self.fixed | {key: draw(*ends) for key, ends in sorted(self.ranges.items())}
        options |= {"max_episode_steps": NO_TIME_LIMIT, "disable_env_checker": True}
        return gymnasium.make(self.name, **options)

    def reset(self, index: int, seed: int) -> Any:
        """Start an episode, and return its first observation."""
        while index >= len(self):
            self.append(self.make(0))
        if self.ranges:
            spaces = self[index].observation_space.shape, self[index].action_space
            self[index].close()
            self[index] = self.make(seed)
            if spaces != (self[index].observation_space.shape, self[index].action_space):
                raise ValueError(f"a range of {', '.join(self.ranges)} changes the spaces")
        # Older libraries take no seed beyond 32 bits.
        return self[index].reset(seed=seed % 2**32)[0]


class Server:
    """Answers requests about a list of environments, which `reset` starts by index and seed."""

    def __init__(self, envs: list[Any], reset: Callable[[int, int], Any], limit: int | None):
        self.envs, self.reset, self.limit = envs, reset, limit
        self.observations = Codec(envs[0].observation_space, "observation")
        self.actions = Codec(envs[0].action_space, "action")

    def answer(self, request: bytes) -> bytes:
        """Give the body of the reply. An empty request gets the description."""
        observations, actions = self.observations, self.actions
        if not request:
            description = describe(self.envs[0], observations, actions)
            return json.dumps(description | {"time_limit": self.limit}).encode()
        if request.startswith(b"R"):
            index, seed = struct.unpack_from("<IQ", request, 1)
            return observations.encode(self.reset(index, seed))
        (count,) = struct.unpack_from("<I", request, 1)
        rows = actions.np.frombuffer(request[5 + count :], "<f4").reshape(count, -1)
        results = []
        for env, row in compress(zip(self.envs, rows, strict=False), request[5 : 5 + count]):
            seen, reward, terminated, truncated, info = env.step(actions.decode(row))
            outcome = 1 if terminated else 2 if truncated else 0
            verdict = 1 + bool(info["is_success"]) if "is_success" in info else 0
            reward = reward.item() if hasattr(reward, "item") else reward
            results += [struct.pack("<dBB", reward, outcome, verdict), observations.encode(seen)]
        return b"".join(results)


def serve(requests: BinaryIO, reply: Callable[[bytes], None]) -> None:
    """Answer requests until haltere closes the link."""
    import gymnasium

    envs = Copies(sys.argv[1], sys.argv[2:])
    limit = gymnasium.spec(envs[0].spec.id).max_episode_steps
    server = Server(envs, envs.reset, limit)
    reply(server.answer(b""))
    while length := requests.read(4):
        reply(server.answer(requests.read(int.from_bytes(length, "little"))))
    for env in envs:
        env.close()


def main() -> None:
    """Serve, and send any exception back as its traceback."""
    # Ctrl-C is haltere's to handle: it may still need this process to finish a checkpoint.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, replies = take_pipes()

    threading.Thread(target=end_with_haltere, args=[requests], daemon=True).start()

    def reply(body: bytes, failed: bool = False) -> None:
        try:
            replies.write(struct.pack("<BI", failed, len(body)) + body)
            replies.flush()
        except BrokenPipeError:
            os._exit(0)

    try:
        serve(requests, reply)
    except Exception:  # noqa: BLE001
        reply(traceback.format_exc().encode(errors="replace"), failed=True)


if __name__ == "__main__":
    main()
