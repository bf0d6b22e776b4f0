//! Full disks, little memory, broken builds and names that are not only text.

use std::process::{Command, Output};

use crate::support::{Sandbox, in_project};

/// Runs `haltere` under a limit of the shell's. Past one on a file's size, a write fails.
fn under(sandbox: &Sandbox, limit: &str, arguments: &[&str]) -> Output {
    let script = format!("trap '' XFSZ; ulimit {limit}; exec \"$@\"");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, "sh", env!("CARGO_BIN_EXE_haltere")]).args(arguments);
    shell.current_dir(sandbox.path("")).env("HALTERE_HOME", sandbox.path("home")).output().unwrap()
}

#[test]
fn a_resume_on_a_full_disk_keeps_the_logs() {
    let (sandbox, train) = (Sandbox::new(), ["train", "CartPole-v1", "--out", "run", "--steps"]);
    sandbox.ok(&[&train[..], &["3000"]].concat());
    let logs = || {
        ["metrics.csv", "events.out.tfevents.haltere"].map(|it| sandbox.read(&format!("run/{it}")))
    };
    let before = logs();
    let resumed = under(&sandbox, "-f 0", &[&train[..], &["6000", "--resume"]].concat());
    assert_eq!(resumed.status.code(), Some(1));
    assert_eq!(logs(), before);
}

#[test]
fn a_new_project_that_could_not_be_written_can_be_tried_again() {
    let (sandbox, new) = (Sandbox::new(), ["new", "robot", "--board", "qemu-m4"]);
    assert_eq!(under(&sandbox, "-f 8", &new).status.code(), Some(1));
    sandbox.ok(&new);
    assert!(
        sandbox.path("robot/src/robot.rs").exists() && sandbox.path("robot/.gitignore").exists()
    );
}

#[test]
fn the_host_device_runs_in_500_mb() {
    let run = ["run", &in_project("models/pendulum/policy.onnx"), "--env", "Pendulum-v1"];
    let output = under(&Sandbox::new(), "-v 500000", &run);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn no_name_sends_an_escape_to_the_terminal() {
    let (sandbox, sac) = (Sandbox::new(), in_project("tests/cases/sb3-sac-pendulum/policy.onnx"));
    let names = r#"observation.names = ["a\u001b[2J", "b\u009b2J", "c\u0007"]"#;
    sandbox.write(
        "spec.toml",
        format!("{names}\n[action]\nmapping = 'none'\nnames = [\"u\\u001b[H\"]"),
    );
    sandbox.write("rows.csv", "1,0,0\n1,nan,0\n");
    sandbox.ok(&["compile", &sac, "--spec", "spec.toml", "-o", "odd.hlt"]);
    for command in [
        &["inspect", "odd.hlt"][..],
        &["inspect", "odd.hlt", "--json"],
        &["infer", "odd.hlt", "--observations", "rows.csv"],
        &["run", "missing\x1b[2J.onnx", "--env", "Pendulum-v1"],
        &["shrink", "missing\x1b[2J.onnx", "--env", "Pendulum-v1", "--out", "small"],
    ] {
        let output = sandbox.output(command);
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.contains("2J") && !text.contains(['\x1b', '\u{9b}', '\x07']), "{text:?}");
    }
    assert_eq!(sandbox.json(&["inspect", "odd.hlt"])["observations"][1]["name"], "b\u{9b}2J");
}
