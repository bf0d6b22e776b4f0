//! Find or download the libtorch that haltere's trainer needs.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

/// The one version that `tch` binds.
pub const VERSION: &str = "2.16.0";

/// PyPI's Linux build loads these two even when it runs on the CPU.
const CUDA_STUBS: [&str; 2] = ["nvidia-cuda-runtime==13.2.86", "nvidia-cuda-cupti==13.2.86"];

/// Where haltere keeps downloads, so that every checkout and installation shares them.
pub fn cache() -> io::Result<PathBuf> {
    let folder =
        dirs::cache_dir().ok_or_else(|| io::Error::other("this user has no cache folder"))?;
    Ok(folder.join("haltere"))
}

fn download_folder() -> io::Result<PathBuf> {
    Ok(cache()?.join(format!("libtorch-{VERSION}")))
}

fn is_libtorch(folder: &Path) -> bool {
    folder.join("include/torch").is_dir()
}

/// The libtorch that `LIBTORCH` names, or else an earlier download, or else the user's PyTorch.
pub fn find() -> Option<PathBuf> {
    let named = env::var_os("LIBTORCH").map(PathBuf::from);
    let downloaded = download_folder().ok().map(|folder| folder.join("torch"));
    named.into_iter().chain(downloaded).find(|folder| is_libtorch(folder)).or_else(in_users_python)
}

fn python() -> Command {
    Command::new(env::var_os("HALTERE_PYTHON").unwrap_or("python3".into()))
}

/// Asks without importing it, which would take seconds.
fn in_users_python() -> Option<PathBuf> {
    let script = "import importlib.metadata as m; t = m.distribution('torch'); \
                  print(t.version.split('+')[0], t.locate_file('torch'))";
    let answer = python().args(["-c", script]).stdin(Stdio::null()).output().ok()?;
    let (version, folder) = str::from_utf8(&answer.stdout).ok()?.trim_end().split_once(' ')?;
    (version == VERSION).then(|| folder.into())
}

/// As [`find`], but downloads it with `pip` if there is none, and says so on standard error.
pub fn ensure() -> io::Result<PathBuf> {
    if let Some(folder) = find() {
        return Ok(folder);
    }
    // The download goes on if nobody is reading.
    let _ = writeln!(io::stderr(), "setup: downloading libtorch {VERSION} (about 600 MB)");
    let folder = download_folder()?;
    let mut pip = python();
    pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--upgrade"]);
    pip.arg("--target").arg(&folder).arg(format!("torch=={VERSION}"));
    if cfg!(target_os = "linux") {
        pip.args(CUDA_STUBS);
    }
    if !pip.status().is_ok_and(|status| status.success()) {
        let problem = "`python3 -m pip` could not download libtorch";
        return Err(io::Error::other(format!(
            "{problem}: install pip, or set LIBTORCH to a libtorch {VERSION}"
        )));
    }
    Ok(folder.join("torch"))
}
