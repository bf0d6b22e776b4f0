//! A release archive, and the checks that each way of installing works outside the checkout.

use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

/// The crates that others build on, and that are quick to build.
const LIGHT_LIBRARIES: [&str; 11] = [
    "boards",
    "runtime",
    "learn",
    "control",
    "agent",
    "envs",
    "sim",
    "device",
    "backend",
    "libtorch",
    "train-arguments",
];
/// Those that need tract or libtorch.
const HEAVY_LIBRARIES: [&str; 3] = ["compiler", "api", "train"];

const START_HERE: &str = "Put bin on your PATH, keep source beside it, and run `haltere doctor`.
The manual starts at source/docs/install.md and source/README.md.
";

/// Packs the built programs with the source, which holds the manual and what `haltere new` needs.
pub fn archive(sh: &Shell) -> Result<PathBuf> {
    let name = format!("haltere-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let dist = sh.create_dir("target/dist")?;
    let folder = dist.join(&name);
    sh.remove_path(&folder)?;
    let (bin, source) = (sh.create_dir(folder.join("bin"))?, sh.create_dir(folder.join("source"))?);
    for program in ["haltere", "haltere-train"] {
        cmd!(sh, "strip target/release/{program} -o {bin}/{program}").quiet().run()?;
    }
    // `haltere` finds the user's libtorch; this machine's path to one means nothing there.
    cmd!(sh, "patchelf --remove-rpath {bin}/haltere-train").quiet().run()?;
    let files = cmd!(sh, "git archive HEAD").output()?.stdout;
    cmd!(sh, "tar -x -C {source}").stdin(files).quiet().run()?;
    cmd!(sh, "cp -r firmware/c/prebuilt {source}/firmware/c").quiet().run()?;
    for name in ["LICENSE-APACHE", "LICENSE-MIT"] {
        sh.copy_file(name, &folder)?;
    }
    sh.write_file(folder.join("README.txt"), START_HERE)?;
    let archive = dist.join(format!("{name}.tar.gz"));
    cmd!(sh, "tar -czf {archive} -C {dist} {name}").quiet().run()?;
    Ok(archive)
}

/// Checks the archive, `cargo install --git` and `cargo package`. The last two see only commits.
pub fn check(sh: &Shell, archive: &Path) -> Result<()> {
    let (checkout, outside) = (sh.current_dir(), sh.create_temp_dir()?);
    let (unpacked, installed) =
        (sh.create_dir(outside.path().join("archive"))?, outside.path().join("cargo"));

    cmd!(sh, "tar -xzf {archive} --strip-components=1 -C {unpacked}").run()?;
    main_job(&unpacked, &checkout)?;
    let (haltere, folder) = (unpacked.join("bin/haltere"), outside.path().join("library"));
    cmd!(sh, "{haltere} library --cpu cortex-m33 --out {folder}").env("PATH", "").run()?;

    // Sharing the target folder saves compiling tract and libtorch's bindings again. Cargo takes a
    // git checkout never to change, and would install a program that names another's source.
    cmd!(sh, "cargo clean --quiet --release --package haltere").run()?;
    let url = format!("file://{}", checkout.display());
    cmd!(
        sh,
        "cargo install --quiet --locked --git {url} haltere --root {installed} --target-dir target"
    )
    .run()?;
    main_job(&installed, &checkout)?;

    package(sh, &unpacked.join("source"))
}

fn package(sh: &Shell, source: &Path) -> Result<()> {
    // Cargo takes a packaged version never to change, so each commit needs a folder of its own.
    let commit = cmd!(sh, "git rev-parse HEAD").read()?;
    let folder = sh.current_dir().join("target/packaging").join(commit);
    if !sh.path_exists(&folder) {
        sh.remove_path("target/packaging")?;
    }
    let target = sh.current_dir().join("target");
    let _inside = sh.push_dir(source);
    let light = &LIGHT_LIBRARIES.map(|name| format!("--package=haltere-{name}"));
    cmd!(sh, "cargo package --quiet --target-dir {folder} {light...}").run()?;
    let heavy = HEAVY_LIBRARIES.map(|name| format!("--package=haltere-{name}"));
    cmd!(sh, "cargo package --quiet --target-dir {folder} --no-verify {light...} {heavy...}")
        .run()?;
    check_heavy_packages(sh, &folder.join("package"), &target)
}

/// Cargo's own check of the heavy packages would build tract and libtorch's
/// bindings again, unoptimised. This one uses what `target` holds already.
fn check_heavy_packages(sh: &Shell, packages: &Path, target: &Path) -> Result<()> {
    let unpacked = sh.create_temp_dir()?;
    let _inside = sh.push_dir(unpacked.path());
    let folder = |name: &str| format!("haltere-{name}-{}", env!("CARGO_PKG_VERSION"));
    let mut patches = Vec::new();
    for name in LIGHT_LIBRARIES.into_iter().chain(HEAVY_LIBRARIES) {
        let package = packages.join(format!("{}.crate", folder(name)));
        cmd!(sh, "tar -xzf {package}").quiet().run()?;
        patches.push(format!("--config=patch.crates-io.haltere-{name}.path='{}'", folder(name)));
    }
    let manifest = format!("{}/Cargo.toml", folder("train"));
    let check =
        cmd!(sh, "cargo check --quiet --release --manifest-path {manifest} --target-dir {target}");
    Ok(check.args(patches).quiet().run()?)
}

/// Trains, compiles, flashes and runs with the `haltere` under `root`, from a folder of its own.
fn main_job(root: &Path, checkout: &Path) -> Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(sh.create_dir(root.join("work"))?);
    sh.set_var("HALTERE_HOME", root.join("home"));
    // Cargo points this at the checkout's programs and libraries.
    sh.set_var("LD_LIBRARY_PATH", "");
    let haltere = root.join("bin/haltere");
    let train = ["train", "Pendulum-v1", "--stop-at", "-200", "--out", "run"];

    let bare = cmd!(sh, "{haltere} {train...}")
        .env("PATH", "")
        .env("XDG_CACHE_HOME", root)
        .env_remove("LIBTORCH");
    let complaint = String::from_utf8(bare.ignore_status().output()?.stderr)?;
    ensure!(
        complaint.contains("haltere install-trainer"),
        "without a trainer or libtorch, it said: {complaint}"
    );
    cmd!(sh, "{haltere} install-trainer").env("CARGO_TARGET_DIR", checkout.join("target")).run()?;

    cmd!(sh, "{haltere} {train...}").run()?;
    cmd!(sh, "{haltere} compile run/policy.onnx -o policy.hlt").run()?;
    for device in ["host", "qemu:m4", "qemu:m0", "qemu:rv32"] {
        cmd!(sh, "{haltere} flash policy.hlt --device {device}").run()?;
        let report =
            cmd!(sh, "{haltere} run --env Pendulum-v1 --episodes 4 --device {device} --json")
                .read()?;
        let mean_return =
            serde_json::from_str::<serde_json::Value>(&report)?["mean_return"].as_f64();
        ensure!(mean_return > Some(-500.0), "on {device}, the pendulum stayed down: {report}");
    }
    Ok(cmd!(sh, "{haltere} new robot --board qemu-m4").run()?)
}
