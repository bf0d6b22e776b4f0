//! Lints and tests: the whole of CI.

use anyhow::{Result, ensure};
use haltere_boards::BOARDS;
use xshell::{Shell, cmd};

use crate::firmware::{self, M0, M4, RV32};
use crate::setup::{ARM_LINUX, PYTHON};

/// The crates of the firmware's workspace that are neither a board nor only a dependency. A list
/// shares one panic handler.
const FIRMWARE: [(&str, &[&str]); 4] = [
    (M4, &["no-panic", "balance", "c"]),
    (M4, &["bench"]),
    (RV32, &["no-panic"]),
    (ARM_LINUX[0], &["c"]),
];

pub fn run(sh: &Shell) -> Result<()> {
    lint_rust(sh)?;
    lint_python(sh)?;
    check_c_header(sh)?;
    prove_no_panic(sh)?;
    cmd!(sh, "cargo test --release --workspace --no-fail-fast").run()?;
    test_lightly_optimised(sh)?;
    run_miri(sh)?;
    check_released(sh)
}

/// Many a user's debug profile is this one, and rustc 1.95 once miscompiled the learner under it.
fn test_lightly_optimised(sh: &Shell) -> Result<()> {
    let crates = ["--package=haltere-runtime", "--package=haltere-learn"];
    let test = cmd!(sh, "cargo test --quiet --tests {crates...} --target-dir target/opt-1");
    Ok(test.env("CARGO_PROFILE_DEV_OPT_LEVEL", "1").env("CARGO_INCREMENTAL", "1").run()?)
}

/// Miri reaches every operator's portable kernel, and the agent's use of memory. It cannot run assembly.
fn run_miri(sh: &Shell) -> Result<()> {
    let succeeds =
        |command: xshell::Cmd| command.quiet().ignore_stdout().ignore_stderr().run().is_ok();
    if !cmd!(sh, "rustup toolchain list").read().is_ok_and(|list| list.contains("nightly-")) {
        eprintln!(
            "skipped Miri, as there is no nightly toolchain: `rustup toolchain install nightly`"
        );
        return Ok(());
    }
    if !succeeds(cmd!(sh, "rustup component add --toolchain nightly miri rust-src")) {
        eprintln!(
            "skipped Miri, as `rustup component add --toolchain nightly miri rust-src` failed"
        );
        return Ok(());
    }
    for tests in [
        &["--package=haltere-runtime", "--test=stored_images", "--features=libm/force-soft-floats"]
            [..],
        &["--package=haltere-agent", "--test=agent", "memory::"],
    ] {
        cmd!(sh, "rustup run nightly cargo miri test --quiet --target-dir target/miri {tests...}")
            .run()?;
    }
    Ok(())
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
    let boards = BOARDS.iter().map(|board| (board.target, std::slice::from_ref(&board.name)));
    for (target, crates) in boards.chain(FIRMWARE) {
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
    let files = cmd!(sh, "git ls-files *.py *.pyi tools/m4-cycles").read()?;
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
    for target in [M4, M0, RV32] {
        build(target).run()?;
    }
    let output = build(M4).arg("--features=can-panic").ignore_status().output()?;
    let refused = String::from_utf8_lossy(&output.stderr).contains("symbol: a_panic_is_reachable");
    ensure!(refused, "the no-panic proof did not notice a panic that was put in on purpose");
    Ok(())
}
