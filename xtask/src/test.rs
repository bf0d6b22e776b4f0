//! Lints and tests: the whole of CI.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::firmware::{self, M0, M4, RV32};
use crate::setup::PYTHON;

/// Each crate of the firmware's workspace that is not only a dependency, by target.
const FIRMWARE: [(&str, &[&str]); 4] = [
    (M4, &["qemu-m4", "stm32f4", "no-panic", "balance", "c"]),
    // Apart, because it has its own panic handler.
    (M4, &["bench"]),
    (M0, &["qemu-m0"]),
    (RV32, &["qemu-rv32"]),
];

pub fn run(sh: &Shell) -> Result<()> {
    lint_rust(sh)?;
    lint_python(sh)?;
    check_c_header(sh)?;
    prove_no_panic(sh)?;
    cmd!(sh, "cargo test --release --workspace --no-fail-fast").run()?;
    check_released(sh)
}

/// What users stored and wrote with a release is kept beside the project, as it is large.
fn check_released(sh: &Shell) -> Result<()> {
    const TOOL: &str = "../shared/tools/released";
    if !sh.path_exists(TOOL) {
        eprintln!("skipped the check of released formats, as there is no {TOOL}");
        return Ok(());
    }
    Ok(cmd!(sh, "{PYTHON} {TOOL} .").run()?)
}

fn lint_rust(sh: &Shell) -> Result<()> {
    for manifest in ["Cargo.toml", "firmware/Cargo.toml", "fuzz/Cargo.toml"] {
        cmd!(sh, "cargo fmt --all --check --manifest-path {manifest}").run()?;
    }
    let deny = ["--", "--deny", "warnings"];
    cmd!(sh, "cargo clippy --release --workspace --all-targets {deny...}").run()?;
    for (target, crates) in FIRMWARE {
        let packages = crates.iter().map(|name| format!("--package=haltere-{name}"));
        firmware::cargo(sh, "clippy", target).args(packages).args(deny).run()?;
    }
    cmd!(
        sh,
        "cargo clippy --quiet --manifest-path fuzz/Cargo.toml --target-dir target/fuzz {deny...}"
    )
    .run()?;
    Ok(())
}

fn lint_python(sh: &Shell) -> Result<()> {
    cmd!(sh, "{PYTHON} -m ruff check").run()?;
    cmd!(sh, "{PYTHON} -m ruff format --check").run()?;
    let files = cmd!(sh, "git ls-files *.py tools/m4-cycles").read()?;
    let sources = files.lines().filter(|path| !path.split('/').any(|part| part == "tests"));
    Ok(cmd!(sh, "{PYTHON} -m mypy --scripts-are-modules {sources...}").run()?)
}

fn check_c_header(sh: &Shell) -> Result<()> {
    const HEADER: &str = "firmware/c/include/haltere.h";
    let before = sh.read_file(HEADER)?;
    firmware::cargo(sh, "check", M4)
        .args(["--package=haltere-c", "--features=generate-header"])
        .run()?;
    ensure!(sh.read_file(HEADER)? == before, "{HEADER} was out of date; commit the new one");
    Ok(())
}

/// The proof must link for every core, and must stop linking once a panic is put in.
fn prove_no_panic(sh: &Shell) -> Result<()> {
    let build = |target| firmware::cargo(sh, "build", target).arg("--package=haltere-no-panic");
    for target in [M4, M0] {
        build(target).run()?;
    }
    let output = build(M4).arg("--features=can-panic").ignore_status().output()?;
    let refused = String::from_utf8_lossy(&output.stderr).contains("symbol: a_panic_is_reachable");
    ensure!(refused, "the no-panic proof did not notice a panic that was put in on purpose");
    Ok(())
}
