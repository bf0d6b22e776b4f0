//! The manual's commands and links, and the help texts. Pages with results to compare have tests of
//! their own.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::support::{Sandbox, in_project};

/// Runs the `haltere` lines of a page's `sh` blocks in order, beside the shipped models.
fn run_page(page: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(in_project("models"), sandbox.path("models")).unwrap();
    let text = std::fs::read_to_string(in_project(page)).unwrap();
    let blocks = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let commands: Vec<_> =
        blocks.flat_map(str::lines).filter_map(|line| line.strip_prefix("haltere ")).collect();
    assert!(!commands.is_empty(), "{page}");
    for command in commands {
        sandbox.ok(&command.split(' ').collect::<Vec<_>>());
    }
    sandbox
}

#[test]
fn the_readme_s_commands_run() {
    assert!(run_page("README.md").read("recovery.svg").starts_with(b"<svg"));
}

#[test]
fn the_commands_for_installing_and_devices_run() {
    for page in ["docs/install.md", "docs/devices.md", "docs/firmware.md"] {
        run_page(page);
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let docs = std::fs::read_dir(in_project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    for page in pages.chain([PathBuf::from(in_project("README.md"))]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(
                target.exists() && (anchor.is_empty() || has_heading(&target, anchor)),
                "{}: {link}",
                page.display()
            );
        }
    }
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let slug = |heading: &str| {
        let kept = heading
            .trim_start_matches(['#', ' '])
            .replace(|char: char| !char.is_alphanumeric() && !" -".contains(char), "");
        kept.to_lowercase().replace(' ', "-")
    };
    std::fs::read_to_string(page)
        .unwrap()
        .lines()
        .any(|line| line.starts_with('#') && slug(line) == anchor)
}

#[test]
fn every_command_has_an_example_and_completes() {
    let sandbox = Sandbox::new();
    let (help, completions) = (sandbox.ok(&["--help"]), sandbox.ok(&["completions", "fish"]));
    let listed = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .lines()
        .map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = listed.filter(|command| *command != "help").collect();
    assert!(commands.len() > 10);
    for command in commands {
        assert!(sandbox.ok(&[command, "--help"]).contains("Example"), "{command}");
        assert!(completions.contains(&format!("\"{command}\"")), "{command}");
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let policy = in_project("models/pendulum/policy.onnx");
    let run = ["run", &policy, "--env", "Pendulum-v1"];
    for arguments in
        [&["completions", "zsh"][..], &["inspect", &policy], &["doctor"], &["--help"], &run]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = Sandbox::new()
            .command(arguments)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        let messages = String::from_utf8_lossy(&output.stderr);
        assert!(
            !messages.contains("error") && !messages.contains("panic"),
            "{arguments:?}: {messages}"
        );
    }
}
