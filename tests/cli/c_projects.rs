//! C projects as users build them: CMake, the manual's code, the example, and `haltere new --lang c`.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::emulator::{Board, qemu, succeed};
use crate::flash::{wait_until, with_images};
use crate::support::{Sandbox, in_project, rows};

/// Configures the CMake project in `source`, and returns its build folder.
pub fn configure(sandbox: &Sandbox, source: impl AsRef<Path>) -> PathBuf {
    let folder = sandbox.path("build");
    let mut cmake = Command::new("cmake");
    cmake.arg("-S").arg(source.as_ref()).arg("-B").arg(&folder);
    cmake.arg(concat!("-DHALTERE_PROGRAM=", env!("CARGO_BIN_EXE_haltere")));
    succeed(cmake.arg(format!("-Dhaltere_DIR={}", sandbox.path("haltere").display())));
    folder
}

#[test]
fn cmake_compiles_a_policy_again_when_its_spec_is_edited() {
    let sandbox = Sandbox::new();
    let (script, onnx) =
        (in_project("firmware/c/haltere.cmake"), in_project("bench/nets/small-relu/policy.onnx"));
    let project = format!(
        "cmake_minimum_required(VERSION 3.20)
        project(robot C)
        include(\"{script}\")
        add_library(robot OBJECT robot.c)
        haltere_add_policy(robot net \"{onnx}\" --spec ${{CMAKE_SOURCE_DIR}}/spec.toml)"
    );
    sandbox.write("CMakeLists.txt", project);
    sandbox.write("robot.c", "#include \"net.h\"\n");
    let folder = configure(&sandbox, sandbox.path(""));
    for name in ["LEFT", "PORT"] {
        let spec = format!("[action]\nmapping = \"none\"\nnames = [\"{name}\", \"other\"]\n");
        sandbox.write("spec.toml", spec);
        succeed(Command::new("cmake").arg("--build").arg(&folder).args(["--target", "robot"]));
        let header = std::fs::read_to_string(folder.join("robot-policies/net.h")).unwrap();
        assert!(header.contains(&format!("NET_ACTION_{name}")), "{name}");
    }
}

#[test]
fn the_c_in_the_manual_compiles() {
    let sandbox = with_images();
    sandbox.ok(&["compile", &in_project("models/pendulum/policy.onnx"), "-o", "pendulum.h"]);
    let pages = std::fs::read_dir(in_project("docs")).unwrap().map(|page| page.unwrap().path());
    let pages = pages.chain([in_project("README.md").into()]);
    let text: String = pages.filter_map(|page| std::fs::read_to_string(page).ok()).collect();
    let snippets: Vec<_> =
        text.split("```c\n").skip(1).flat_map(|it| it.split("```").next()).collect();
    assert!(!snippets.is_empty());
    for snippet in snippets {
        let given = "float *observation, float *action, uint32_t sampled_us, uint32_t now_us";
        sandbox.write(
            "snippet.c",
            format!("#include \"robot.h\"\nvoid run({given}) {{\n{snippet}}}\n"),
        );
        let mut compiler = Command::new("arm-none-eabi-gcc");
        compiler.args(["-std=c11", "-fsyntax-only", "-Wall", "-Werror", "-Wno-unused-variable"]);
        for folder in [
            in_project("firmware/c/include").into(),
            in_project("firmware/c/example").into(),
            sandbox.path(""),
        ] {
            compiler.arg("-I").arg(folder);
        }
        succeed(compiler.arg(sandbox.path("snippet.c")));
    }
}

#[test]
fn the_c_example_gives_the_bits_that_rust_does() {
    let sandbox = with_images();
    let folder = configure(&sandbox, in_project("firmware/c/example"));
    succeed(Command::new("cmake").arg("--build").arg(&folder));
    let run = |program| succeed(qemu(&folder.join(program)).args(["-serial", "null"]));

    let steps = run("balance");
    sandbox.write("steps.csv", &steps);
    let in_rust = rows(&sandbox.ok(&["infer", "pendulum.hlt", "--observations", "steps.csv"]));
    let (in_c, steps) = (rows(&steps).into_iter().map(|row| row[3].to_bits()), rows(&steps));
    assert_eq!(
        in_c.collect::<Vec<_>>(),
        in_rust.iter().map(|row| row[0].to_bits()).collect::<Vec<_>>()
    );
    assert!(steps.len() == 200 && steps[199][0] > 0.95, "the pendulum ends upright");
    assert_eq!(run("checks"), "0 failures\n");
}

#[test]
fn a_new_c_firmware_is_updated_while_it_runs_and_gives_its_log() {
    let sandbox = with_images();
    let onnx = in_project("models/pendulum/policy.onnx");
    sandbox.ok(&["compile", &onnx, "-o", "next.hlt", "--env", "Pendulum-v1", "--precision", "i16"]);
    sandbox.ok(&["new", "robot", "--lang", "c"]);
    let main = std::fs::read_to_string(sandbox.path("robot/src/main.c")).unwrap();
    sandbox.write("robot/src/main.c", main.replace("LEARNS false", "LEARNS true"));
    let folder = configure(&sandbox, sandbox.path("robot"));
    let built = succeed(Command::new("cmake").arg("--build").arg(&folder));
    assert!(!built.contains("warning"), "{built}");
    let mut qemu = qemu(&folder.join("firmware"));
    qemu.args(["-icount", "shift=3,sleep=off"]);
    let board = Board::start(qemu);
    let (ok, json) =
        (|it: &[&str]| sandbox.ok(&board.with(it)), |it: &[&str]| sandbox.json(&board.with(it)));

    assert_eq!(json(&["status"])["control"]["mode"], "disarmed");
    sandbox.fails(&board.with(&["flash", "cartpole.hlt"]), &["does not fit this firmware"]);
    let first = json(&["flash", "pendulum.hlt"]);
    ok(&["arm", "--shadow"]);
    wait_until(|| {
        (json(&["status"])["control"]["statistics"]["steps"].as_u64() > Some(100)).then_some(())
    });
    ok(&["arm", "--manual"]);
    let shadowed = rows(&ok(&["log"]));
    assert!(
        shadowed.len() == 100
            && shadowed.iter().all(|row| row[4] == -0.25 * row[2] && row[3] != row[4])
    );
    ok(&["arm"]);
    let second = json(&["flash", "next.hlt", "--while-armed"]);
    let status = json(&["status"]);
    assert!(status["policy"]["id"] == second["id"] && second["id"] != first["id"]);
    let control = &status["control"];
    assert_eq!(
        (&control["mode"], &control["statistics"]["missed_deadlines"]),
        (&"armed".into(), &0.into())
    );
    wait_until(|| {
        (json(&["status"])["control"]["adaptation"]["steps"].as_u64() > Some(100)).then_some(())
    });

    ok(&["disarm"]);
    let log = ok(&["log"]);
    assert_eq!(log.lines().next(), Some("cos_theta,sin_theta,theta_dot,wanted_torque,torque"));
    assert!(rows(&log).iter().any(|row| row[0] > 0.95), "the pendulum is upright:\n{log}");
    ok(&["flash", "--rollback"]);
    assert_eq!(json(&["status"])["policy"]["id"], first["id"]);
}
