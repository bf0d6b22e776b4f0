"""The calls that the commands have, and the command itself."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import gymnasium as gym
import haltere
import numpy as np
import pytest
from conftest import CHECKOUT, PENDULUM


def command(*arguments):
    done = subprocess.run(
        ["haltere", *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return json.loads(done.stdout) if "--json" in arguments else done.stdout


def test_the_readme_goes_from_sb3_to_a_chip_with_no_rust_and_no_onnx(capsys):
    assert shutil.which("cargo") is None and not Path(haltere.__file__).is_relative_to(CHECKOUT)
    code = re.search(r"```python\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.DOTALL)[1]
    hidden = "import sys; sys.modules['onnx'] = None\n"
    printed = subprocess.check_output([sys.executable, "-c", hidden + code], text=True)
    assert float(printed) > 150


def test_the_manuals_examples_run(trainer):
    os.symlink(CHECKOUT / "models", "models")
    scope = {}
    for code in re.findall(
        r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.DOTALL
    ):
        exec(code, scope)  # noqa: S102
    assert scope["result"].mean_return > -200


def test_importing_loads_no_other_library():
    script = "import haltere, sys; print({'torch', 'gymnasium', 'onnx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_results_are_those_of_the_command(pendulum):
    command("compile", PENDULUM, "-o", "p.hlt")
    assert haltere.load("p.hlt") == pendulum
    assert (
        haltere.inspect(pendulum).worst_case_cycles
        == command("inspect", "p.hlt", "--json")["worst_case_cycles"]
    )
    for name, env in [("Pendulum-v1", "Pendulum-v1"), ("gym:Pendulum-v1", gym.make("Pendulum-v1"))]:
        wanted = command("run", "p.hlt", "--env", name, "--episodes=5", "--seed=3", "--json")
        assert haltere.run(pendulum, env, episodes=5, seed=3).mean_return == wanted["mean_return"]
    options = "--env Pendulum-v1 --env-set mass=1.0..1.5 --steps 900 --bound 0.5 --n-step 2 --json"
    wanted = command("learn", "p.hlt", *options.split())
    got = haltere.learn(
        pendulum, "Pendulum-v1", env_set={"mass": (1.0, 1.5)}, steps=900, bound=0.5, n_step=2
    )
    assert (got.return_after, got.episodes) == (wanted["return_after"], wanted["episodes"])
    with pytest.raises(haltere.InputError, match="--alfa"):
        haltere.learn(pendulum, "Pendulum-v1", steps=1, alfa=1)


def test_rows_calibrate_as_their_file_does():
    rows = np.random.default_rng(0).uniform(-1, 1, (400, 3)) * [1, 1, 8]
    np.savetxt("rows.csv", rows.astype("f4"), "%.9g", ",")
    images = [
        haltere.compile(PENDULUM, precision="i16", calibrate=it, tolerance=0.2)
        for it in (rows, "rows.csv")
    ]
    assert images[0] == images[1]
    with pytest.raises(haltere.InputError, match="reads 3"):
        haltere.compile(PENDULUM, precision="i16", calibrate=rows[:, :2])


def test_a_device_keeps_what_is_flashed_and_learned(pendulum):
    with haltere.Device("qemu:m4") as device:
        assert device.flash(pendulum).id == pendulum.id == device.status().policy["id"]
        learned = haltere.learn(None, gym.make("Pendulum-v1"), steps=300, episodes=1, device=device)
        assert learned.saved and learned.policy == pendulum.id
        log = device.log()
        np.testing.assert_allclose(log["cos_theta"] ** 2 + log["sin_theta"] ** 2, 1, atol=1e-5)
        for call in (device.arm, device.disarm, device.roll_back):
            with pytest.raises(haltere.DeviceError, match="no sensors|no earlier"):
                call()
    with pytest.raises(haltere.DeviceError, match="closed"):
        device.status()
    assert (
        len(log) > 50
        and command("status", "--device=qemu:m4", "--json")["policy"]["id"] == pendulum.id
    )


def test_an_environments_own_exception_comes_through(pendulum):
    env = gym.wrappers.TransformReward(gym.make("Pendulum-v1"), lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        haltere.run(pendulum, env)
    with pytest.raises(haltere.TaskError, match="did you mean Pendulum-v1"):
        haltere.run(pendulum, "Pendulun-v1")


ENDLESS = {"max_episode_steps": 10**9}


@pytest.mark.parametrize(
    "call",
    [
        lambda it: haltere.run(it, "Pendulum-v1", env_set=ENDLESS),
        lambda it: haltere.learn(it, "Pendulum-v1", steps=10**9),
        lambda it: haltere.run(it, gym.make("Pendulum-v1", **ENDLESS)),
        lambda _: haltere.compile(
            PENDULUM, env="Pendulum-v1", env_set={"max_episode_steps": 10**5}
        ),
        lambda _: haltere.train("Pendulum-v1", out="run", steps=10**8),
    ],
)
def test_ctrl_c_from_a_thread_that_needs_the_gil_stops_a_long_call(pendulum, trainer, call):
    threading.Timer(1.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        call(pendulum)
        time.sleep(2)
        pytest.fail("it ran to its end")


def test_training_and_shrinking_go_through_the_trainer(trainer):
    trained = haltere.train("CartPole-v1", out="-run", stop_at=475, settings={"hidden": [32, 32]})
    shrunk = haltere.shrink(
        haltere.compile(trained.policy), "CartPole-v1", out="small", tolerance=0.2
    )
    assert shrunk.worst_case_cycles < shrunk.teacher_cycles
    assert haltere.run(shrunk.policy, "CartPole-v1").mean_return > 300
    with pytest.raises(haltere.HaltereError, match="overwrite"):
        haltere.train("CartPole-v1", out="-run")


def test_without_a_trainer_it_says_how_to_get_one(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(haltere.HaltereError, match="hint: run `haltere install-trainer`"):
        haltere.train("CartPole-v1", out="run")


def test_the_command_has_its_source():
    command("new", "robot", "--board", "qemu-m4")
    crates = re.findall(r'path = "(.*?)"', Path("robot/Cargo.toml").read_text())
    assert crates and all(
        Path(it).is_relative_to(Path(haltere.__file__).resolve().parent) for it in crates
    )


def test_the_sweep_ranks_settings_over_seeds_and_keeps_them_when_others_fail(trainer):
    Path("brief.toml").write_text("steps = 4000\neval_episodes = 20")
    options = "Pendulum-v1 --out sweep --seeds 2 --vary learning_rate 1e-9 0.005 fast -- --config brief.toml"
    sweep = [sys.executable, CHECKOUT / "examples/sweep.py", *options.split()]
    done = subprocess.run(sweep, capture_output=True, text=True, check=False)
    assert done.returncode != 0 and "2 of 6 trials failed" in done.stderr, done.stderr
    assert 'learning_rate cannot be "fast"' in done.stderr
    rows = [line.split(",") for line in Path("sweep/scores.csv").read_text().splitlines()]
    assert [(row[0], row[4]) for row in rows] == [
        ("learning_rate", "count"),
        ("0.005", "2"),
        ("1e-9", "2"),
    ]
    alone = [
        haltere.train(
            "Pendulum-v1",
            out=str(seed),
            seed=seed,
            config="brief.toml",
            settings={"learning_rate": 0.005},
        )
        for seed in (0, 1)
    ]
    assert float(rows[1][1]) == pytest.approx(np.mean([it.unseen_return for it in alone]))


def test_a_fault_on_a_live_environment_is_the_wrappers_own(pendulum):
    import gymnasium

    weak = gymnasium.wrappers.TransformAction(
        gymnasium.make("Pendulum-v1"), lambda it: it / 2, None
    )
    wanted = haltere.run(pendulum, weak, episodes=3).mean_return
    env = gymnasium.make("Pendulum-v1")
    assert haltere.run(pendulum, env, episodes=3, faults=["gain=0.5"]).mean_return == wanted
    assert haltere.run(pendulum, env, episodes=3).mean_return > wanted
