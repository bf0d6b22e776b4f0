//! A file that a command writes. A failure, or an interruption, leaves the old one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::failure::Hint;

pub struct OutputFile<'a>(&'a Path);

impl<'a> OutputFile<'a> {
    /// Fails now, before the work, if `path` is one that cannot be written.
    pub fn open(path: &'a Path) -> Result<Self> {
        let file = Self(path);
        let checked = match path.metadata() {
            Ok(existing) if existing.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            _ if file.is_stream() => Ok(()),
            _ => file.draft().map(drop),
        };
        file.explain(checked).map(|()| file)
    }

    /// Replaces it in one move.
    pub fn write(self, bytes: &[u8]) -> Result<()> {
        let replace = || {
            let (mut draft, path) = self.draft()?;
            draft.write_all(bytes)?;
            Ok(draft.persist(path).map(drop)?)
        };
        self.explain(if self.is_stream() { fs::write(self.0, bytes) } else { replace() })
    }

    /// A device or pipe such as /dev/null must be written to, never replaced.
    fn is_stream(&self) -> bool {
        self.0.metadata().is_ok_and(|existing| !existing.is_file())
    }

    /// A new file, and the path beside it that it is to replace.
    fn draft(&self) -> io::Result<(NamedTempFile, PathBuf)> {
        let path = self.0.canonicalize().unwrap_or_else(|_| Path::new(".").join(self.0));
        let folder = path.parent().unwrap_or(&path);
        Ok((tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?, path))
    }

    fn explain(&self, result: io::Result<()>) -> Result<()> {
        result
            .with_context(|| format!("cannot write {}", self.0.display()))
            .hint("name a file in a folder that exists and that you may write to")
    }
}
