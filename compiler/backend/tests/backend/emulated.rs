//! The tuned kernels in QEMU: the host's bits, within the stated cycles.

use crate::cases::{self, Case, Random};
use haltere_backend::cost::{Cpu, estimate};
use haltere_backend::program::{Curve, Op, View};
use haltere_backend::{Options, Precision, Runner};
use haltere_runtime::Range;
use haltere_runtime::operator::{BinaryOp, UnaryOp};
use rand::prelude::*;
use std::process::Command;

/// Rows that the suite's firmware gives each image.
const ROWS: usize = 3;
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

struct Trial {
    name: String,
    image: Vec<u8>,
    rows: Vec<f32>,
}

fn trial(case: &Case, precision: Precision, random: &mut Random) -> Trial {
    let calibration = &case.rows(random, 16);
    let image = case.assembled(&Options {
        precision,
        calibration,
        i8_error_budget: f32::INFINITY,
        ..Default::default()
    });
    Trial { name: format!("{} {precision:?}", case.name), image, rows: case.rows(random, ROWS) }
}

fn run(command: &mut Command) -> std::process::Output {
    let output = command.current_dir(ROOT).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output
}

/// Builds firmware that runs every trial, lets `launch` run it, and checks the bits that it prints.
fn emulate(trials: &[Trial], cpu: &str, launch: &mut Command) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let [images, rows, elf] =
        ["images", "rows.csv", "suite.elf"].map(|name| folder.path().join(name));
    std::fs::write(
        &images,
        trials.iter().flat_map(|trial| trial.image.clone()).collect::<Vec<_>>(),
    )
    .unwrap();
    let values = trials.iter().flat_map(|trial| &trial.rows);
    std::fs::write(&rows, values.map(|value| format!("{value}\n")).collect::<String>()).unwrap();
    let build = ["xtask", "bench-elf", "--program", "policy-suite", "--cpu", cpu, "-o"];
    run(Command::new(env!("CARGO")).args(build).args([&elf, &images, &rows]));
    let output = run(launch.arg(&elf));

    let printed = String::from_utf8(output.stderr).unwrap();
    let mut lines = printed.lines();
    for trial in trials {
        let mut runner = Runner::new(&trial.image).unwrap();
        for observation in trial.rows.chunks(trial.rows.len() / ROWS) {
            let mut action = vec![0.0; runner.image().actions().len()];
            let outcome =
                runner.step(observation, &mut action).map(|range| range == Range::Saturated);
            let checksum = haltere_runtime::format::CRC.checksum(bytemuck::cast_slice(&action));
            assert_eq!(
                lines.next(),
                Some(&*format!("{} {checksum}", outcome.map_or(2, u8::from))),
                "{}",
                trial.name
            );
        }
    }
    output.stdout
}

/// Each trial's most modelled cycles on the M4.
fn trace(trials: &[Trial]) -> Vec<u64> {
    let price = "exec python3 tools/m4-cycles --json --each --timeout 900 \"$0\" policy_step";
    let report = emulate(trials, "m4", Command::new("sh").args(["-c", price]));
    let report: serde_json::Value = serde_json::from_slice(&report).unwrap();
    let cycles: Vec<u64> = serde_json::from_value(report["each"].clone()).unwrap();
    assert_eq!(cycles.len(), ROWS * trials.len());
    cycles.chunks(ROWS).map(|calls| calls.iter().copied().max().unwrap()).collect()
}

