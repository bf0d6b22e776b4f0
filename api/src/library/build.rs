//! Finds a prebuilt library, or builds it with cargo, so that it exports only `haltere_*`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use haltere_runtime::format::CRC;

use super::variant::Variant;
use crate::watch::{note, progress};
use crate::{Context, Error, ErrorKind, Result, Watch};

const PREBUILT: &str = "firmware/c/prebuilt";
/// What a library is made from.
const SOURCES: [&str; 9] = [
    "api/src/library/build.rs",
    "firmware/Cargo.toml",
    "firmware/Cargo.lock",
    "firmware/c/src",
    "runtime/build.rs",
    "runtime/src",
    "runtime/agent/src",
    "runtime/control/src",
    "runtime/learn/src",
];
/// The kernels, in haltere-runtime, stay at full speed.
const SMALL_CRATES: [&str; 2] = ["haltere-agent", "haltere-control"];

/// Where haltere's source is, with any libraries that were built from it.
#[derive(Clone, Debug)]
pub struct Libraries {
    /// A checkout, or the copy that was installed with the program.
    pub source: PathBuf,
    /// Where to build and keep one that is not among those.
    pub cache: PathBuf,
}

impl Libraries {
    /// Names the source's state, so that no library outlives the header that it was built for.
    fn stamp(&self) -> Result<String> {
        let mut digest = CRC.digest();
        for entry in SOURCES
            .iter()
            .flat_map(|it| walkdir::WalkDir::new(self.source.join(it)).sort_by_file_name())
        {
            let entry = entry
                .map_err(std::io::Error::from)
                .context(|| format!("cannot find haltere's source in {}", self.source.display()));
            let entry = entry.hint("install haltere again, or pass a checkout as --source")?;
            if entry.file_type().is_file() {
                digest.update(&fs::read(entry.path())?);
            }
        }
        Ok(format!("{:08x}", digest.finalize()))
    }

    /// The folder that holds `variant`'s files.
    pub(super) fn find(&self, variant: Variant, watch: &mut impl Watch) -> Result<PathBuf> {
        let place = Path::new(&self.stamp()?).join(variant.name());
        let (prebuilt, cached) =
            (self.source.join(PREBUILT).join(&place), self.cache.join("libraries").join(place));
        if prebuilt.is_dir() {
            return Ok(prebuilt);
        }
        if !cached.is_dir() {
            note(watch, "this haltere came without that library, so cargo is building it");
            self.build(variant, &self.cache.join("library-build"), &cached)?;
        }
        Ok(cached)
    }

    /// Builds every library that the source does not hold yet into it, and removes older ones.
    pub fn prebuild(&self, mut watch: impl Watch) -> Result<()> {
        let folder = self.source.join(PREBUILT).join(self.stamp()?);
        fs::create_dir_all(&folder)?;
        for entry in fs::read_dir(self.source.join(PREBUILT))? {
            let other = Some(entry?.path()).filter(|path| *path != folder);
            other.map(fs::remove_dir_all).transpose()?;
        }
        let missing: Vec<_> =
            Variant::each().filter(|it| !folder.join(it.name()).is_dir()).collect();
        // Most of a build is one link-time optimisation, so machines go side by side, two at a time.
        let machines: Vec<_> = missing.chunk_by(|a, b| a.machine == b.machine).collect();
        for (done, pair) in (0..).step_by(2).zip(machines.chunks(2)) {
            progress(&mut watch, done, machines.len() as u64)?;
            let build = |lane: usize, variants: &[Variant]| {
                let target_dir = self.cache.join(format!("lane-{lane}"));
                variants
                    .iter()
                    .try_for_each(|&it| self.build(it, &target_dir, &folder.join(it.name())))
            };
            std::thread::scope(|scope| {
                let other = pair.get(1).map(|variants| scope.spawn(|| build(1, variants)));
                build(0, pair[0])
                    .and(other.map_or(Ok(()), |it| it.join().expect("it does not panic")))
            })?;
        }
        Ok(())
    }

