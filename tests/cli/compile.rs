//! `compile` and `inspect`, and ONNX files as the `POLICY` of other commands.

use std::process::Command;

use crate::support::{Sandbox, in_project, in_shared, rows};

fn case(name: &str) -> String {
    in_project(&format!("tests/cases/{name}/policy.onnx"))
}

fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_emulated_chip_gives_the_hosts_bits_for_every_case() {
    let sandbox = Sandbox::new();
    let cases = in_shared("onnx-cases").unwrap_or(in_project("tests/cases"));
    let mut compared = 0;
    for folder in std::fs::read_dir(cases).unwrap().map(|entry| entry.unwrap().path()) {
        let name = folder.file_name().unwrap().to_str().unwrap();
        if !folder.is_dir() || ["refuse-loop", "refuse-nonzero"].contains(&name) {
            continue;
        }
        let [policy, observations] =
            ["policy.onnx", "observations.csv"].map(|file| folder.join(file).display().to_string());
        let infer = |device| {
            sandbox.ok(&[
                "infer",
                &policy,
                "--deterministic",
                "--observations",
                &observations,
                "--device",
                device,
            ])
        };
        let on_host = infer("host");
        assert_eq!(rows(&on_host).len(), 64, "{name}");
        assert_eq!(infer("qemu:m4"), on_host, "{name}");
        compared += 1;
    }
    assert!(compared >= 11);
}

#[test]
fn a_task_supplies_the_scaling_that_sac_leaves_out() {
    let (sandbox, policy) = (Sandbox::new(), case("sb3-sac-pendulum"));
    let run = ["run", &policy, "--env", "Pendulum-v1", "--episodes", "100"];
    assert!(sandbox.json(&run)["mean_return"].as_f64().unwrap() > -180.0);

    sandbox.write("unscaled.toml", "[action]\nmapping = 'clip'");
    let compile = ["compile", &policy, "--env", "Pendulum-v1", "-o", "policy.hlt"];
    let unscaled = sandbox.json(&[&compile[..], &["--spec", "unscaled.toml"]].concat());
    assert!(unscaled["mean_return"].as_f64().unwrap() < -200.0);

    for command in [&compile[..], &["flash", &policy, "--env", "Pendulum-v1", "--device", "host"]] {
        let output = sandbox.output(command);
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            said.contains("mapping: scale")
                && said.contains("guessed")
                && said.contains("mean return"),
            "{said}"
        );
    }
}

#[test]
fn a_raw_image_is_inferred_but_not_flashed() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["compile", &case("sb3-sac-pendulum"), "-o", "raw.hlt"]);
    assert_eq!(sandbox.json(&["inspect", "raw.hlt"])["mapping"], "raw");
    sandbox.fails(&["flash", "raw.hlt", "--device", "host"], &["mapping"]);
    sandbox.fails(&["inspect", "raw.hlt", "--env", "Pendulum-v1"], &["mapping", "hint: "]);
}

#[test]
fn inspect_shows_the_spec_and_the_costs() {
    let (sandbox, policy) = (Sandbox::new(), case("sb3-sac-pendulum"));
    let spec = "\u{feff}period_s = 0.05\r\nobservation = { mean = [0, 0, 0.5], clip = 7 }\r\n\
                action = { mapping = 'affine', scale = 1.5, units = 'N·m', safe = 0.25 }\r\n";
    sandbox.write("spec.toml", spec);
    sandbox.ok(&["compile", &policy, "--spec", "spec.toml", "-o", "policy.hlt"]);
    let text = sandbox.ok(&["inspect", "policy.hlt", "--cpu", "m4"]);
    for shown in ["50 ms", "mean [0.0, 0.0, 0.5], clip 7", "scale 1.5", "N·m", "0.25", "dense 3→64"]
    {
        assert!(text.contains(shown), "{shown} is not in:\n{text}");
    }
    let report = sandbox.json(&["inspect", &policy, "--spec", "spec.toml"]);
    assert_eq!(report["flash_bytes"], sandbox.read("policy.hlt").len());
    let layers = report["layers"].as_array().unwrap().iter();
    assert_eq!(
        report["worst_case_cycles"],
        layers.map(|layer| layer["worst_case_cycles"].as_u64().unwrap()).sum::<u64>()
    );
    let flash = ["f32", "i16", "i8"]
        .map(|precision| report["precisions"][precision]["flash_bytes"].as_u64().unwrap());
    assert!(flash[0] > flash[1] && flash[1] > flash[2], "{flash:?}");
}

