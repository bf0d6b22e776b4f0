//! libtorch, at the one version that `tch` binds. `.cargo/config.toml` points at the link made here.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use super::{announce, cache, link_tool};

pub const VERSION: &str = "2.16.0";

/// PyPI's Linux build loads these two even when it runs on the CPU.
const CUDA_STUBS: [&str; 2] = ["nvidia-cuda-runtime==13.2.86", "nvidia-cuda-cupti==13.2.86"];

/// Links `.tools/libtorch` to a libtorch that the user has, or else to a new download.
pub fn install(sh: &Shell) -> Result<()> {
    // Cargo sets LIBTORCH to the link unless the user has set it.
    let chosen = sh.var_os("LIBTORCH").map_or(".tools/libtorch".into(), PathBuf::from);
    if is_libtorch(sh, &chosen) {
        return Ok(());
    }
    if let Some(existing) = in_users_python(sh) {
        eprintln!("setup: using the libtorch in {}", existing.display());
        return link_tool(sh, "libtorch", &existing);
    }
    let folder = cache()?.join(format!("libtorch-{VERSION}"));
    if !is_libtorch(sh, &folder.join("torch")) {
        announce(&format!("libtorch {VERSION}"), "600 MB");
        let extras: &[&str] = if cfg!(target_os = "linux") { &CUDA_STUBS } else { &[] };
        cmd!(sh, "python3 -m pip install --quiet --no-deps --no-compile --upgrade")
            .args([Path::new("--target"), &folder])
            .arg(format!("torch=={VERSION}"))
            .args(extras)
            .run()?;
    }
    link_tool(sh, "libtorch", &folder.join("torch"))
}

fn is_libtorch(sh: &Shell, folder: &Path) -> bool {
    sh.path_exists(folder.join("include/torch"))
}

fn in_users_python(sh: &Shell) -> Option<PathBuf> {
    let script = "import torch; print(torch.__version__.split('+')[0], torch.__path__[0])";
    let answer = cmd!(sh, "python3 -c {script}").ignore_stderr().read().ok()?;
    let (version, folder) = answer.split_once(' ')?;
    (version == VERSION).then(|| folder.into())
}
