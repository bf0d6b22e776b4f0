//! `haltere flash`, `run` and `status` on the simulated devices.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Sandbox, in_project};

/// A sandbox with `pendulum.hlt` and `cartpole.hlt`.
pub fn with_images() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["pendulum", "cartpole"] {
        sandbox.ok(&[
            "compile",
            &in_project(&format!("models/{name}/policy.onnx")),
            "-o",
            &format!("{name}.hlt"),
        ]);
    }
    sandbox
}

fn id(sandbox: &Sandbox, image: &str) -> Value {
    sandbox.json(&["inspect", image])["id"].clone()
}

fn stored(sandbox: &Sandbox, device: &str) -> Value {
    sandbox.json(&["status", "--device", device])["policy"]["id"].clone()
}

#[test]
fn a_flashed_policy_stays_controls_the_plant_and_rolls_back() {
    let sandbox = with_images();
    let run = ["run", "--env", "Pendulum-v1", "--episodes", "2"];
    let expected = sandbox.json(&[&run[..], &["pendulum.hlt"]].concat())["mean_return"].clone();
    assert!(expected.as_f64().unwrap() > -300.0);
    for device in ["host", "qemu:m4", "qemu:m0", "qemu:rv32"] {
        let on = |command: &[&'static str]| [command, &["--device", device]].concat();
        sandbox.fails(&on(&run), &["no policy", "hint: store one"]);
        sandbox.ok(&on(&["flash", "pendulum.hlt"]));
        sandbox.fails(&on(&["flash", "--rollback"]), &["no earlier version"]);
        sandbox.ok(&on(&["flash", "cartpole.hlt"]));
        sandbox.fails(&on(&run), &["does not fit Pendulum-v1", "4 observations", "cos_theta"]);
        assert_eq!(sandbox.json(&on(&["flash", "--rollback"]))["id"], id(&sandbox, "pendulum.hlt"));
        assert_eq!(sandbox.json(&on(&run))["mean_return"], expected, "{device}");
    }
}

#[test]
fn bad_policies_are_refused_and_the_stored_one_stays() {
    let sandbox = with_images();
    sandbox.ok(&["flash", "pendulum.hlt", "--device", "qemu:m0"]);
    let mut image = sandbox.read("cartpole.hlt");
    sandbox.write("cut.hlt", &image[..5000]);
    image[5000] ^= 1;
    sandbox.write("corrupt.hlt", image);
    sandbox.write("foreign.hlt", "\x7fELF and so on");
    let (raw, large) = (
        in_project("tests/cases/sb3-sac-pendulum/policy.onnx"),
        in_project("bench/nets/large-elu/policy.onnx"),
    );
    sandbox.write("spec.toml", "[action]\nmapping = \"none\"\n");
    let cases: [(&[&str], &str); 6] = [
        (&["cartpole.hlt", "--env", "Pendulum-v1"], "does not fit Pendulum-v1"),
        (&["cut.hlt"], "cut short"),
        (&["corrupt.hlt"], "corrupt"),
        (&["foreign.hlt"], "foreign.hlt"),
        (&[&raw], "raw"),
        (&[&large, "--spec", "spec.toml"], "a slot holds"),
    ];
    for (policy, expected) in cases {
        sandbox.fails(&[&["flash", "--device", "qemu:m0"], policy].concat(), &[expected, "hint: "]);
    }
    sandbox.ok(&[
        "run",
        "cartpole.hlt",
        "--env",
        "CartPole-v1",
        "--episodes",
        "1",
        "--device",
        "qemu:m0",
    ]);
    assert_eq!(stored(&sandbox, "qemu:m0"), id(&sandbox, "pendulum.hlt"));
}

#[track_caller]
pub fn wait_until<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = found() {
            return value;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// The state and parent of a process that is there.
fn process(id: &str) -> Option<(String, String)> {
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ').map(String::from);
    fields.next().zip(fields.next())
}

/// Starts a command, and returns it with the process id of its emulator.
fn with_emulator(sandbox: &Sandbox, arguments: &[&str]) -> (Child, Option<String>) {
    let mut child =
        sandbox.command(arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let parent = child.id().to_string();
    let emulator = wait_until(|| {
        let mut ids = std::fs::read_dir("/proc")
            .unwrap()
            .filter_map(|it| it.ok()?.file_name().into_string().ok());
        let emulator =
            ids.find(|id| process(id).is_some_and(|(_, its_parent)| its_parent == parent));
        (emulator.is_some() || child.try_wait().unwrap().is_some()).then_some(emulator)
    });
    (child, emulator)
}

fn signal(name: &str, id: &str) {
    Command::new("sh")
        .args(["-c", "kill -s $0 $1", name, id])
        .stderr(Stdio::null())
        .status()
        .unwrap();
}

fn wait_for_end(id: &str) {
    wait_until(|| process(id).is_none_or(|(state, _)| state == "Z").then_some(()));
}

const ENDLESS: [&str; 7] =
    ["run", "--env", "Pendulum-v1", "--device", "qemu:m4", "--episodes", "1000000"];

#[test]
#[cfg(target_os = "linux")]
fn no_emulator_outlives_its_command_and_a_dead_one_is_reported() {
    let sandbox = with_images();
    sandbox.ok(&["flash", "pendulum.hlt", "--device", "qemu:m4"]);
    for name in ["TERM", "KILL"] {
        let (mut command, emulator) = with_emulator(&sandbox, &ENDLESS);
        signal(name, &command.id().to_string());
        command.wait().unwrap();
        wait_for_end(&emulator.unwrap());
    }

    let (command, emulator) = with_emulator(&sandbox, &ENDLESS);
    sandbox.fails(&["flash", "cartpole.hlt", "--device", "qemu:m4"], &["another command is using"]);
    signal("KILL", &emulator.unwrap());
    let messages = String::from_utf8(command.wait_with_output().unwrap().stderr).unwrap();
    assert!(messages.contains("the emulator ended"), "{messages}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_kill_at_any_moment_of_an_update_leaves_one_of_the_two_policies() {
    const ROUNDS: u32 = 12;
    let sandbox = with_images();
    let images = ["pendulum.hlt", "cartpole.hlt"];
    let ids = images.map(|image| id(&sandbox, image));
    // Two images fill one of the M0's slots, so some of these updates erase.
    let start = Instant::now();
    sandbox.ok(&["flash", images[0], "--device", "qemu:m0"]);
    let (whole, mut current) = (start.elapsed(), 0);
    for round in 0..ROUNDS {
        let (mut command, emulator) =
            with_emulator(&sandbox, &["flash", images[1 - current], "--device", "qemu:m0"]);
        std::thread::sleep(whole * round / (ROUNDS - 2));
        // A command that has not been waited for has not freed its emulator's id, unless it is ending.
        match emulator.as_ref().filter(|id| {
            round % 2 == 0 && process(id).is_some_and(|it| it.1 == command.id().to_string())
        }) {
            Some(emulator) => signal("KILL", emulator),
            None => command.kill().unwrap(),
        }
        command.wait().unwrap();
        emulator.inspect(|id| wait_for_end(id));
        let found = stored(&sandbox, "qemu:m0");
        current = ids.iter().position(|id| *id == found).unwrap();
    }
    let task = ["Pendulum-v1", "CartPole-v1"][current];
    sandbox.ok(&["run", "--env", task, "--episodes", "1", "--device", "qemu:m0"]);
}

#[test]
fn a_missing_emulator_is_named_with_its_package() {
    let sandbox = with_images();
    let mut flash = sandbox.command(&["flash", "pendulum.hlt", "--device", "qemu:rv32"]);
    let messages = String::from_utf8(flash.env("PATH", "").output().unwrap().stderr).unwrap();
    assert!(
        messages.contains("cannot start qemu-system-riscv32")
            && messages.contains("qemu-system-misc")
    );
}

#[test]
fn options_that_would_have_no_effect_are_refused() {
    let sandbox = with_images();
    sandbox.ok(&["flash", "pendulum.hlt", "--device", "host"]);
    for command in [
        &["run", "--env", "Pendulum-v1"][..],
        &["learn", "--env", "Pendulum-v1", "--steps", "1"],
        &["flash", "--rollback", "--device", "host"],
    ] {
        sandbox.fails(&[command, &["--precision", "i8"]].concat(), &["compiled already", "POLICY"]);
    }
}

#[test]
fn the_stm32f4_firmware_stores_and_runs_a_policy_in_renode() {
    let sandbox = with_images();
    sandbox.ok(&["flash", "pendulum.hlt", "--device", "renode:stm32f4"]);
    let run =
        ["run", "--env", "Pendulum-v1", "--episodes", "1", "--env-set", "max_episode_steps=40"];
    let on_chip = sandbox.json(&[&run[..], &["--device", "renode:stm32f4"]].concat());
    assert_eq!(
        on_chip["mean_return"],
        sandbox.json(&[&run[..], &["pendulum.hlt"]].concat())["mean_return"]
    );
}
