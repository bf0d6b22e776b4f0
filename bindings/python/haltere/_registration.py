"""Registers the built-in tasks with Gymnasium, without importing it before the user does."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from . import _native


def register_with_gymnasium() -> None:
    if "gymnasium" in sys.modules:
        register()
    else:
        # `make("haltere:ID")` would not import this package a second time.
        sys.meta_path.insert(0, AfterImport())


def register() -> None:
    """Each is `haltere/ID`, and plain `ID` too unless Gymnasium has a task of that name."""
    import gymnasium

    for name in _native.Task.names():
        task = json.loads(_native.Task(name, []).json())
        versioned = name if "-v" in name else f"{name}-v0"
        for known in {f"haltere/{versioned}", *([] if "-v" in name else [versioned])} - {
            *gymnasium.registry
        }:
            gymnasium.register(
                known,
                entry_point="haltere.envs:TaskEnv",
                vector_entry_point="haltere.envs:TaskVectorEnv",
                max_episode_steps=task["time_limit"],
                reward_threshold=task["solved_at"],
                kwargs={"task": name},
            )


class AfterImport:
    """Finds Gymnasium as Python would, and registers the tasks once it has loaded."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        found = PathFinder.find_spec(name, path) if name == "gymnasium" else None
        if found and found.loader:
            load = found.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                load(module)
                register()

            found.loader.exec_module = exec_module  # type: ignore[method-assign]
        return found
