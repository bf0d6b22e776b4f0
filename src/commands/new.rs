//! `haltere new`: a firmware project that builds as it is.

use std::fs;
use std::path::{Path, PathBuf, absolute};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use haltere_api::{Context, Result};
use haltere_boards::{BOARDS, Board, Template};

/// Start a firmware project, with the places for sensors, actuators and reward marked
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  haltere new balancer --board stm32f4\n  haltere new balancer --lang c"
)]
pub struct Args {
    /// A folder that is empty or does not exist yet
    dir: PathBuf,
    /// What it runs on; a project in C is for qemu-m4
    #[arg(long, value_parser = boards(), ignore_case = true)]
    board: Option<Choice>,
    /// Its language
    #[arg(long, value_enum, default_value = "rust", ignore_case = true)]
    lang: Language,
    /// The haltere checkout whose crates it uses [default: the one installed with this program]
    #[arg(long, value_name = "DIR", default_value_os_t = crate::Installation::current().source.clone(), hide_default_value = true)]
    source: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Rust,
    C,
}

type Choice = (&'static Board, &'static Template);

/// Takes any name of a board that has a template.
fn boards() -> impl TypedValueParser<Value = Choice> {
    let choices = || {
        BOARDS.iter().filter_map(|board| {
            let template = board.template.as_ref()?;
            let value = PossibleValue::new(board.name).help(template.about).alias(board.device);
            Some((value.aliases(template.aliases.iter().copied()), (board, template)))
        })
    };
    PossibleValuesParser::new(choices().map(|(value, _)| value)).try_map(move |text| {
        choices()
            .find(|(value, _)| value.matches(&text, true))
            .map(|it| it.1)
            .ok_or("no such board")
    })
}

pub fn run(args: Args) -> Result<()> {
    let shown = args.dir.display();
    if args.dir.exists() && fs::read_dir(&args.dir).map_or(true, |mut files| files.next().is_some())
    {
        return Err(refusal!("{shown} is there already")).hint("name a new or empty folder");
    }
    let dir = absolute(&args.dir)?;
    let (name, source) = (package_name(&dir), &args.source);
    let (files, next) = match (args.lang, args.board) {
        (Language::Rust, Some(board)) => (
            in_rust(source, &name, board)?,
            "build it there with `cargo build --release`, then edit src/robot.rs",
        ),
        (Language::Rust, None) => {
            return Err(refusal!("a project in Rust needs a board"))
                .hint("add --board qemu-m4 or --board stm32f4");
        }
        (Language::C, Some((board, _))) if board.name != C_BOARD => {
            return Err(refusal!("a project in C is for {C_BOARD}, as a real board needs its vendor's drivers"))
                .hint("leave out --board and replace src/board.c, or add `haltere library` to your vendor's project");
        }
        (Language::C, _) => (
            in_c(source, &name)?,
            "build it there with `cmake -B build && cmake --build build`, then edit src/robot.c",
        ),
    };
    write_all(&dir, &files).context(|| format!("cannot write {shown}"))?;
    Ok(outln!("wrote {shown}: {next}")?)
}

const C_BOARD: &str = "qemu-m4";

type Files = Vec<(&'static str, String)>;

fn read(source: &Path, path: &str) -> Result<String> {
    let path = source.join(path);
    fs::read_to_string(&path)
        .context(|| format!("cannot read {}", path.display()))
        .hint("clone haltere, and pass that folder as --source")
}

fn in_c(source: &Path, name: &str) -> Result<Files> {
    let files = [
        ("CMakeLists.txt", "templates/c/CMakeLists.txt"),
        ("README.md", "templates/c/README.md"),
        ("cmake/arm-none-eabi.cmake", "firmware/c/example/arm-none-eabi.cmake"),
        ("cmake/haltere.cmake", "firmware/c/haltere.cmake"),
        ("src/board.c", "templates/c/board.c"),
        ("src/firmware.h", "templates/c/firmware.h"),
        ("src/main.c", "templates/c/main.c"),
        ("src/robot.c", "templates/c/robot.c"),
        ("src/startup.c", "firmware/c/example/startup.c"),
    ];
    let files = files
        .into_iter()
        .map(|(file, from)| Ok((file, read(source, from)?.replace("@NAME@", name))));
    files.chain([Ok((".gitignore", "/build\n".into()))]).collect()
}

fn in_rust(source: &Path, name: &str, (board, template): Choice) -> Result<Files> {
    let (dependencies, read) = (dependencies(source, board.name)?, |path: &str| read(source, path));
    let common =
        |file| read(&format!("templates/common/{file}")).map(|it| it.replace("@NAME@", name));
    let own = |file| read(&format!("templates/{}/{file}", board.name));
    Ok(vec![
        ("Cargo.toml", common("Cargo.toml.in")?.replace("@HALTERE@", &dependencies)),
        // The versions that the board was tested with. Cargo drops those that are not used.
        ("Cargo.lock", read("firmware/Cargo.lock")?),
        ("README.md", common("README.md")?.replace("@RUN@", template.running)),
        ("build.rs", common("build.rs")?),
        (".cargo/config.toml", own("config.toml")?),
        (".gitignore", "/target\n".into()),
        ("src/main.rs", own("main.rs")?),
        ("src/robot.rs", common("robot.rs")?),
    ])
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
            .context(|| format!("cannot find haltere's crates in {}", source.display()))
            .hint("clone haltere, and pass that folder as --source")?;
        let quoted = toml::Value::from(path.to_string_lossy().as_ref());
        Ok(format!("haltere-{name} = {{ path = {quoted} }}\n"))
    };
    crates.into_iter().map(line).collect()
}
