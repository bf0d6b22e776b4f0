//! The Python package's wheel, and the checks that it works outside the checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::setup::{self, PYTHON, Part};

const FOLDER: &str = "target/wheels";
/// The oldest that Rust supports, as in manylinux2014.
const GLIBC: &str = "2.17";

/// The processor that a wheel is for.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Arch {
    #[value(name = "x86_64")]
    X86_64,
    Aarch64,
}

impl Arch {
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };

    fn name(self) -> &'static str {
        if self == Self::Aarch64 { "aarch64" } else { "x86_64" }
    }
}

/// Builds it, and returns its path.
pub fn build(sh: &Shell, arch: Arch) -> Result<PathBuf> {
    setup::ensure(sh, &[Part::Targets, Part::Wheel])?;
    let (tools, name) = (sh.current_dir().join(".tools/python/bin"), arch.name());
    let wheels = || {
        Ok::<_, anyhow::Error>(
            sh.read_dir(sh.create_dir(FOLDER)?)?
                .into_iter()
                .filter(|it| it.to_string_lossy().ends_with(&format!("{name}.whl"))),
        )
    };
    wheels()?.try_for_each(|old| sh.remove_path(old))?;
    let maturin = cmd!(
        sh,
        "{tools}/maturin build --release --locked --compatibility manylinux2014 --out {FOLDER}"
    )
    .env("CARGO_ZIGBUILD_PYTHON_PATH", tools.join("python"))
    .env("PATH", with_first(&tools)?);
    if arch == Arch::HOST {
        // Only the last link chooses a glibc. `--zig` would compile all else again for it.
        let linker = sh.current_dir().join("target/zig-cc");
        let script =
            format!("#!/bin/sh\nexec maturin zig cc -- -target {name}-linux-gnu.{GLIBC} \"$@\"\n");
        sh.write_file(&linker, script)?;
        cmd!(sh, "chmod +x {linker}").quiet().run()?;
        maturin.arg("--").arg(format!("-Clinker={}", linker.display())).run()?;
    } else {
        let target = format!("{name}-unknown-linux-gnu");
        setup::install_target(sh, &target)?;
        maturin.args(["--zig", "--target", &target]).run()?;
    }
    wheels()?.next().context("maturin wrote no wheel")
}

fn with_first(folder: &Path) -> Result<std::ffi::OsString> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths([folder.into()].into_iter().chain(std::env::split_paths(&path)))?)
}

/// Puts it in the tools' own Python, for the benchmarks.
pub fn install(sh: &Shell, wheel: &Path) -> Result<()> {
    let folder = "target/bench/python";
    sh.remove_path(folder)?;
    Ok(cmd!(sh, "{PYTHON} -m pip install --quiet --no-deps --target {folder} {wheel}").run()?)
}

/// Runs the package's tests on the wheel, and installs the latest commit from its git URL.
pub fn check(sh: &Shell, wheel: &Path) -> Result<()> {
    let (checkout, outside) = (sh.current_dir(), sh.create_temp_dir()?);
    let packages = "import sysconfig; print(sysconfig.get_path('purelib'))";
    let references = cmd!(sh, "{PYTHON} -c {packages}").read()?;
    let user = Shell::new()?;
    user.change_dir(outside.path());
    let (bin, python) = (outside.path().join("venv/bin"), outside.path().join("venv/bin/python"));
    cmd!(user, "python3 -m venv venv").run()?;
    cmd!(user, "{python} -m pip install --quiet {wheel}").run()?;
    let installed = cmd!(user, "{python} -m pip freeze").read()?;
    ensure!(installed.lines().count() == 2, "the wheel needs more than NumPy:\n{installed}");

    // The references take gigabytes, so they are lent.
    let own = PathBuf::from(cmd!(user, "{python} -c {packages}").read()?);
    user.write_file(own.join("references.pth"), references)?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let without_rust = std::env::split_paths(&path).filter(|folder| !folder.join("cargo").exists());
    cmd!(user, "{python} -m pytest --quiet -p no:cacheprovider {checkout}/bindings/python/tests")
        .env("PATH", std::env::join_paths([bin.clone()].into_iter().chain(without_rust))?)
        .env("LD_LIBRARY_PATH", "")
        .run()?;

    cmd!(user, "{bin}/haltere library --cpu cortex-m33 --out library").env("PATH", "").run()?;

    // Sharing the target folder saves compiling tract again.
    let url = format!("git+file://{}", checkout.display());
    cmd!(sh, "{python} -m pip install --quiet --force-reinstall --no-deps {url}")
        .env("CARGO_TARGET_DIR", checkout.join("target"))
        .run()?;
    let policy = checkout.join("models/pendulum/policy.onnx");
    Ok(cmd!(user, "{bin}/haltere run {policy} --env Pendulum-v1 --episodes 2 --device qemu:m4")
        .run()?)
}