/// Checks that each bound holds, and is no more than `slack` times the trace.
fn assert_bounded(trials: &[Trial], slack: f64) {
    let mut wrong = Vec::new();
    for (trial, traced) in trials.iter().zip(trace(trials)) {
        let bound = estimate(Runner::new(&trial.image).unwrap().image(), Cpu::M4).worst_case_cycles;
        println!("{}: bound {bound}, traced {traced}", trial.name);
        if !(traced..=(traced as f64 * slack) as u64).contains(&bound) {
            wrong.push(format!("{}: bound {bound}, traced {traced}", trial.name));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Networks at each precision, whose last row saturates, and a network that overflows.
fn networks(random: &mut Random, count: usize, widest: usize) -> Vec<Trial> {
    let precisions =
        [Precision::F32, Precision::I16, Precision::I8].into_iter().cycle().take(count);
    let mut trials: Vec<_> = precisions
        .map(|precision| trial(&cases::any_network(random, widest), precision, random))
        .collect();
    for trial in &mut trials {
        let width = trial.rows.len() / ROWS;
        trial.rows.iter_mut().rev().take(width).for_each(|value| *value *= 3.0);
    }
    let image = crate::stepping::overflowing_chooser().image();
    trials.push(Trial {
        name: "overflow".into(),
        image,
        rows: vec![1.0, 1.0, 1e30, 1e30, -1e30, -1e30],
    });
    trials
}

#[test]
fn every_operator_on_the_m4() {
    let mut random = Random::seed_from_u64(12);
    let cases: Vec<_> = (0..2).flat_map(|_| cases::each_operator(&mut random)).collect();
    let trials: Vec<_> =
        cases.iter().map(|case| trial(case, Precision::F32, &mut random)).collect();
    assert_bounded(&trials, f64::INFINITY);
}

/// Library functions take longer on some arguments, so these are of every size.
#[test]
fn functions_of_extreme_arguments_on_the_m4() {
    const LEN: usize = 12;
    let mut random = Random::seed_from_u64(13);
    let unary = UnaryOp::ALL.iter().map(|&op| {
        Case::new(format!("{op:?}"), LEN).then(LEN, |out, input| Op::Unary { out, input, op })
    });
    let binary = [BinaryOp::Pow, BinaryOp::Rem].map(|op| {
        Case::new(format!("{op:?}"), LEN).then(LEN - 1, |out, x| {
            let [a, b] = [0, 1].map(|at| View { start: x.start.skip(at), strides: vec![0] });
            Op::Binary { out, a, b, shape: vec![LEN - 1], op }
        })
    });
    let mut trials = Vec::new();
    for case in unary.chain(binary) {
        let sizes = [1e-40, 0.3, 0.9, 1.2, 2.5, 5.0, 80.0, 1.6e7, 3e38];
        for sizes in sizes.chunks(ROWS) {
            let mut trial = trial(&case, Precision::F32, &mut random);
            trial.rows = sizes.iter().flat_map(|&size| [size; LEN]).collect();
            trial
                .rows
                .iter_mut()
                .skip(1)
                .step_by(LEN)
                .for_each(|second| *second = if case.name == "Rem" { 3e-39 } else { 0.7 });
            trials.push(trial);
        }
    }
    assert_bounded(&trials, f64::INFINITY);
}

#[test]
fn networks_on_the_m4() {
    assert_bounded(&networks(&mut Random::seed_from_u64(14), 24, 80), f64::INFINITY);
}

fn qemu(machine: &str) -> Command {
    let run =
        format!("exec qemu-system-arm -M {machine} -display none -semihosting -kernel \"$0\" >&2");
    let mut shell = Command::new("sh");
    shell.args(["-c", &run]);
    shell
}

#[test]
fn networks_on_the_m0() {
    let mut random = Random::seed_from_u64(15);
    for _ in 0..3 {
        emulate(&networks(&mut random, 24, 21), "m0", &mut qemu("microbit"));
    }
}

#[test]
fn the_m4_kernels_on_the_m7_and_m33() {
    let trials = networks(&mut Random::seed_from_u64(17), 90, 150);
    emulate(&trials, "m4", &mut qemu("mps2-an500"));
    emulate(&trials, "m33", &mut qemu("mps2-an505"));
}

/// Loading runs an image's self-test, which holds this machine's bits.
#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn vector_kernels_on_other_processors() {
    let mut random = Random::seed_from_u64(18);
    let mut trials = networks(&mut random, 45, 150);
    trials.extend(
        cases::each_operator(&mut random)
            .iter()
            .map(|case| trial(case, Precision::F32, &mut random)),
    );
    let folder = tempfile::tempdir().unwrap();
    let files: Vec<_> =
        (0..trials.len()).map(|index| folder.path().join(index.to_string())).collect();
    files.iter().zip(&trials).for_each(|(file, trial)| std::fs::write(file, &trial.image).unwrap());
    let processors: [(&str, &[&str]); 3] = [
        ("aarch64", &["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]),
        ("x86_64", &["qemu-x86_64", "-cpu", "max"]),
        ("x86_64", &["qemu-x86_64", "-cpu", "Nehalem"]),
    ];
    for (architecture, emulator) in processors {
        let target = format!("{architecture}-unknown-linux-gnu");
        run(Command::new(env!("CARGO"))
            .args([
                "build",
                "--release",
                "--package=haltere-runtime",
                "--example=self-test",
                "--features=simd",
            ])
            .args(["--target-dir=target/cross", "--target", &target])
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc"));
        let program = format!("target/cross/{target}/release/examples/self-test");
        let output = run(Command::new(emulator[0]).args(&emulator[1..]).arg(program).args(&files));
        assert_eq!(
            String::from_utf8_lossy(&output.stdout).matches("2 steps agree").count(),
            trials.len()
        );
    }
}

#[test]
fn the_bound_is_tight_when_every_unit_is_active() {
    let mut random = Random::seed_from_u64(16);
    let shapes: [&[usize]; 5] =
        [&[4, 32, 32, 2], &[13, 64, 64, 4], &[3, 64, 64, 1], &[17, 90, 71, 7], &[2, 16, 16, 3]];
    let mut trials = Vec::new();
    for (sizes, curve) in
        shapes.into_iter().flat_map(|sizes| [(sizes, None), (sizes, Some(Curve::Tanh))])
    {
        let mut case = Case::new(format!("{sizes:?} {curve:?}"), sizes[0]);
        for (index, pair) in sizes.windows(2).enumerate() {
            let mut layer = cases::weights(&mut random, pair[0], pair[1]);
            layer.bias.fill(10f32.powi(index as i32 + 1));
            case = if index > 0 { case.activate(curve) } else { case }.dense(layer);
        }
        trials.extend(
            [Precision::F32, Precision::I16, Precision::I8]
                .map(|precision| trial(&case, precision, &mut random)),
        );
    }
    assert_bounded(&trials, 1.15);
}
