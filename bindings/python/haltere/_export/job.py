"""One export: trace, compile, check, and only then quantise."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import torch

from .. import _native, _tasks
from .._errors import ExportError, InputError
from .._native import Image, Policy, Spec
from .._progress import Listener
from .._wrappers import say_built_in
from . import steps, values
from .actors import Actor, RslRl, first_width
from .check import Record, compare
from .graph import Memory, trace

CHECK_STEPS = 1000
CALIBRATION_STEPS = 5000
EPISODE_STEPS = 250
# Recorded observations start again for this long, to check a reset.
RESTART_STEPS = 8
# The keys of a spec that make the network's input another size than the observation.
RESHAPING = ("gravity", "clock", "previous_action", "history")
COMPUTING = (
    *RESHAPING,
    *("output", "state", "inputs", "observation.mean", "observation.std", "observation.clip"),
    *(f"action.{key}" for key in ("clip", "clip_low", "clip_high", "scale", "offset", "table")),
)


class Job:
    def __init__(self, actor: Actor, spec: Spec, options: dict[str, Any], listener: Listener):
        self.actor, self.spec, self.options, self.listener = actor, spec, options, listener
        self.table = json.loads(spec.json())
        self.is_quantised = str(options["precision"] or "f32").lower() != "f32"
        self.length = CALIBRATION_STEPS if self.is_quantised else CHECK_STEPS

    def stated(self, key: str) -> Any:
        table, _, key = key.rpartition(".")
        return (self.table.get(table, {}) if table else self.table).get(key)

    def run(self, env: Any, observations: Any, plant_wrappers: tuple[type, ...]) -> Image:
        recorded = None if observations is None else values.steps_of(observations)
        if hasattr(env, "get_observations") and isinstance(self.actor, RslRl):
            return self.of_rsl_rl_env(env, recorded)
        if env is None and not self.actor.is_whole:
            return self.of_network({}, Spec({}), recorded)

        from . import trained_behind
        from .chain import Chain, Spaces

        if isinstance(env, str):
            import gymnasium

            env = gymnasium.make(env.removeprefix(_tasks.GYM))
        if env is None and recorded is None:
            raise InputError(
                "the model has no environment, so its wrappers are unknown and it cannot be checked",
                "give the `env` that it was trained on, with every wrapper",
            )
        chain = Chain(Spaces(self.actor.network) if env is None else env, plant_wrappers)
        self.episode_steps = min([EPISODE_STEPS, *chain.limits])
        if doubt := trained_behind.require(self.actor, chain, plant_wrappers):
            self.listener.note(doubt)
        is_settled = self.actor.is_whole or any(it in steps.ON_ACTIONS for it in chain.names)
        is_choice = chain.wrappers and hasattr(chain.plant.action_space, "n")
        if self.stated("action.mapping") is None and not is_settled and not is_choice:
            raise ExportError(
                f"nothing says how the output of {self.actor.name} becomes an action",
                'state it, as in spec={"action": {"mapping": "clip"}}; docs/spec.md has the others',
            )
        if self.actor.is_whole or chain.wrappers:
            return self.of_chain(chain, recorded)
        return self.of_network({}, described(chain.plant), recorded, chain.plant)

    def of_chain(self, chain: Any, recorded: list[Any] | None) -> Image:
        """The model between its wrappers is the whole controller."""
        from .chain import Tap

        actor, plant, tap = self.actor, chain.plant, Tap(chain.plant, recorded)
        top, shapes = chain.shadow(tap), values.shapes_of(plant.observation_space)
        mappings = steps.mappings(top.action_space, actor.is_whole)
        mapping = self.stated("action.mapping") or next(iter(mappings))
        clashes = [key for key in COMPUTING if self.stated(key) is not None]
        clashes += ["action.mapping"] * (mapping not in mappings)
        if clashes:
            problem = f"the spec states {clashes[0]}, but the model and its wrappers settle that"
            raise ExportError(problem, "leave it out")
        if recorded and values.shapes_of(recorded[0]) != shapes:
            problem = f"`observations` have the shape {values.shapes_of(recorded[0])}, not {shapes}"
            raise InputError(problem, "give them raw, as the plant does, before any wrapper")
        wanted = values.shapes_of(actor.network.observation_space) if actor.is_whole else None

        def act(row: Any, memory: Memory) -> Any:
            x = values.unflatten(row, shapes)
            for wrapper, name in zip(chain.wrappers, chain.names, strict=True):
                x = (
                    steps.ON_OBSERVATIONS[name](wrapper, x, memory)
                    if name in steps.ON_OBSERVATIONS
                    else x
                )
            x = mappings[mapping](actor.act(channels_first(x, wanted), memory))
            x = x.reshape(top.action_space.shape)
            for wrapper, name in zip(chain.wrappers[::-1], chain.names[::-1], strict=True):
                x = steps.ON_ACTIONS[name](wrapper, x, memory) if name in steps.ON_ACTIONS else x
            return x

        onnx, core = trace(actor.network, act, values.size(shapes), self.listener)
        about = self.stated("about") or f"exported from {actor.name}"
        own = {
            "about": about + say_built_in(chain.names, chain.outermost),
            "action": {"mapping": "none"},
        }
        core |= own
        spec = Spec(core).over(described(plant))
        exact = _native.compile(onnx, {"spec": spec}, None, False)

        record = Record()
        length = len(recorded) + min(len(recorded), RESTART_STEPS) if recorded else self.length
        while len(record.rows) < length:
            record.starts.append(len(record.rows))
            seen = top.reset()[0]
            actor.reset()
            while (
                len(record.rows) < length
                and not tap.is_over
                and (recorded or tap.steps < self.episode_steps)
            ):
                self.listener.progress(len(record.rows), length)
                record.rows.append(values.flatten(tap.seen, shapes))
                action = mappings[mapping](torch.as_tensor(actor.predict(seen))).numpy()
                seen = top.step(action.reshape(top.action_space.shape)[()])[0]
                record.actions.append(tap.command)
        space = plant.action_space
        bounds = (space.low, space.high) if hasattr(space, "low") else None
        finding = compare(exact, record, actor.name, bounds)
        return self.finish(onnx, Spec(own).over(self.spec.over(spec)), record, finding)

    def of_rsl_rl_env(self, env: Any, recorded: list[Any] | None) -> Image:
        """Its environment gives what the network reads, and keeps the action's scale to itself."""
        actor: Any = self.actor
        unwrapped = getattr(env, "unwrapped", env)
        own = {
            "period_s": getattr(unwrapped, "step_dt", None),
            "action": {"clip": getattr(env, "clip_actions", None)},
        }
        seen, rows = env.get_observations(), list[Any]()
        while recorded is None and len(rows) < self.length:
            seen = seen[0] if isinstance(seen, tuple) else seen
            seen = seen if actor.groups is None else {key: seen[key] for key in used_groups(actor)}
            seen = values.each(lambda it: it.detach().float().cpu(), seen)
            rows.append(values.each(lambda it: it[0].numpy().copy(), seen))
            self.listener.progress(len(rows), self.length)
            action = actor.call(actor.reference, values.each(torch.clone, seen))
            # As in training, whose tensors the environment may still update in place.
            with torch.inference_mode():
                seen, _, done, _ = env.step(action.to(env.device))
            actor.reference.reset(done.cpu().clone())
        return self.of_network(own, Spec({}), recorded or rows)

    def of_network(
        self, own: dict[str, Any], interface: Spec, recorded: list[Any] | None, plant: Any = None
    ) -> Image:
        """The spec states the rest of the controller, and the compiler checks that part."""
        actor = self.actor
        if recorded and isinstance(recorded[0], dict) and isinstance(actor, RslRl):
            recorded = [{key: step[key] for key in used_groups(actor)} for step in recorded]
        outer = (
            values.shapes_of(recorded[0])
            if recorded
            else plant and values.shapes_of(plant.observation_space)
        )
        is_reshaped, width = any(self.stated(key) for key in RESHAPING), actor.width()
        has_pictures = isinstance(outer, dict) and any(
            len(it) > 1 for _, it in values.leaves(outer)
        )
        fits = outer is not None and (
            has_pictures or (values.size(outer) == width if width else not is_reshaped)
        )
        if not fits and not (width := width or first_width(actor.network)):
            problem = f"nothing says what {actor.name} reads"
            raise InputError(problem, "give `example`, `observations` or `env`")
        shapes = outer if fits else (width,)
        onnx, core = trace(
            actor.network,
            lambda row, memory: actor.act(values.unflatten(row, shapes), memory),
            values.size(shapes),
            self.listener,
        )
        core["about"] = f"exported from {actor.name}"
        exact = _native.compile(
            onnx, {"spec": Spec(core | {"action": {"mapping": "raw"}})}, None, False
        )
        if (
            isinstance(shapes, dict)
            and plant is None
            and not is_reshaped
            and not self.stated("observation.names")
        ):
            core["observation"] = {"names": channel_names(shapes)}
        spec = self.spec.over(Spec(core | own).over(interface))

        def check(rows: list[Any]) -> str:
            record = Record(rows + rows[:RESTART_STEPS], [], [0, len(rows)])
            for index, row in enumerate(record.rows):
                if index in record.starts:
                    actor.reset()
                record.actions.append(actor.predict(values.unflatten(row, shapes)))
            return compare(exact, record, actor.name)

        real = Record([values.flatten(it, outer) for it in recorded or []], [], [0])
        if not (fits and recorded):
            finding = check(
                list(np.random.default_rng(0).normal(size=(EPISODE_STEPS, values.size(shapes))))
            )
            finding += " of random inputs"
        if plant and not recorded:
            real = self.roll_out(_native.compile(onnx, {"spec": spec}, None, False), plant, outer)
        if fits and real.rows:
            finding = check(real.rows)
        return self.finish(onnx, spec, real, finding)

    def roll_out(self, image: Image, plant: Any, shapes: Any) -> Record:
        policy, record, is_over = Policy(image), Record(), True
        for index in range(self.length):
            if is_over or index - record.starts[-1] == self.episode_steps:
                record.starts.append(index)
                policy.reset()
                seen = plant.reset()[0]
            self.listener.progress(index, self.length)
            record.rows.append(values.flatten(seen, shapes))
            action = policy.step(record.rows[-1]).reshape(plant.action_space.shape)[()]
            seen, _, terminated, truncated, _ = plant.step(action)
            is_over = terminated or truncated
        return record

    def finish(self, onnx: bytes, spec: Spec, record: Record, finding: str) -> Image:
        options = self.options | {"spec": spec}
        if self.is_quantised:
            if not record.rows:
                raise InputError(
                    "quantising needs real observations", "give `env` or `observations`"
                )
            options["calibrate"] = (np.array(record.rows, np.float32), record.starts)
        image = _native.compile(onnx, options, None, False)
        is_news = ("about", "mapping: raw", "arming", "stopping", "i16", "i8")
        for text in [*(it for it in image.notes if it.startswith(is_news)), finding]:
            self.listener.note(text)
        return image


def described(plant: Any) -> Spec:
    """The plant's names, bounds and period. Names that are only numbers are not stated."""
    task = _tasks.live(plant)
    about = json.loads(task.json())
    is_numbered = _tasks.is_numbered(about["observations"], about["actions"])
    return task.spec().without_names() if is_numbered else task.spec()


def channel_names(shapes: dict[str, Any]) -> list[str]:
    sizes = [(key, values.size(shape)) for key, shape in values.leaves(shapes)]
    return [key if size == 1 else f"{key}_{at}" for key, size in sizes for at in range(size)]


def used_groups(actor: Any) -> list[str]:
    return [*actor.groups, *getattr(actor.actor, "obs_groups_2d", [])]


def channels_first(x: Any, wanted: Any) -> Any:
    """Stable-Baselines3's `predict` turns a picture round if it has to."""
    if wanted is None:
        return x
    if isinstance(x, dict):
        return {key: channels_first(x[key], shape) for key, shape in wanted.items()}
    return x if torch.Size(wanted) == x.shape else x.permute(2, 0, 1)
