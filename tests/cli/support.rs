//! What the tests share: a private home for each, and ways to run `haltere` in it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

/// A path inside the checkout.
pub fn in_project(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A path in the folder of larger cases beside the checkout, if this machine has it.
pub fn in_shared(path: &str) -> Option<String> {
    Some(in_project(&format!("../shared/{path}"))).filter(|path| Path::new(path).exists())
}

/// An empty folder that is both the working directory and `HALTERE_HOME`.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// `haltere ARGUMENTS`, not yet started.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_haltere"));
        command.args(arguments).current_dir(self.0.path()).env("HALTERE_HOME", self.path("home"));
        command
    }

    pub fn output(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Runs a command that must succeed, and returns its standard output.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let output = self.output(arguments);
        let messages = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{arguments:?} failed:\n{messages}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command with `--json`, and returns the object that it printed.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> serde_json::Value {
        serde_json::from_str(&self.ok(&[arguments, &["--json"]].concat())).unwrap()
    }

    /// Runs a command that must fail with an `error:` that contains each of `expected`.
    #[track_caller]
    pub fn fails(&self, arguments: &[&str], expected: &[&str]) -> String {
        let output = self.output(arguments);
        let messages = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success(), "{arguments:?} succeeded:\n{messages}");
        for text in ["error: "].iter().chain(expected) {
            assert!(messages.contains(text), "{arguments:?} did not say {text:?}:\n{messages}");
        }
        messages
    }
}

/// The numbers of a CSV text, without its header.
pub fn rows(csv: &str) -> Vec<Vec<f32>> {
    let parse = |line: &str| line.split(',').map(|cell| cell.parse().unwrap()).collect();
    csv.lines().skip(1).map(parse).collect()
}
