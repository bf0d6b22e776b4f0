//! Firmware as users build it: the example robot, `haltere new`, and serial ports.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use serialport::SerialPort;

use crate::emulator::{Board, qemu, succeed};
use crate::flash::{wait_until, with_images};
use crate::support::{Sandbox, in_project, rows};

/// Where `build.rs` builds firmware, so that the crates that it shares are compiled once.
fn target_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("firmware")
}

/// Builds the package in `folder`, with no warnings, and returns its ELF file.
fn build(folder: impl AsRef<Path>, name: &str) -> PathBuf {
    const TARGET: &str = "thumbv7em-none-eabihf";
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--release", "--target", TARGET]).current_dir(folder);
    assert_eq!(succeed(cargo.env("CARGO_TARGET_DIR", target_dir())), "");
    target_dir().join(TARGET).join("release").join(name)
}

/// The example robot, on the flash of the sandbox's `qemu:m4`. Its clock counts instructions, at
/// 125 million a second, so the machine's load cannot make it late.
fn balance(sandbox: &Sandbox, script: &str) -> Command {
    let flash = sandbox.path("flash");
    if !flash.exists() {
        sandbox.ok(&["flash", "pendulum.hlt", "--device", "qemu:m4"]);
        std::fs::rename(sandbox.path("home/devices/qemu-m4.flash"), &flash).unwrap();
    }
    let mut qemu = qemu(&build(in_project("firmware/examples/balance"), "haltere-balance"));
    qemu.args([
        "-icount",
        "shift=3,sleep=off",
        "-device",
        "loader,file=flash,addr=0x21000000,force-raw=on",
    ]);
    qemu.args(["-append", script]).current_dir(sandbox.path(""));
    qemu
}

