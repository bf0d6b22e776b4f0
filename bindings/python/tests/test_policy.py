"""Stepping in this process."""

import pickle

import haltere
import numpy as np
import onnxruntime
import pytest
from conftest import CHECKOUT, PENDULUM

ROWS = np.random.default_rng(0).uniform(-1, 1, (50, 3)).astype(np.float32)


def test_it_has_the_bits_of_the_chip_and_the_values_of_onnx_runtime(pendulum):
    policy = haltere.Policy(pendulum)
    actions = np.array([policy.step(row) for row in ROWS])
    with haltere.Device("qemu:m4", temporary=True) as device:
        assert device.infer(pendulum, ROWS).tobytes() == actions.tobytes()
    assert haltere.BatchPolicy(pendulum, 50).step(ROWS).tobytes() == actions.tobytes()
    wanted = onnxruntime.InferenceSession(PENDULUM).run(None, {"observation": ROWS})[0]
    np.testing.assert_allclose(actions, wanted, atol=1e-4)


def test_any_form_of_an_observation_gives_the_same_action(pendulum):
    policy, row = haltere.Policy(pendulum), ROWS[0]
    named = dict(reversed(list(zip(pendulum.observation_names, row, strict=True))))
    for form in (
        row.tolist(),
        row.astype(float),
        row[None],
        np.asfortranarray(ROWS)[0],
        row.astype(">f4"),
        named,
    ):
        assert policy.step(form) == policy.step(row)
    batch = haltere.BatchPolicy(pendulum, 50)
    assert (batch.step(np.asfortranarray(ROWS)) == batch.step(ROWS)).all()


@pytest.mark.parametrize(
    ("observation", "words"),
    [
        (np.zeros(4), r"shape \(4,\).*reads 3"),
        ([0, np.nan, 0], "sin_theta.*NaN"),
        ({"cos_theta": 1}, "lacks sin_theta"),
        ({"cos_theta": [1, 2]}, "has 2 numbers"),
        ("up", "not an array"),
    ],
)
def test_a_bad_observation_raises(pendulum, observation, words):
    with pytest.raises(haltere.InputError, match=words):
        haltere.Policy(pendulum).step(observation)


def test_a_batch_refuses_other_rows_and_indices_for_flags(pendulum):
    batch = haltere.BatchPolicy(pendulum, 2)
    for call in (
        lambda: batch.step(np.zeros((3, 2))),
        lambda: batch.reset([0, 2]),
        lambda: haltere.BatchPolicy(pendulum, 10**12),
    ):
        with pytest.raises(haltere.InputError):
            call()
    with pytest.raises(haltere.InputError, match="environment 1"):
        batch.step([[0, 0, 0], [0, 0, np.inf]])


def test_a_choice_is_what_gymnasium_takes():
    import gymnasium

    policy = haltere.Policy(haltere.compile(CHECKOUT / "models/cartpole/policy.onnx"))
    env = gymnasium.make("CartPole-v1")
    seen = env.reset(seed=0)[0]
    for _ in range(200):
        seen, _, fell, _, _ = env.step(policy.step(seen))
        assert not fell


@pytest.mark.parametrize(
    ("reading", "options", "words"),
    [
        ([0, 0, 99], {}, "out of range.*theta_dot"),
        ([0, 0], {}, r"shape \(2,\)"),
        (None, {}, "no reading"),
        (ROWS[0], {"age_s": 1}, "old"),
        (ROWS[0], {"age_s": 2**32 / 1e6}, "old"),
        (ROWS[0], {"now_s": 1}, "deadlines"),
    ],
)
def test_the_guard_gives_the_safe_action_until_it_is_armed(pendulum, reading, options, words):
    import re

    guarded, wanted = (
        haltere.GuardedPolicy(pendulum, safe=0.125),
        haltere.Policy(pendulum).step(ROWS[0]),
    )
    assert guarded.step(ROWS[0], now_s=0) == 0.125
    guarded.arm()
    assert guarded.step(ROWS[0], now_s=0.05) == wanted
    assert guarded.step(reading, **{"now_s": 0.1} | options) == 0.125
    assert guarded.step(ROWS[0], now_s=2) == 0.125 and re.search(words, guarded.fault)
    guarded.arm()
    assert guarded.step(ROWS[0], now_s=3) == wanted and guarded.armed and guarded.disarm() == 0.125


def test_an_image_is_saved_pickled_and_shown_as_text(pendulum):
    pendulum.save("p.hlt")
    assert haltere.load("p.hlt") == pickle.loads(pickle.dumps(pendulum)) == pendulum
    assert "theta_dot" in str(pendulum) and pendulum.id in repr(pendulum)
    odd = haltere.compile(PENDULUM, spec={"relabel": True, "action": {"names": ["<b>"]}})
    assert "&lt;b&gt;" in odd._repr_html_() and "<b>" not in odd._repr_html_()
    with pytest.raises(haltere.PolicyError, match="corrupt"):
        haltere.Image(bytes(pendulum)[:-1] + b"?")
    with pytest.raises(haltere.FileError, match="hint: "):
        haltere.load("missing.hlt")