    fn build(&self, variant: Variant, target_dir: &Path, folder: &Path) -> Result<()> {
        let target = variant.machine.target;
        let mut cargo = Command::new("cargo");
        cargo.args([
            "rustc",
            "--quiet",
            "--release",
            "--locked",
            "--no-default-features",
            "--target",
            target,
        ]);
        cargo
            .arg("--manifest-path")
            .arg(self.source.join("firmware/c/Cargo.toml"))
            .arg("--target-dir")
            .arg(target_dir);
        let features = variant
            .parts
            .features()
            .names()
            .chain(target.starts_with("thumbv8m").then_some("armv8m-dsp"));
        cargo.args(features.map(|name| format!("--features=haltere-runtime/{name}")));
        if variant.is_linux() {
            if !target.starts_with(std::env::consts::ARCH) {
                let gcc = target.replace("-unknown", "");
                cargo.arg(format!("--config=target.{target}.linker='{gcc}-gcc'"));
            }
            cargo.args([
                "--config=profile.release.package.haltere-c.opt-level=3",
                "--crate-type=staticlib,cdylib",
            ]);
            cargo.args(["--", "-Clink-arg=-Wl,-soname,libhaltere.so", "-Cstrip=symbols"]);
        } else {
            cargo.args(
                SMALL_CRATES
                    .map(|name| format!("--config=profile.release.package.{name}.opt-level='s'")),
            );
        }
        run(&mut cargo).hint(format!(
            "use haltere's wheel or archive, which hold every library, or install Rust and run `rustup target add {target}`"
        ))?;

        // It appears whole, or not at all.
        let (built, parent) = (target_dir.join(target).join("release"), folder.with_file_name(""));
        fs::create_dir_all(&parent)?;
        let (draft, work) = (tempfile::tempdir_in(&parent)?, tempfile::tempdir_in(target_dir)?);
        let header = fs::read_to_string(self.source.join("firmware/c/include/haltere.h"))?;
        seal(
            &built.join("libhaltere.a"),
            &header,
            variant,
            work.path(),
            &draft.path().join("libhaltere.a"),
        )?;
        if variant.is_linux() {
            fs::copy(built.join("libhaltere.so"), draft.path().join("libhaltere.so"))?;
        }
        fs::set_permissions(&draft, fs::metadata(&parent)?.permissions())?;
        fs::rename(&draft, folder)
            .or_else(|error| folder.is_dir().then_some(()).ok_or(error.into()))
    }
}

/// Links Rust's archive into one object, and hides all in it that `header` does not declare. Its own
/// `sinf` and `memcpy` then serve it alone.
fn seal(archive: &Path, header: &str, variant: Variant, work: &Path, sealed: &Path) -> Result<()> {
    let libraries = run(Command::new("rustc").args(["--print", "target-libdir"]))?;
    let libraries = Path::new(libraries.trim());
    let tool = |name: &str| {
        let mut tool = Command::new(libraries.with_file_name("bin").join(name));
        // LLVM is in the toolchain's own `lib`.
        tool.env("LD_LIBRARY_PATH", libraries.join("../../.."));
        tool
    };
    let code = header.lines().filter(|line| !line.trim_start().starts_with("//"));
    let functions = code.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next());
    let functions = functions
        .filter(|name| name.starts_with("haltere_"))
        .map(|name| format!("--undefined={name}"));

    let (object, plain) = (work.join("haltere.o"), work.join("plain.a"));
    let mut link = tool("rust-lld");
    // Each function keeps a section of its own, for the firmware's linker to drop.
    link.args([
        "-flavor",
        "gnu",
        "--relocatable",
        "--gc-sections",
        "--unique",
        "--force-group-allocation",
    ]);
    run(link.args(functions).arg(archive).arg("-o").arg(&object))?;

    // objcopy fills in the index of an archive that has one.
    let member = |name: &str, bytes: &[u8]| {
        let head = format!("{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, bytes.len());
        [head.as_bytes(), bytes, &b"\n"[..bytes.len() % 2]].concat()
    };
    fs::write(
        &plain,
        [&b"!<arch>\n"[..], &member("/", &[0; 4]), &member("haltere.o/", &fs::read(object)?)]
            .concat(),
    )?;
    let mut hide = tool("rust-objcopy");
    hide.args([
        "--wildcard",
        "--keep-global-symbol=haltere_*",
        "--strip-debug",
        "--remove-section=.llvm*",
    ]);
    if !variant.is_linux() {
        // The attributes would tie it to one float ABI. The header checks the core instead.
        hide.args(
            [".ARM.attributes", ".note.GNU-stack", "*.ARM.exidx*", ".ARM.extab*"]
                .map(|it| format!("--remove-section={it}")),
        );
    }
    run(hide.arg(plain).arg(sealed)).map(drop)
}

/// What it printed, if it succeeded.
fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().context(|| format!("cannot start {program}"))?;
    if !output.status.success() {
        let messages = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(
            ErrorKind::File,
            format!("{program} failed:\n{}", messages.trim_end()),
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
