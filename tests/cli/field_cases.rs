//! Faults from public reports, as small inputs of our own. Expected values come from PyTorch, ONNX
//! Runtime and NumPy.

use std::fs;
use std::path::Path;

use crate::support::{Sandbox, in_project, rows};

/// Runs a case's commands in a copy of its folder. They must match `expected.csv`, or be refused
/// with a word, as `case.json` allows.
fn check(folder: &Path) {
    let sandbox = Sandbox::new();
    for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        sandbox.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    let case: serde_json::Value = serde_json::from_slice(&sandbox.read("case.json")).unwrap();
    let (name, mut printed) = (folder.display(), String::new());
    for command in [&case["run"], &case["then"]].into_iter().filter_map(|it| it.as_array()) {
        let output = sandbox.output(&Vec::from_iter(command.iter().filter_map(|it| it.as_str())));
        printed = String::from_utf8(output.stdout).unwrap();
        if !output.status.success() {
            let said = String::from_utf8(output.stderr).unwrap();
            assert!(case["expect"] != "match" && output.status.code() == Some(1), "{name}: {said}");
            let error = said.split_once("error:").unwrap().1;
            assert!(error.contains(case["refusal_word"].as_str().unwrap()), "{name}: {said}");
            return;
        }
    }
    assert_ne!(case["expect"], "refuse", "{name}");
    let expected = String::from_utf8(sandbox.read("expected.csv")).unwrap();
    let mut lines = expected.lines().peekable();
    if let Some(header) = lines.next_if(|line| line.starts_with(char::is_alphabetic)) {
        assert_eq!(printed.lines().next(), Some(header), "{name}");
    }
    let wanted: Vec<f32> =
        lines.flat_map(|it| it.split(',')).map(|it| it.parse().unwrap()).collect();
    let (got, tolerance) = (rows(&printed).concat(), case["tolerance"].as_f64().unwrap() as f32);
    assert_eq!(got.len(), wanted.len(), "{name}");
    for (got, want) in got.into_iter().zip(wanted) {
        assert!((got - want).abs() <= tolerance * want.abs().max(1.0), "{name}: {got} for {want}");
    }
}

#[test]
fn each_gives_the_right_actions_or_is_refused_with_the_cause() {
    let folders = fs::read_dir(in_project("tests/field-cases")).unwrap();
    assert_eq!(folders.map(|folder| check(&folder.unwrap().path())).count(), 31);
}
