//! `haltere library`: what each library exports, the bits that it gives, and its folders.

use std::path::Path;
use std::process::Command;

use haltere_api::library::CPUS;

use crate::c_projects::configure;
use crate::emulator::{qemu, succeed};
use crate::flash::with_images;
use crate::support::{Sandbox, in_project, rows};

const ROWS: [&str; 3] = ["0.6,0.8,1.5", "-1.0,0.0,-7.25", "0.99,-0.14,0.3"];
const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"];
const SANITISED: [&str; 2] = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];

fn example(name: &str) -> String {
    in_project(&format!("firmware/c/example/{name}"))
}

fn program(sandbox: &Sandbox, name: impl AsRef<Path>) -> Command {
    let mut command = Command::new(name.as_ref());
    command.current_dir(sandbox.path(""));
    command
}

fn library(sandbox: &Sandbox, options: &[&str]) {
    sandbox.ok(&[&["library", "-o", "haltere"], options].concat());
}

/// With the pendulum at each precision, and the rows that `steps.c` reads.
fn with_precisions() -> Sandbox {
    let (sandbox, onnx) = (Sandbox::new(), in_project("models/pendulum/policy.onnx"));
    for precision in ["f32", "i16", "i8"] {
        let image = format!("{precision}.hlt");
        sandbox.ok(&[
            "compile",
            &onnx,
            "-o",
            &image,
            "--env=Pendulum-v1",
            "--precision",
            precision,
        ]);
    }
    sandbox.write("rows.csv", ROWS.join("\n"));
    sandbox.write("rows.h", ROWS.map(|row| format!("{{{row}}},")).concat());
    sandbox
}

fn assert_hosts_bits(sandbox: &Sandbox, image: &str, printed: &str, case: &str) {
    let wanted = rows(&sandbox.ok(&["infer", image, "--observations", "rows.csv"])).concat();
    let wanted = Vec::from_iter(wanted.iter().map(|it| format!("{:08x}", it.to_bits())));
    assert_eq!(Vec::from_iter(printed.lines()), wanted, "{case} {image}");
}

/// Builds `steps.c` for a Cortex-M, and returns what it prints.
fn step_in_qemu(sandbox: &Sandbox, cpu: &str, abi: &str, machine: &str) -> String {
    let (code, data) =
        if machine == "mps2-an505" { (0x1000_0000, 0x3800_0000) } else { (0, 0x2000_0000) };
    let mut gcc = program(sandbox, "arm-none-eabi-gcc");
    gcc.args([format!("-mcpu={cpu}"), format!("-mfloat-abi={abi}")]).args(STRICT);
    gcc.args([example("steps.c"), example("startup.c")]);
    gcc.args(
        "-I. -Ihaltere -Lhaltere -lhaltere --specs=rdimon.specs -uvectors -o steps".split(' '),
    );
    gcc.arg(format!("-Wl,--section-start=.vectors={code:x},-Ttext-segment={:x}", code + 0x8000));
    assert_eq!(succeed(gcc.arg(format!("-Wl,--gc-sections,-Tdata={data:x}"))), "");
    succeed(qemu(&sandbox.path("steps")).args(["-machine", machine, "-serial", "null"]))
}

#[test]
fn each_core_and_abi_gives_the_hosts_bits() {
    let sandbox = with_precisions();
    let with_fpu = ["hard", "softfp", "soft"];
    for (cpu, machine, abis) in [
        ("cortex-m0plus", "microbit", &["soft"][..]),
        ("cortex-m4", "mps2-an386", &with_fpu),
        ("cortex-m7", "mps2-an500", &with_fpu),
        ("cortex-m33", "mps2-an505", &with_fpu),
        ("cortex-m55", "mps3-an547", &with_fpu),
    ] {
        for (abi, image) in
            abis.iter().flat_map(|abi| ["f32.hlt", "i16.hlt", "i8.hlt"].map(|it| (abi, it)))
        {
            library(&sandbox, &[image, "--cpu", cpu, "--float-abi", abi]);
            let printed = step_in_qemu(&sandbox, cpu, abi, machine);
            assert_hosts_bits(&sandbox, image, &printed, &format!("{cpu} {abi}"));
        }
    }
}

#[test]
fn linux_gives_the_hosts_bits_through_pkg_config_and_on_aarch64() {
    let sandbox = with_precisions();
    for image in ["f32.hlt", "i16.hlt", "i8.hlt"] {
        library(&sandbox, &[image, "--cpu", "host"]);
        let mut query = program(&sandbox, "pkg-config");
        let flags = succeed(
            query
                .args(["--cflags", "--libs", "haltere"])
                .env("PKG_CONFIG_PATH", sandbox.path("haltere")),
        );
        let build = [&example("steps.c"), "-I.", "-o", "steps"];
        succeed(program(&sandbox, "cc").args(build).args(flags.split_whitespace()));
        assert_hosts_bits(
            &sandbox,
            image,
            &succeed(&mut Command::new(sandbox.path("steps"))),
            "host",
        );

        library(&sandbox, &[image, "--cpu", "aarch64-linux"]);
        let mut gcc = program(&sandbox, "aarch64-linux-gnu-gcc");
        succeed(gcc.args(build).args(["-static", "-Ihaltere", "-Lhaltere", "-lhaltere"]));
        let printed = succeed(program(&sandbox, "qemu-aarch64").arg("steps"));
        assert_hosts_bits(&sandbox, image, &printed, "aarch64");
    }
}

