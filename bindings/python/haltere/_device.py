"""A board, an emulator, or the agent in this process."""

from __future__ import annotations

import json
from os import PathLike
from typing import TYPE_CHECKING, Any

from . import _native
from ._arrays import as_rows
from ._native import Image
from ._progress import Listener
from ._results import Status, Stored, build

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def as_image(policy: Image | str | PathLike[str]) -> Image:
    return (
        policy
        if isinstance(policy, Image)
        else _native.compile(policy, {"spec": None}, None, False)
    )


class Device:
    """A device by the command's name for it: `host`, `qemu:m4` or `serial:/dev/ttyUSB0`.

    A simulated one shares its flash with the command, unless it is `temporary`. Closing a device
    does not disarm it.
    """

    def __init__(self, name: str = "host", *, temporary: bool = False, quiet: bool = False) -> None:
        self.name, self._quiet = name, quiet
        self._open = _native.Device(name, temporary)

    def __enter__(self) -> Device:  # noqa: PYI034 (Python 3.10 has no Self)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"haltere.Device({self.name!r})"

    def close(self) -> None:
        """Let go of its port, or end its emulator."""
        self._open.close()

    def flash(self, image: Image | str | PathLike[str], *, while_armed: bool = False) -> Stored:
        """Store a policy. After any error, the device has the old one or this one."""
        return self._store(as_image(image), while_armed)

    def roll_back(self, *, while_armed: bool = False) -> Stored:
        """Return to the policy that was stored before this one."""
        return self._store(None, while_armed)

    def _store(self, image: Image | None, while_armed: bool) -> Stored:
        with Listener("flash", self._quiet) as listener:
            number, *rest = self._open.flash(image, while_armed, listener)
        return Stored(f"{number:08x}", *rest)  # type: ignore[arg-type]

    def status(self) -> Status:
        """Say what it holds and is doing."""
        report = json.loads(self._open.status())
        return build(Status, report | {"mode": (report["control"] or {}).get("mode")})

    def arm(self) -> None:
        """Let the stored policy drive. Ctrl-C, or `disarm` from another thread, ends it disarmed.

        If the firmware disarms when the host is silent, this returns only once it has disarmed.
        """
        self._open.arm("armed", Listener("arm", self._quiet))

    def shadow(self) -> None:
        """Run and record the policy, while the firmware's own controller drives."""
        self._open.arm("shadow", Listener("arm", self._quiet))

    def manual(self) -> None:
        """Stop the policy, and leave the firmware's own controller driving."""
        self._open.arm("manual", Listener("arm", self._quiet))

    def disarm(self) -> None:
        """Command the safe action. If this raises, treat the robot as armed."""
        self._open.disarm()

    def log(self, *, learner: bool = False) -> NDArray[Any]:
        """Read its latest steps, oldest first, as a structured array: `log["theta_dot"]`."""
        columns, values = self._open.log(learner)
        seen: dict[str, int] = {}
        # An action may have an observation's name, and fields may not.
        counts = [seen.update({name: seen.get(name, 0) + 1}) or seen[name] for name in columns]
        names = [name + "_" * (count - 1) for name, count in zip(columns, counts, strict=True)]
        return values.view([(name, "f4") for name in names])

    def infer(self, image: Image | str | PathLike[str], observations: ArrayLike) -> NDArray[Any]:
        """Have it step a policy through rows of observations. No actuator moves."""
        image = as_image(image)
        rows = as_rows(observations)
        actions = self._open.infer(image, rows, Listener("infer", self._quiet))
        return actions.reshape(len(rows), len(image.action_names))

    def forget(self) -> None:
        """Forget its saved learned state."""
        self._open.forget()
