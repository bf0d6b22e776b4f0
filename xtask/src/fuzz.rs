//! Coverage-guided fuzzing with libFuzzer and AddressSanitizer, on the stable toolchain.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

pub const TARGETS: [&str; 3] = ["image", "link", "storage"];

/// What `cargo fuzz` passes.
const INSTRUMENT: &str = "-Zsanitizer=address -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

/// Fuzzes `target` for `seconds`, from a corpus that grows in `target/fuzz`.
pub fn run(sh: &Shell, target: &str, seconds: u32) -> Result<()> {
    let version = cmd!(sh, "rustc -vV").read()?;
    let host = version.lines().find_map(|line| line.strip_prefix("host: ")).context("no host")?;
    // Naming the target keeps the flags away from build scripts.
    cmd!(sh, "cargo build --quiet --release --bin {target} --target {host}")
        .args(["--manifest-path", "fuzz/Cargo.toml", "--target-dir", "target/fuzz"])
        .env("RUSTFLAGS", INSTRUMENT)
        .env("RUSTC_BOOTSTRAP", "1")
        .run()?;
    let corpus = sh.create_dir(format!("target/fuzz/corpus/{target}"))?;
    if target == "image" && sh.read_dir(&corpus)?.is_empty() {
        for case in sh.read_dir("tests/cases")? {
            let name = case.file_name().unwrap_or_default();
            let (onnx, rows) = (case.join("policy.onnx"), case.join("observations.csv"));
            for precision in ["f32", "i16", "i8"] {
                let seed = corpus.join(name).with_extension(format!("{precision}.hlt"));
                let compile = cmd!(
                    sh,
                    "target/release/haltere compile {onnx} -o {seed} --precision {precision} --calibrate {rows}"
                );
                // Some cases are there to be refused.
                _ = compile.quiet().ignore_stdout().ignore_stderr().run();
            }
        }
    }
    let limit = format!("-max_total_time={seconds}");
    cmd!(sh, "target/fuzz/{host}/release/{target} {corpus} {limit} -timeout=60 -artifact_prefix=target/fuzz/").run()?;
    Ok(())
}
