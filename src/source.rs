//! Where haltere's own crates are, for the commands that build on them.

use std::path::PathBuf;

/// The copy in a release archive, or else the checkout that built this program.
pub fn default() -> PathBuf {
    let own = std::env::current_exe().unwrap_or_default();
    let archived = own.ancestors().nth(2).map(|archive| archive.join("source"));
    archived
        .filter(|folder| folder.join("runtime/agent").is_dir())
        .unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into())
}