#[test]
fn a_refusal_names_the_way_out_and_leaves_the_old_file() {
    let sandbox = Sandbox::new();
    sandbox.write("old.hlt", "old");
    sandbox.write("empty.toml", "");
    sandbox.write("typo.toml", "[action]\nmaping = 'clip'");
    let (sampled, looping, sac) =
        (case("refuse-sampled-action"), case("refuse-loop"), case("sb3-sac-pendulum"));
    let refusals: [(&[&str], &[&str]); 9] = [
        (&[&sac, "--spec", "empty.toml"], &["empty.toml: the spec is empty"]),
        (&[&sampled], &["RandomNormalLike", "hint: pass --deterministic"]),
        (&[&looping], &["Loop", "hint: "]),
        (&["missing.onnx"], &["cannot read missing.onnx"]),
        (&["typo.toml"], &["typo.toml: this is not an ONNX file"]),
        (&[&sac, "--spec", "typo.toml"], &["typo.toml", "line 2", "maping"]),
        (&[&sac, "--env", "CartPole-v1"], &["hint: "]),
        (&[&sac, "--precision", "i16"], &["--calibrate"]),
        (
            &[&sac, "--env", "Pendulum-v1", "--precision", "i16", "--tolerance", "1e-6"],
            &["past its tolerance"],
        ),
    ];
    for (arguments, words) in refusals {
        sandbox.fails(&[&["compile", "-o", "old.hlt"], arguments].concat(), words);
    }
    assert_eq!(sandbox.read("old.hlt"), b"old");
    sandbox.write("mine.onnx", std::fs::read(&sac).unwrap());
    sandbox.fails(&["compile", "mine.onnx", "-o", "./mine.onnx"], &["must not replace"]);
    sandbox.ok(&["compile", "mine.onnx", "-o", "new.hlt"]);
    sandbox.fails(&["inspect", "new.hlt", "--precision", "i8"], &["compiled already"]);
}

#[test]
fn quantization_is_reported_beside_f32() {
    let (sandbox, policy) = (Sandbox::new(), case("sb3-ppo-cartpole"));
    for precision in ["i16", "i8"] {
        let compile = [
            "compile",
            &policy,
            "--env",
            "CartPole-v1",
            "--precision",
            precision,
            "-o",
            "small.hlt",
        ];
        let check = &sandbox.json(&compile)["quantisation"];
        assert_eq!(check["f32_mean_return"], 500.0);
        assert!(check["mean_return"].as_f64().unwrap() >= 490.0);
        assert!((1e-5..0.05).contains(&check["worst_error"].as_f64().unwrap()), "{check}");
        assert_eq!(sandbox.json(&["inspect", "small.hlt"])["precision"], precision);
    }
}

#[test]
fn a_calibration_that_misses_the_task_is_refused() {
    let (sandbox, policy) = (Sandbox::new(), case("sb3-sac-pendulum"));
    sandbox.write("upright.csv", "1,0,0\n1,0.01,-0.01\n1,-0.01,0.01\n");
    // No calibration could serve ranges as wide as these.
    sandbox.write("open.toml", "observation.low = -1e9\nobservation.high = 1e9");
    let compile = [
        "compile",
        &policy,
        "--env",
        "Pendulum-v1",
        "--precision",
        "i16",
        "--calibrate",
        "upright.csv",
        "--spec",
        "open.toml",
        "-o",
        "small.hlt",
    ];
    sandbox.fails(
        &[&compile[..], &["--tolerance", "0.99"]].concat(),
        &["beyond its calibration", "past the calibrated range"],
    );
    assert!(!sandbox.path("small.hlt").exists());
}

