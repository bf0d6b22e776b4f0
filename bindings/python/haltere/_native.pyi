from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._progress import Listener

VERSION: str

@final
class Image:
    """A whole controller, as a device runs it. `print` it to see what it reads, does and costs."""

    def __new__(cls, data: bytes) -> Image: ...
    def save(self, path: str | PathLike[str]) -> None:
        """Write it whole, or as a C header if the name ends in `.h`."""
    @property
    def id(self) -> str:
        """Its checksum, as `haltere status` shows it."""
    @property
    def observation_names(self) -> list[str]: ...
    @property
    def action_names(self) -> list[str]: ...
    @property
    def period_s(self) -> float | None: ...
    @property
    def constants(self) -> dict[str, list[float]]:
        """The `[constants]` of its spec."""
    @property
    def notes(self) -> list[str]:
        """What the compiler chose and checked."""
    def __bytes__(self) -> bytes: ...
    def _inspect(self) -> str: ...

@final
class Policy:
    """Steps an image, with the bits of the chip and no guard."""

    def __new__(cls, image: Image) -> Policy: ...
    def step(self, observation: ArrayLike | Mapping[str, Any]) -> Any:
        """Return the action: `float32` numbers, or `int64` choices. A lone choice is a scalar."""
    def reset(self) -> None:
        """Clear its memory and history, as when an episode starts."""
    def set_applied(self, action: ArrayLike) -> None:
        """Say what reached the plant in place of the last action."""
    @property
    def saturated(self) -> bool:
        """Whether the last step of a quantised policy went beyond its calibration."""

@final
class BatchPolicy:
    """Steps an image for many environments, each with its own memory."""

    def __new__(cls, image: Image, count: int) -> BatchPolicy: ...
    @property
    def count(self) -> int: ...
    def step(self, observations: ArrayLike | Mapping[str, Any]) -> NDArray[Any]:
        """Return a row of actions for each row of observations."""
    def reset(self, done: ArrayLike | None = None) -> None:
        """Clear the memory of the environments where `done` is true, or of all."""

@final
class GuardedPolicy:
    """An image behind the robot's guard. It starts disarmed. `safe` wins over the image's."""

    def __new__(
        cls, image: Image, *, safe: ArrayLike | None = None, period_s: float | None = None
    ) -> GuardedPolicy: ...
    def arm(self) -> None:
        """Let the policy drive from the next step, and clear the fault."""
    def disarm(self) -> Any:
        """Stop the policy, and return the safe action."""
    def step(
        self,
        observation: ArrayLike | Mapping[str, Any] | None,
        *,
        age_s: float = 0.0,
        now_s: float | None = None,
    ) -> Any:
        """Return what to command. Call it once a period, or give a simulation's time as `now_s`.

        A bad, missing or late observation raises nothing: it disarms, and gives the safe action.
        A call over half a period early reads nothing, and repeats the last action.
        """
    @property
    def armed(self) -> bool: ...
    @property
    def fault(self) -> str | None:
        """What disarmed it."""
    @property
    def period_s(self) -> float: ...
    @property
    def missed_deadlines(self) -> int: ...

@final
class Spec:
    def __new__(cls, source: str | PathLike[str] | dict[str, Any]) -> Spec: ...
    def over(self, other: Spec) -> Spec: ...
    def without_names(self) -> Spec: ...
    def json(self) -> str: ...

@final
class Task:
    def __new__(cls, name: str, settings: list[str]) -> Task: ...
    @staticmethod
    def live(id: str, answer: Callable[[bytes], bytes]) -> Task: ...
    @staticmethod
    def names() -> list[str]: ...
    def with_faults(self, faults: list[str]) -> Task: ...
    def spec(self) -> Spec: ...
    def json(self) -> str: ...

@final
class Batch:
    def __new__(cls, task: Task, count: int, seed: int) -> Batch: ...
    def is_succeeding(self, index: int) -> bool | None: ...
    def observations(self) -> NDArray[np.float32]: ...
    def step(
        self, actions: NDArray[np.float32]
    ) -> tuple[
        NDArray[np.float32],
        NDArray[np.float64],
        NDArray[np.bool_],
        NDArray[np.bool_],
        list[tuple[int, bool]],
    ]: ...

@final
class Device:
    def __new__(cls, name: str, temporary: bool) -> Device: ...
    def close(self) -> None: ...
    def flash(
        self, image: Image | None, while_armed: bool, listener: Listener
    ) -> tuple[int, int, int, bool]: ...
    def status(self) -> str: ...
    def arm(self, mode: str, listener: Listener) -> None: ...
    def disarm(self) -> None: ...
    def log(self, learner: bool) -> tuple[list[str], NDArray[np.float32]]: ...
    def forget(self) -> None: ...
    def infer(
        self, image: Image, rows: NDArray[np.float32], listener: Listener
    ) -> NDArray[np.float32]: ...
    def run(
        self, image: Image | None, task: Task, episodes: int, seed: int, listener: Listener
    ) -> str: ...
    def learn(
        self, image: Image | None, task: Task, options: dict[str, Any], listener: Listener
    ) -> str: ...

def command(
    arguments: list[str], programs: str | PathLike[str], source: str | PathLike[str]
) -> int: ...
def compile(
    source: bytes | str | PathLike[str], options: dict[str, Any], task: Task | None, must_hold: bool
) -> Image: ...
