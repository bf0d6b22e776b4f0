//! Quantizing from a log: an image that works beyond it, or none.

use haltere_backend::Runner;
use haltere_sim::{Task, rollout};

use crate::support::{Sandbox, in_project, in_shared, rows};

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

fn csv<'a>(rows: impl Iterator<Item = &'a [f32]>) -> String {
    let line = |row: &[f32]| row.iter().map(f32::to_string).collect::<Vec<_>>().join(",") + "\n";
    rows.map(line).collect()
}

/// A sandbox with the quadrotor's policy, its `f32` image, and a log of its steady hover.
fn with_hover() -> (Sandbox, Vec<Vec<f32>>) {
    let sandbox = Sandbox::new();
    sandbox.write("policy", std::fs::read(in_project("models/quadrotor/policy.onnx")).unwrap());
    sandbox.ok(&words("compile policy -o exact.hlt"));
    let (mut policy, mut log) = (Runner::new(&sandbox.read("exact.hlt")).unwrap(), Vec::new());
    let task = Task::new("Quadrotor", &["max_episode_steps=1500"]).unwrap();
    rollout(&mut task.env().unwrap(), &mut policy, 3, |it| log.push(it.observation.to_vec()))
        .unwrap();
    let hover = log.split_off(500);
    sandbox.write("hover.csv", csv(hover.iter().map(Vec::as_slice)));
    (sandbox, hover)
}

const FROM_HOVER: &str = "compile policy --calibrate hover.csv -o small.hlt --precision";

#[test]
fn a_log_of_steady_hover_gives_an_image_that_flies_or_a_refusal_that_names_the_channels() {
    let (sandbox, _) = with_hover();
    let report = sandbox.json(&words(&format!("{FROM_HOVER} i16")));
    assert_eq!(report["quantisation"]["held_out"], true);
    let flights = sandbox.json(&words("run small.hlt --env Quadrotor"));
    assert!(flights["success_rate"].as_f64() > Some(0.95) && flights["faults"] == 0, "{flights}");

    std::fs::remove_file(sandbox.path("small.hlt")).unwrap();
    let strict = format!("{FROM_HOVER} i16 --tolerance 0.001");
    sandbox.fails(&words(&strict), &["sliver", "x, y, z, ", "disturbances"]);
    assert!(!sandbox.path("small.hlt").exists());
}

#[test]
fn a_clip_that_the_exact_policy_makes_too_is_not_saturation() {
    let (sandbox, mut hover) = with_hover();
    sandbox.ok(&words(&format!("{FROM_HOVER} i16")));
    hover.truncate(30);
    hover.iter_mut().enumerate().for_each(|(at, row)| row[at % 3] = [-1e3, 50.0][at % 2]);
    sandbox.write("far.csv", csv(hover.iter().map(Vec::as_slice)));
    let exact = rows(&sandbox.ok(&words("infer exact.hlt --observations far.csv"))).concat();
    for device in ["host", "qemu:m4", "qemu:m0"] {
        let infer = format!("infer small.hlt --observations far.csv --device {device}");
        let output = sandbox.output(&words(&infer));
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{device}");
        let ours = rows(&String::from_utf8(output.stdout).unwrap()).concat();
        assert!(ours.len() == 120 && ours.iter().zip(&exact).all(|(a, b)| (a - b).abs() < 0.03));
    }
}

#[test]
fn saturation_that_lasts_is_a_fault_in_closed_loop() {
    let (sandbox, sac) = (Sandbox::new(), in_project("tests/cases/sb3-sac-pendulum/policy.onnx"));
    // The library's own assembly takes any calibration, as an older compiler's image may have.
    let task = Task::new("Pendulum-v1", &[] as &[&str]).unwrap();
    let options =
        haltere_compiler::Options { interface: Some(task.interface()), ..Default::default() };
    let compiled = haltere_compiler::compile(sac.as_ref(), &options).unwrap();
    let narrow = haltere_backend::Options {
        precision: haltere_backend::Precision::I16,
        calibration: &[1.0, 0.01, 0.01, 0.99, -0.01, -0.01],
        ..Default::default()
    };
    sandbox.write("narrow.hlt", compiled.assemble(&narrow).unwrap());
    for command in ["run", "learn --steps 0"] {
        let command = format!("{command} narrow.hlt --env Pendulum-v1 --episodes 10");
        assert!(sandbox.json(&words(&command))["faults"].as_u64() > Some(7));
        assert!(sandbox.ok(&words(&command)).contains("beyond its calibration"));
    }
}

#[test]
fn the_speed_nets_keep_their_accuracy() {
    let Some(folder) = in_shared("speed-nets") else { return };
    for net in std::fs::read_dir(folder).unwrap() {
        let file = |name| net.as_ref().unwrap().path().join(name).display().to_string();
        let expected = rows(&std::fs::read_to_string(file("actions.csv")).unwrap()).concat();
        let rms = (expected.iter().map(|it| it * it).sum::<f32>() / expected.len() as f32).sqrt();
        for (precision, tolerance) in [("i16", 0.005), ("i8", 0.06)] {
            let [policy, log, new] =
                ["policy.onnx", "calibration.csv", "observations.csv"].map(file);
            let infer = ["infer", &policy, "--calibrate", &log, "--observations", &new];
            let got = Sandbox::new().ok(&[&infer[..], &["--precision", precision]].concat());
            let errors = rows(&got).concat().into_iter().zip(&expected).map(|(a, b)| (a - b).abs());
            let worst = errors.fold(0.0, f32::max) / rms;
            assert!(worst > 0.0 && worst < tolerance, "{policy} at {precision}: {worst}");
        }
    }
}
