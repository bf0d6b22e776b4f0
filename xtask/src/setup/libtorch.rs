//! libtorch. `.cargo/config.toml` points `LIBTORCH` at the link made here, unless the user set it.

use anyhow::Result;
use xshell::Shell;

use super::link_tool;

/// Links `.tools/libtorch` to a libtorch that the user has, or else to a new download.
pub fn install(sh: &Shell) -> Result<()> {
    let folder = haltere_libtorch::ensure()?;
    if sh.var_os("LIBTORCH").is_some_and(|named| named == folder) {
        return Ok(());
    }
    eprintln!("setup: using the libtorch in {}", folder.display());
    link_tool(sh, "libtorch", &folder)
}
