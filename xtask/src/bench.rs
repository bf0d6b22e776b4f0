//! The benchmarks. Each section measures one topic and rewrites its tables in the docs.

use anyhow::{Result, bail};
use xshell::{Shell, cmd};

use crate::setup::PYTHON;

/// The sections: each `bench/NAME/run.py`, in alphabetical order.
fn sections(sh: &Shell) -> Result<Vec<String>> {
    let folders = sh.read_dir("bench")?.into_iter().filter(|path| path.join("run.py").is_file());
    Ok(folders.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect())
}

/// Runs one section with `arguments`, or all of them.
pub fn run(sh: &Shell, only: Option<&str>, arguments: &[String]) -> Result<()> {
    let mut chosen = sections(sh)?;
    if let Some(name) = only {
        if !chosen.iter().any(|section| section == name) {
            bail!("there is no section {name:?}; choose from {}", chosen.join(", "));
        }
        chosen = vec![name.to_owned()];
    }
    for section in chosen {
        cmd!(sh, "{PYTHON} -m bench.{section}.run {arguments...}").run()?;
    }
    Ok(())
}
