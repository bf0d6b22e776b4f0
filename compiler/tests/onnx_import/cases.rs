//! Folders that hold an ONNX file and ONNX Runtime's actions for some observations.

use std::path::{Path, PathBuf};
use std::process::Command;

use haltere_backend::Runner;
use haltere_compiler::{Compiled, Options, compile, operators};
use tempfile::TempDir;

use crate::refusals::survives_mutation;

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// For graphs that only exercise operators, and may be constant or have no memory.
const NO_POLICY: &str = "action.mapping = 'raw'";

fn rows(path: &Path) -> Vec<Vec<f32>> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

/// The compiled policy of a case that matches, or `None` if it is rightly refused.
fn check(folder: &Path, spec: &str) -> Result<Option<Compiled>, String> {
    let case: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.join("case.json")).unwrap()).unwrap();
    let fail = |problem: String| format!("{} ({}): {problem}", folder.display(), case["source"]);
    let spec = haltere_compiler::Spec::from_toml(spec).unwrap();
    let compiled = match (
        compile(&folder.join("policy.onnx"), &Options { spec: Some(&spec), ..Default::default() }),
        case["refusal_word"].as_str(),
    ) {
        (Ok(compiled), None) => compiled,
        (Ok(_), Some(_)) => return Err(fail("it was not refused".into())),
        (Err(error), Some(word)) if error.to_string().contains(word) => return Ok(None),
        (Err(error), _) => return Err(fail(error.to_string())),
    };
    let tolerance = case["tolerance"].as_f64().unwrap() as f32;
    let mut runner = Runner::new(&compiled.image).unwrap();
    let mut got = vec![0.0; runner.image().actions().len()];
    let [mut observations, mut actions] =
        ["observations.csv", "actions.csv"].map(|name| rows(&folder.join(name)));
    if case["row_may_be_batch"] == true {
        let count = observations[0].len() / runner.image().observations().len();
        let split = |row: &[f32]| row.chunks(row.len() / count).map(<[f32]>::to_vec).collect();
        (observations, actions) = (split(&observations[0]), split(&actions[0]));
    }
    for (row, (observation, want)) in observations.into_iter().zip(actions).enumerate() {
        runner.step(&observation, &mut got).map_err(|fault| fail(format!("row {row}: {fault}")))?;
        let is_close =
            |(got, want): (&f32, &f32)| (got - want).abs() <= tolerance * want.abs().max(1.0);
        if got.len() != want.len() || !got.iter().zip(&want).all(is_close) {
            return Err(fail(format!("row {row} gives {got:?}, not {want:?}")));
        }
    }
    Ok(Some(compiled))
}

/// Checks every case in `folder`, and returns the checks of those that compile.
fn check_all(folder: &Path, spec: &str) -> Vec<String> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let results: Vec<_> =
        entries.filter(|case| case.is_dir()).map(|case| check(&case, spec)).collect();
    let failures: Vec<_> =
        results.iter().filter_map(|result| result.as_ref().err().cloned()).collect();
    assert!(failures.is_empty() && !results.is_empty(), "{}", failures.join("\n"));
    results.into_iter().flatten().flatten().map(|compiled| compiled.check).collect()
}

fn is_by_tract(check: &str) -> bool {
    check.contains("of tract's run")
}

#[test]
fn real_exports_match_or_are_refused() {
    let shared = Some(in_project("../shared/onnx-cases")).filter(|folder| folder.exists());
    for folder in shared.into_iter().chain([in_project("tests/cases")]) {
        let unproved: Vec<_> =
            check_all(&folder, "").into_iter().filter(|check| !is_by_tract(check)).collect();
        assert!(unproved.is_empty(), "{unproved:#?}");
    }
}

/// Set `RANDOM_GRAPHS="FIRST COUNT"` to try other seeds.
#[test]
fn random_graphs_match_onnx_runtime() {
    let seeds = std::env::var("RANDOM_GRAPHS").unwrap_or("0 200".into());
    let folder = written_by("random_graphs.py", seeds.split(' '));
    let checks = check_all(folder.path(), NO_POLICY);
    folder.path().read_dir().unwrap().for_each(|case| survives_mutation(&case.unwrap().path(), 4));
    let by_tract = checks.iter().filter(|check| is_by_tract(check)).count();
    assert!(by_tract * 4 >= checks.len() * 3, "tract ran only {by_tract} of {}", checks.len());
}

#[test]
fn the_specifications_examples_match_or_meet_a_stated_limit() {
    const LIMITS: &[&str] = &[
        "older than 8",
        "samples its action",
        "depends on the observation",
        "not supported",
        "training mode",
        "no finite action",
        // Integers do not wrap around, and the check sees it.
        "test_sub_uint",
    ];
    let folder = written_by("specification_cases.py", operators().flat_map(|(_, names)| names));
    let results: Vec<_> = folder
        .path()
        .read_dir()
        .unwrap()
        .map(|case| check(&case.unwrap().path(), NO_POLICY))
        .collect();
    let failures = results.iter().filter_map(|result| result.as_ref().err());
    let faults: Vec<_> =
        failures.filter(|why| !LIMITS.iter().any(|limit| why.contains(limit))).collect();
    assert!(faults.is_empty(), "{faults:#?}");
    let matches = results.iter().flatten().count();
    println!("{matches} of {} match", results.len());
    assert!(matches * 100 >= results.len() * 85);
}

/// A folder of cases that one of the Python scripts has written.
fn written_by<'a>(script: &str, arguments: impl Iterator<Item = &'a str>) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut writer = Command::new(in_project(".tools/python/bin/python"));
    writer.arg(in_project("compiler/tests").join(script)).arg(folder.path()).args(arguments);
    assert!(writer.status().expect("`cargo xtask test` installs Python").success());
    folder
}
