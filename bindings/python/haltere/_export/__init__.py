"""From a trained model and its wrappers to an image. PyTorch is imported only when it is used."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._calls import File, Precision
from .._native import Image, Spec
from .._progress import Listener


def export(
    model: Any,
    env: Any = None,
    *,
    observations: Any = None,
    spec: File | dict[str, Any] | None = None,
    precision: Precision | None = None,
    tolerance: float | None = None,
    plant_wrappers: Sequence[type] = (),
    example: Any = None,
    normalizer: Any = None,
    quiet: bool = False,
) -> Image:
    """Make an image of a model and its wrappers, which takes raw observations and gives commands.

    It raises `ExportError` unless the image acts as the model does behind those wrappers.
    **That check resets and steps `env`, or the model's own environment.** If that is hardware, give
    `observations` too: then `env` is only read. The model and the wrappers are left as they were.

    Args:
        model: Stable-Baselines3's, rsl_rl's runner or actor, or a `torch.nn.Module`.
        env: What it was trained on, with every wrapper.
        observations: Raw observations in time order: an array, a dict of arrays or a list of steps.
        spec: Names, limits, the safe action and the rest, as a dict or a TOML file.
        precision: `i16` or `i8`, calibrated on the check's observations.
        tolerance: The worst error to accept from that, as a share of the actions' deviation.
        plant_wrappers: Classes of wrappers that are part of the plant. The image leaves out such a
            wrapper and all inside it, so the firmware must do what they do.
        example: A module's input. A tuple adds its recurrent state, which the module returns after
            the action, and which starts at zero.
        normalizer: For an actor of rsl_rl 2, which keeps it in the runner.
        quiet: Whether to keep notes and progress off standard error.
    """
    from . import actors, job

    with Listener("export", quiet) as listener:
        actor = actors.read(model, example, normalizer)
        options = {"precision": precision, "tolerance": tolerance}
        given = job.Job(actor, Spec({} if spec is None else spec), options, listener)
        return given.run(actor.env if env is None else env, observations, tuple(plant_wrappers))