#[test]
fn a_narrow_calibration_file_still_covers_the_stated_ranges() {
    let (sandbox, policy) = (Sandbox::new(), in_project("models/pendulum/policy.onnx"));
    let upright = |rows: i32| {
        (0..rows).map(|row| format!("1,{0},{0}\n", (row - 50) as f32 / 2e3)).collect::<String>()
    };
    let compile =
        ["compile", &policy, "--calibrate", "upright.csv", "-o", "small.hlt", "--precision", "i16"];
    sandbox.write("upright.csv", upright(1));
    sandbox.fails(&compile, &["at least 32 rows"]);
    sandbox.write("upright.csv", upright(100));
    sandbox.fails(&compile[..6], &["--precision"]);
    sandbox.ok(&compile);
    let run = sandbox.json(&["run", "small.hlt", "--env", "Pendulum-v1", "--episodes", "100"]);
    assert!(run["mean_return"].as_f64().unwrap() > -180.0, "{run}");
}

#[test]
fn the_c_header_holds_the_image_whatever_the_names() {
    let sandbox = Sandbox::new();
    let names = r#"observation.names = ["*/ #error", "error", "θ"]"#;
    sandbox.write(
        "spec.toml",
        format!("{names}\naction = {{ mapping = 'none', names = ['torque'] }}"),
    );
    sandbox.ok(&["compile", &case("sb3-sac-pendulum"), "--spec", "spec.toml", "-o", "policy.hlt"]);
    sandbox.ok(&["compile", "policy.hlt", "-o", "2 legs.h"]);
    sandbox.write(
        "main.c",
        r#"#include <stdio.h>
        #include "2 legs.h"
        int main(void) {
            printf("%d %d %d %d", POLICY_2_LEGS_OBSERVATION_ERROR_1, POLICY_2_LEGS_OBSERVATION_2,
                   POLICY_2_LEGS_OBSERVATIONS, POLICY_2_LEGS_ACTION_TORQUE);
            FILE *copy = fopen("copy.hlt", "wb");
            fwrite(policy_2_legs_image, 1, POLICY_2_LEGS_IMAGE_BYTES, copy);
            return fclose(copy);
        }
        "#,
    );
    let flags = ["-std=c11", "-pedantic", "-Wall", "-Werror", "main.c", "-o", "main"];
    succeeds(Command::new("cc").args(flags).current_dir(sandbox.path("")));
    assert_eq!(
        succeeds(Command::new(sandbox.path("main")).current_dir(sandbox.path(""))),
        "1 2 3 0"
    );
    assert_eq!(sandbox.read("copy.hlt"), sandbox.read("policy.hlt"));
}

#[test]
fn the_manuals_commands_run() {
    let sandbox = Sandbox::new();
    std::fs::copy(in_project("models/pendulum/policy.onnx"), sandbox.path("policy.onnx")).unwrap();
    sandbox.write("policy.toml", "action.max_rate = 40");
    let row = |step: u8| {
        format!(
            "{},{},{}\n",
            f32::from(step).cos(),
            f32::from(step).sin(),
            f32::from(step % 15) - 7.0
        )
    };
    sandbox.write("observations.csv", String::from_iter((0..200).map(row)));
    let page = std::fs::read_to_string(in_project("docs/onnx.md")).unwrap();
    for command in page.lines().filter_map(|line| line.strip_prefix("haltere ")) {
        sandbox.ok(&command.split(' ').collect::<Vec<_>>());
    }
    assert!(sandbox.read("small.hlt").len() < sandbox.read("policy.hlt").len());
}