#[test]
fn every_library_exports_only_the_headers_functions() {
    let sandbox = Sandbox::new();
    let header = std::fs::read_to_string(in_project("firmware/c/include/haltere.h")).unwrap();
    let cores = CPUS.iter().map(|cpu| vec!["--cpu", cpu.name]);
    for core in cores.chain([vec!["--cpu", "cortex-m4", "--float-abi", "soft"]]) {
        for parts in ["dense", "quantised", "all"] {
            library(&sandbox, &[&core[..], &["--parts", parts]].concat());
            let shared =
                core[1].ends_with("linux").then_some(["--dynamic", "haltere/libhaltere.so"]);
            for file in shared.into_iter().chain([["--extern-only", "haltere/libhaltere.a"]]) {
                let listed =
                    succeed(program(&sandbox, "nm").args(["--defined-only", "-j"]).args(file));
                let names =
                    Vec::from_iter(listed.split_whitespace().filter(|it| !it.ends_with(':')));
                let is_ours =
                    |it: &&str| it.starts_with("haltere_") && header.contains(&format!("{it}("));
                assert!(
                    names.contains(&"haltere_agent_poll") && names.iter().all(is_ours),
                    "{core:?}: {listed}"
                );
            }
        }
    }
}

#[test]
fn a_part_that_was_left_out_or_the_wrong_core_is_refused_by_name() {
    let sandbox = with_precisions();
    let dense = ["library", "--cpu", "cortex-m4", "--parts", "dense", "-o", "haltere"];
    sandbox.fails(&[&dense[..], &["i16.hlt"]].concat(), &["needs i16", "--parts quantised"]);
    library(&sandbox, &["i16.hlt", "--cpu", "cortex-m4"]);
    sandbox.ok(&dense);
    assert_eq!(
        step_in_qemu(&sandbox, "cortex-m4", "hard", "mps2-an386"),
        "the library lacks i16\n"
    );

    library(&sandbox, &["--cpu", "host"]);
    library(&sandbox, &["--cpu", "cortex-m0plus"]);
    assert!(!sandbox.path("haltere/libhaltere.so").exists());
    let mut gcc = program(&sandbox, "arm-none-eabi-gcc");
    gcc.args(["-mcpu=cortex-m33", "-mfloat-abi=softfp", "-fsyntax-only", "haltere/haltere.h"]);
    assert!(String::from_utf8(gcc.output().unwrap().stderr).unwrap().contains("many times slower"));
    sandbox.fails(
        &["compile", &in_project("models/pendulum/policy.onnx"), "-o", "policy.c"],
        &["end the name in .h"],
    );
}

#[test]
fn the_checks_pass_on_the_host_under_sanitisers() {
    let sandbox = with_images();
    library(&sandbox, &["--cpu", "host"]);
    sandbox.ok(&["compile", &in_project("models/pendulum/policy.onnx"), "-o", "pendulum.h"]);
    for library in ["haltere/libhaltere.a", "haltere/libhaltere.so"] {
        let mut cc = program(&sandbox, "cc");
        cc.args(STRICT).args(SANITISED).arg(example("checks.c"));
        succeed(cc.args([
            library,
            "-I.",
            "-Ihaltere",
            "-Wl,-rpath,haltere",
            "-lm",
            "-o",
            "checks",
        ]));
        assert_eq!(succeed(&mut program(&sandbox, sandbox.path("checks"))), "0 failures\n");
    }
}

#[test]
fn the_node_finds_its_package_and_maps_joints_by_name() {
    let sandbox = with_images();
    library(&sandbox, &["--cpu", "host"]);
    // The policy has the hip first, and the node the knee.
    let spec = "period_s = 0.02
        observation.names = ['hip_angle', 'knee_angle']
        constants.kp = [30, 40]
        [action]
        names = ['hip_target', 'knee_target']
        mapping = 'affine'
        scale = 1e-6
        offset = [0.9, -1.8]
        safe = [0.9, -1.8]";
    sandbox.write("leg.toml", spec);
    sandbox.ok(&[
        "compile",
        &in_project("tests/identity.onnx"),
        "--spec",
        "leg.toml",
        "-o",
        "leg.hlt",
    ]);
    let folder = configure(&sandbox, example("linux"));
    succeed(
        Command::new("cmake")
            .arg(format!("-DCMAKE_CXX_FLAGS={}", SANITISED.join(" ")))
            .arg(&folder),
    );
    succeed(Command::new("cmake").arg("--build").arg(&folder));
    let run = |image| {
        program(&sandbox, folder.join("node")).args([image, "--sim-time"]).output().unwrap()
    };
    let output = run("leg.hlt");
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && printed.contains("knee_target has kp 40"), "{printed}");
    assert!(printed.ends_with("with knee -1.80 and hip 0.90\n"), "{printed}");
    assert!(
        String::from_utf8(run("pendulum.hlt").stderr)
            .unwrap()
            .contains("the policy reads cos_theta")
    );
}

#[test]
fn the_arduino_folder_has_its_layout_and_an_example_that_compiles() {
    let sandbox = with_images();
    library(
        &sandbox,
        &["pendulum.hlt", "--cpu", "cortex-m33", "--float-abi", "softfp", "--for", "arduino"],
    );
    let read = |name| std::fs::read_to_string(sandbox.path("haltere").join(name)).unwrap();
    assert!(read("library.properties").contains("precompiled=true"));
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&read("library.json")).unwrap()["name"],
        "haltere"
    );
    assert!(sandbox.path("haltere/src/cortex-m33/fpv5-sp-d16-softfp/libhaltere.a").is_file());
    sandbox.write("Arduino.h", "#include <stdint.h>\nuint32_t micros();\nstruct { void begin(int); void println(const char *); } extern Serial;");
    let mut compiler = program(&sandbox, "g++");
    compiler.args(
        "-fsyntax-only -fpermissive -DHALTERE_ANY_CORE -include Arduino.h -Ihaltere/src -xc++"
            .split(' '),
    );
    succeed(compiler.arg("haltere/examples/Guarded/Guarded.ino"));
}
