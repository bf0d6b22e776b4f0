//! A file that is written whole. A failure, or a kill, leaves the old one.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use crate::{Context, Error, Result};

/// A path that has been seen to be writable.
#[derive(Clone, Copy, Debug)]
pub struct OutputFile<'a>(&'a Path);

impl<'a> OutputFile<'a> {
    /// Fails now, before the work, if `path` is one that cannot be written.
    pub fn open(path: &'a Path) -> Result<Self> {
        let file = Self(path);
        let checked = match path.metadata() {
            Ok(existing) if existing.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            _ if file.is_stream() => Ok(()),
            _ => AtomicWriteFile::open(file.target()).map(drop),
        };
        file.explain(checked).map(|()| file)
    }

    /// Fails if it is the file at `input`.
    pub fn apart_from(self, input: &Path) -> Result<Self> {
        let is_same = input.canonicalize().is_ok_and(|input| input == self.target());
        if is_same { Err(self.is_an_input()) } else { Ok(self) }
    }

    pub(crate) fn is_an_input(self) -> Error {
        refusal!("{} is the name of an input, which an image must not replace", self.0.display())
            .with_hint("give -o a name that ends in .hlt, or in .h for a C header")
    }

    /// Where it is.
    pub fn path(self) -> &'a Path {
        self.0
    }

    /// Replaces it in one move.
    pub fn write(self, bytes: &[u8]) -> Result<()> {
        let written = match self.is_stream() {
            true => fs::write(self.0, bytes),
            false => Self::replace(&self.target(), bytes),
        };
        self.explain(written)
    }

    /// Makes `bytes` the contents of the plain file at `path`, in one move and on the disk.
    pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut file = AtomicWriteFile::open(path)?;
        file.write_all(bytes)?;
        file.commit()
    }

    /// A device or pipe such as /dev/null must be written to, never replaced.
    fn is_stream(self) -> bool {
        self.0.metadata().is_ok_and(|existing| !existing.is_file())
    }

    /// A link stays, and what it leads to is replaced.
    fn target(self) -> PathBuf {
        self.0.canonicalize().unwrap_or_else(|_| self.0.into())
    }

    fn explain(self, result: io::Result<()>) -> Result<()> {
        result
            .context(|| format!("cannot write {}", self.0.display()))
            .hint("name a file in a folder that exists and that you may write to")
    }
}
