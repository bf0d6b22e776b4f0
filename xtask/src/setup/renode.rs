//! Renode, from conda-forge. `haltere` looks on the PATH and then in this cache folder.

use anyhow::Result;
use xshell::Shell;

use super::{announce, cache, conda_install, on_path};

pub fn install(sh: &Shell) -> Result<()> {
    let prefix = cache()?.join("renode");
    if on_path("renode") || prefix.join("bin/renode").exists() {
        return Ok(());
    }
    announce("Renode", "300 MB, 1 GB unpacked");
    conda_install(sh, &prefix, &["renode-cli"])
}
