//! Where haltere's programs and its own crates are.

use std::path::PathBuf;
use std::sync::OnceLock;

static CURRENT: OnceLock<Installation> = OnceLock::new();

/// Where this command was installed.
#[derive(Clone, Debug)]
pub struct Installation {
    /// The folder of the `haltere` program, and so of its trainer.
    pub programs: PathBuf,
    /// haltere's source, for the commands that build on it.
    pub source: PathBuf,
}

impl Installation {
    /// With the source in its release archive, or else the checkout that built it.
    pub fn of_this_program() -> Self {
        let programs = std::env::current_exe().unwrap_or_default().with_file_name("");
        let archived = programs.parent().map(|archive| archive.join("source"));
        let archived = archived.filter(|folder| folder.join("runtime/agent").is_dir());
        Self { programs, source: archived.unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into()) }
    }

    pub(crate) fn adopt(self) {
        _ = CURRENT.set(self);
    }

    pub(crate) fn current() -> &'static Self {
        CURRENT.get_or_init(Self::of_this_program)
    }
}
