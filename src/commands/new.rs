//! `haltere new`: a firmware project that builds as it is.

use std::fs;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;

use crate::failure::Hint;

/// Start a firmware project, with the places for sensors, actuators and reward marked
#[derive(clap::Args)]
#[command(after_help = "Example:\n  haltere new balancer --board stm32f4")]
pub struct Args {
    /// A folder that is empty or does not exist yet
    dir: PathBuf,
    /// What it runs on
    #[arg(long, value_enum, ignore_case = true)]
    board: Board,
    /// The haltere checkout whose crates it uses [default: the archive's, or the one that built this program]
    #[arg(long, value_name = "DIR", default_value_os_t = crate::source::default(), hide_default_value = true)]
    source: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Board {
    /// An STM32F405, on embassy-stm32
    #[value(alias = "stm32f405", alias = "renode:stm32f4")]
    Stm32f4,
    /// QEMU's Cortex-M4F, which needs no hardware
    #[value(alias = "qemu:m4")]
    QemuM4,
}

macro_rules! template {
    ($($part:literal),*) => {
        include_str!(concat!("../../templates", $("/", $part),*))
    };
}

struct Template {
    folder: &'static str,
    main: &'static str,
    config: &'static str,
    run: &'static str,
}

impl Board {
    fn template(self) -> Template {
        match self {
            Self::Stm32f4 => Template {
                folder: "stm32f4",
                main: template!("stm32f4", "main.rs"),
                config: template!("stm32f4", "config.toml"),
                run: "That installs it through a debug probe, with [probe-rs](https://probe.rs). The link \
                      is a 3.3 V serial\nadapter on PA2 (the chip's TX) and PA3 (its RX). This board's \
                      support has run only in emulation.",
            },
            Self::QemuM4 => Template {
                folder: "qemu-m4",
                main: template!("qemu-m4", "main.rs"),
                config: template!("qemu-m4", "config.toml"),
                run: "That starts QEMU, which prints the name of its serial port.",
            },
        }
    }
}

pub fn run(args: Args) -> Result<()> {
    let shown = args.dir.display();
    if args.dir.exists() && fs::read_dir(&args.dir).map_or(true, |mut files| files.next().is_some())
    {
        return Err(anyhow!("{shown} is there already")).hint("name a new or empty folder");
    }
    let board = args.board.template();
    let (name, dependencies) =
        (package_name(&absolute(&args.dir)?), dependencies(&args.source, board.folder)?);
    let manifest = template!("common", "Cargo.toml.in").replace("@NAME@", &name);
    let readme = template!("common", "README.md").replace("@NAME@", &name);
    let files = [
        ("Cargo.toml", manifest.replace("@HALTERE@", &dependencies)),
        // The versions that the board was tested with. Cargo drops those that are not used.
        ("Cargo.lock", include_str!("../../firmware/Cargo.lock").into()),
        ("README.md", readme.replace("@RUN@", board.run)),
        ("build.rs", template!("common", "build.rs").into()),
        (".cargo/config.toml", board.config.into()),
        (".gitignore", "/target\n".into()),
        ("src/main.rs", board.main.into()),
        ("src/robot.rs", template!("common", "robot.rs").into()),
    ];
    let dir = absolute(&args.dir)?;
    write_all(&dir, &files).with_context(|| format!("cannot write {shown}"))?;
    Ok(outln!(
        "wrote {shown}: build it there with `cargo build --release`, then edit src/robot.rs"
    )?)
}

/// Fills `dir`, or leaves it empty for the next attempt.
fn write_all(dir: &Path, files: &[(&str, String)]) -> std::io::Result<()> {
    fs::create_dir_all(dir)?;
    let draft = tempfile::tempdir_in(dir)?;
    for (file, text) in files {
        let path = draft.path().join(file);
        fs::create_dir_all(path.parent().unwrap_or(dir))?;
        fs::write(path, text)?;
    }
    let entries = fs::read_dir(&draft)?.collect::<Result<Vec<_>, _>>()?;
    entries.iter().try_for_each(|entry| fs::rename(entry.path(), dir.join(entry.file_name())))
}

/// The folder's name, as far as cargo allows it.
fn package_name(dir: &Path) -> String {
    let folder = dir.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words = folder.split(|letter: char| !letter.is_ascii_alphanumeric());
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let taken = ["build", "deps", "examples", "incremental"].contains(&name.as_str());
    if taken || name.starts_with("haltere-") || !name.starts_with(char::is_alphabetic) {
        format!("firmware-{name}").trim_end_matches('-').into()
    } else {
        name
    }
}

fn dependencies(source: &Path, board: &str) -> Result<String> {
    let board_path = format!("firmware/boards/{board}");
    let crates = [
        ("agent", "runtime/agent"),
        ("control", "runtime/control"),
        ("runtime", "runtime"),
        (board, &board_path),
    ];
    let line = |(name, folder): (&str, &str)| {
        let path = source.join(folder).canonicalize();
        let path = path
            .with_context(|| format!("cannot find haltere's crates in {}", source.display()))
            .hint("clone haltere, and pass that folder as --source")?;
        let quoted = toml::Value::from(path.to_string_lossy().as_ref());
        Ok(format!("haltere-{name} = {{ path = {quoted} }}\n"))
    };
    crates.into_iter().map(line).collect()
}
