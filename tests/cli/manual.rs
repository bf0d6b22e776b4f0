//! The manual's commands and links, and the help texts. Pages with results to compare have tests of
//! their own.

use std::path::{Path, PathBuf};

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
fn the_other_pages_commands_run() {
    for page in ["docs/install.md", "docs/devices.md", "docs/firmware.md", "docs/shrinking.md"] {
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
    for word in ["-l stop-at", "-l max-cycles", "qemu:rv32", "Quadrotor", "i16"] {
        assert!(completions.contains(word), "{word}");
    }
}

fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

#[test]
fn a_closed_pipe_ends_a_command_quietly_with_its_work_done() {
    let sandbox = Sandbox::new();
    std::fs::copy(in_project("models/pendulum/policy.onnx"), sandbox.path("p.onnx")).unwrap();
    sandbox.write("rows.csv", "0.6,-0.8,-1.25\n".repeat(50_000));
    for (index, closes_both) in [false, true].into_iter().enumerate() {
        for command in [
            "--help",
            "completions zsh",
            "doctor",
            "install-trainer",
            &format!("new project-{index} --board qemu-m4"),
            "compile p.onnx -o p.hlt",
            "compile p.onnx -o /dev/stdout",
            "inspect p.onnx",
            "infer p.onnx --observations rows.csv",
            "flash p.onnx --device host",
            "status",
            "run p.onnx --env Pendulum-v1",
            "learn p.onnx --env Pendulum-v1 --steps 400 --curve /dev/stdout --plot curve.svg",
            "log",
            "forget",
        ] {
            let mut program = sandbox.command(&command.split(' ').collect::<Vec<_>>());
            if closes_both {
                program.stderr(closed_pipe());
            }
            let output = program.stdout(closed_pipe()).output().unwrap();
            let messages = String::from_utf8_lossy(&output.stderr);
            let is_quiet = messages.lines().all(|line| line.starts_with("note: "));
            assert!(output.status.success() && is_quiet, "{command}: {output:?}");
        }
        for written in ["p.hlt", "curve.svg"] {
            std::fs::remove_file(sandbox.path(written)).unwrap();
        }
    }
    let failure = sandbox.command(&["inspect", "missing.hlt"]).stderr(closed_pipe()).status();
    assert_eq!(failure.unwrap().code(), Some(1));
}

#[test]
fn doctor_names_what_is_missing_and_its_fix() {
    let sandbox = Sandbox::new();
    let doctor = |python: &str| {
        let mut command = sandbox.command(&["doctor"]);
        command.env("PATH", "").env("XDG_CACHE_HOME", sandbox.path("cache"));
        String::from_utf8(command.env("HALTERE_PYTHON", python).output().unwrap().stdout).unwrap()
    };
    let report = doctor("python3");
    for finding in [
        "ok       host",
        "missing  qemu:m4: cannot run qemu-system-arm\n         fix: install QEMU",
        "cannot run renode\n         fix: install Renode",
        "cannot run rustc\n         fix: install Rust",
        "cannot run python3\n         fix: install Python",
    ] {
        assert!(report.contains(finding), "{finding} is not in:\n{report}");
    }
    assert!(doctor(&in_project(".tools/python/bin/python")).contains("(Python): Gymnasium"));
}