fn reports(sandbox: &Sandbox, script: &str) -> Vec<Value> {
    let printed = succeed(balance(sandbox, script).args(["-serial", "null"]));
    printed
        .lines()
        .filter(|line| line.starts_with('{'))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn mean_reward(reports: &[Value]) -> f64 {
    reports.iter().map(|report| report["mean_reward"].as_f64().unwrap()).sum::<f64>()
        / reports.len() as f64
}

#[test]
fn the_example_balances_alone_and_is_safe_on_the_step_of_a_sensor_fault() {
    let reports = reports(&with_images(), "stop_at=9000 break_sensor_at=4100");
    assert!(mean_reward(&reports[..2]) > -1.0, "{reports:?}");
    assert_ne!(reports[1]["torque"], 0);
    let last = &reports[2];
    assert_eq!(
        (&last["step"], &last["commanded_at"], &last["torque"]),
        (&4100.into(), &4100.into(), &0.into())
    );
    assert_eq!(last["fault"], "Some(NonFiniteObservation { index: 2 })");
    assert_eq!(last["missed_deadlines"], 0);
}

#[test]
fn the_example_recovers_from_a_plant_fault_and_remembers_after_a_reset() {
    let sandbox = with_images();
    let healthy = mean_reward(&reports(&sandbox, "stop_at=6000 seed=2"));
    let broken = mean_reward(&reports(&sandbox, "stop_at=6000 seed=2 lengthen_at=1"));
    let learning = reports(&sandbox, "stop_at=44000 seed=1 lengthen_at=2000 learn=1");
    let after_reset = reports(&sandbox, "stop_at=6000 seed=2 lengthen_at=1 learn=1");
    let won_back = (mean_reward(&after_reset) - broken) / (healthy - broken);
    assert!(broken < 1.5 * healthy && won_back > 0.5, "{healthy} {broken} {after_reset:?}");

    let (last, first) = (learning.last().unwrap(), &after_reset[0]);
    assert!(first["learned_steps"].as_u64() > last["learned_steps"].as_u64());
    assert_eq!((&last["missed_deadlines"], &last["fault"]), (&0.into(), &"None".into()));
}

#[test]
fn the_example_takes_an_update_over_a_serial_port_and_misses_no_deadline() {
    let sandbox = with_images();
    let onnx = in_project("tests/cases/sb3-sac-pendulum/policy.onnx");
    sandbox.write("spec.toml", "[action]\nmapping = \"scale\"\n");
    sandbox.ok(&[
        "compile",
        &onnx,
        "-o",
        "next.hlt",
        "--env",
        "Pendulum-v1",
        "--spec",
        "spec.toml",
    ]);
    let board = Board::start(balance(&sandbox, "learn=1"));
    let before = sandbox.json(&board.with(&["status"]));
    sandbox.fails(
        &board.with(&["run", "next.hlt", "--env", "Pendulum-v1"]),
        &["is armed", "haltere disarm"],
    );
    sandbox.fails(&board.with(&["flash", "next.hlt"]), &["is armed", "--while-armed"]);
    let misfit = board.with(&["flash", "cartpole.hlt", "--while-armed"]);
    sandbox.fails(&misfit, &["does not fit this firmware"]);
    let flashed = sandbox.json(&board.with(&["flash", "next.hlt", "--while-armed"]));
    sandbox.fails(&board.with(&["flash", "--rollback"]), &["is armed", "--while-armed"]);

    let after = sandbox.json(&board.with(&["status"]));
    assert!(after["policy"]["id"] == flashed["id"] && flashed["id"] != before["policy"]["id"]);
    let (control, counts) = (&after["control"], &after["control"]["statistics"]);
    assert_eq!((&control["mode"], &counts["missed_deadlines"]), (&"armed".into(), &0.into()));
    assert!(counts["steps"].as_u64() > before["control"]["statistics"]["steps"].as_u64());

    sandbox.ok(&board.with(&["disarm"]));
    let log = sandbox.ok(&board.with(&["log"]));
    assert_eq!(
        (log.lines().next(), rows(&log).len()),
        (Some("cos_theta,sin_theta,theta_dot,wanted_torque,torque"), 200)
    );
}

#[test]
fn the_log_of_a_fault_replays_through_infer() {
    let sandbox = with_images();
    let board = Board::start(balance(&sandbox, "break_sensor_at=50"));
    wait_until(|| {
        sandbox
            .ok(&board.with(&["status"]))
            .contains("observation 2 is not finite (theta_dot)")
            .then_some(())
    });
    let log = sandbox.ok(&board.with(&["log"]));
    sandbox.write("log.csv", &log);
    let replay = board.with(&["infer", "pendulum.hlt", "--observations", "log.csv"]);
    sandbox.fails(&replay, &["row 50", "theta_dot"]);
    let replayed = rows(&String::from_utf8(sandbox.output(&replay).stdout).unwrap()).concat();
    assert_eq!(replayed, rows(&log)[..49].iter().map(|row| row[3]).collect::<Vec<_>>());
}

#[test]
fn a_port_that_is_missing_or_silent_gives_a_clear_error() {
    let sandbox = Sandbox::new();
    sandbox.fails(
        &["status", "--device", "serial:no-such-port"],
        &["cannot open the serial port", "hint: "],
    );
    let (_silent, port) = serialport::TTYPort::pair().unwrap();
    let device = format!("serial:{}", port.name().unwrap());
    drop(port);
    sandbox.fails(
        &["status", "--device", &device],
        &["did not answer within 10 s", "hint: check the port"],
    );
}

#[test]
fn new_projects_build_as_they_are_and_boot_disarmed() {
    let sandbox = with_images();
    sandbox.ok(&["new", "My Chip", "--board", "stm32f4"]);
    build(sandbox.path("My Chip"), "my-chip");
    sandbox.fails(&["new", "My Chip", "--board", "qemu-m4"], &["is there already"]);

    sandbox.ok(&["new", "robot", "--board", "qemu-m4"]);
    let board = Board::start(qemu(&build(sandbox.path("robot"), "robot")));
    sandbox.ok(&board.with(&["flash", "pendulum.hlt"]));
    assert_eq!(sandbox.json(&board.with(&["status"]))["control"]["mode"], "disarmed");
    sandbox.ok(&board.with(&["arm"]));
    wait_until(|| {
        sandbox.ok(&board.with(&["status"])).contains("the sensors gave no reading").then_some(())
    });
}

#[test]
fn each_kind_of_crash_makes_the_outputs_safe_and_is_named_after_the_reset() {
    let sandbox = with_images();
    sandbox.ok(&["new", "crasher", "--board", "qemu-m4"]);
    let edit = |file: &str, place: &str, code: &str| {
        let text = String::from_utf8(sandbox.read(file)).unwrap();
        assert!(text.contains(place));
        sandbox.write(file, text.replace(place, &format!("{code}\n{place}")));
    };
    // A reset leaves this word of RAM alone, and the firmware's name shows it.
    let count = "(0x21F0_0000 as *mut usize)";
    let add = format!("unsafe {{ {count}.write_volatile({count}.read_volatile() + 1) }};");
    edit("crasher/src/robot.rs", "// YOURS: stop the actuators", &add);
    let name = format!(
        "config.name = [\"0\", \"1\", \"2\", \"3\"][unsafe {{ {count}.read_volatile() }}];"
    );
    edit("crasher/src/main.rs", "// YOURS: this lets", &name);
    let crash = format!(
        "unsafe {{ match {count}.read_volatile() {{
            0 => panic!(),
            1 => core::arch::asm!(\"udf #0\"),
            _ => {{
                for (register, bits) in [(0x180, !0), (0x100, 1u32 << 5), (0x200, 1 << 5)] {{
                    ((0xE000_E000_usize + register) as *mut u32).write_volatile(bits);
                }}
                core::arch::asm!(\"cpsie i\", \"isb\");
            }}
        }} }}"
    );
    edit("crasher/src/robot.rs", "// YOURS: sensors", &crash);

    let board = Board::start(qemu(&build(sandbox.path("crasher"), "crasher")));
    sandbox.ok(&board.with(&["flash", "pendulum.hlt"]));
    assert_eq!(sandbox.json(&board.with(&["status"]))["reset_cause"], "power_on");
    for (made_safe, cause) in (1..).zip(["a panic", "a HardFault", "interrupt 5,"]) {
        // The crash may come before the reply, or after.
        sandbox.output(&board.with(&["arm"]));
        let status = sandbox.ok(&board.with(&["status"]));
        let lines = [format!("firmware      {made_safe},"), format!("last reset    {cause}")];
        assert!(
            lines.iter().all(|it| status.contains(it)) && status.contains("disarmed"),
            "{status}"
        );
    }
}
