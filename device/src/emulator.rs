//! An emulator's process, which never outlives this one.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::mpsc;

use tempfile::TempDir;

use crate::Error;

/// A private folder for an emulator's firmware and scripts.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub fn new(firmware: &[u8]) -> Result<Self, Error> {
        let folder = tempfile::Builder::new().prefix("haltere-").tempdir();
        let folder = Self(folder.map_err(Error::file(std::env::temp_dir()))?);
        folder.write("firmware.elf", firmware)?;
        Ok(folder)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), Error> {
        std::fs::write(self.path(name), contents).map_err(Error::file(self.path(name)))
    }

    /// Gives a file a short name here, which no emulator's option syntax can misread.
    pub fn link(&self, name: &str, target: &Path) -> Result<(), Error> {
        std::os::unix::fs::symlink(target, self.path(name)).map_err(Error::file(self.path(name)))
    }
}

pub(crate) struct Emulator {
    pub child: Child,
    folder: Option<Folder>,
    log: File,
    /// Dropping it ends the thread that started the child.
    _starter: mpsc::Sender<()>,
}

impl Emulator {
    /// Starts `command` in `folder`. On Linux, it dies with this process, however that ends.
    /// Its errors are kept for [`ended`](Self::ended), and its output too if `log_output`.
    pub fn start(mut command: Command, folder: Folder, log_output: bool) -> Result<Self, Error> {
        let log = tempfile::tempfile_in(folder.0.path()).map_err(Error::file(folder.0.path()))?;
        command.current_dir(folder.0.path()).stderr(log.try_clone().map_err(Error::Lost)?);
        if log_output {
            command.stdout(log.try_clone().map_err(Error::Lost)?);
        }
        #[cfg(target_os = "linux")]
        die_with_parent(&mut command);
        let program = command.get_program().to_string_lossy().into();
        // The kernel ties the child to the thread that starts it, which the caller's may not outlive.
        let ((give, started), (_starter, stay)) = (mpsc::channel(), mpsc::channel());
        let thread = std::thread::Builder::new().spawn(move || {
            _ = give.send(command.spawn());
            // It holds the child's ends of the pipes, which would hide the child's death.
            drop(command);
            _ = stay.recv();
        });
        let child = thread.and_then(|_| started.recv().map_err(io::Error::other)?);
        let child = child.map_err(|source| Error::Emulator { program, source })?;
        Ok(Self { child, folder: Some(folder), log, _starter })
    }

    /// A file in its folder, while that is there.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.as_ref().map(|folder| folder.path(name)).unwrap_or_default()
    }

    /// Removes the folder, once the emulator has read it, so that a kill leaves no litter.
    pub fn tidy(&mut self) {
        self.folder = None;
    }

    /// The error for an emulator that has gone, with its last words.
    pub fn ended(&self) -> io::Error {
        let log =
            (&self.log).rewind().and_then(|()| io::read_to_string(&self.log)).unwrap_or_default();
        let last = log.lines().rfind(|line| !line.trim().is_empty());
        io::Error::other(format!("the emulator ended ({})", last.unwrap_or("with no message")))
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[cfg(target_os = "linux")]
fn die_with_parent(command: &mut Command) {
    use std::os::unix::process::{CommandExt, parent_id};
    let parent = std::process::id();
    let ask = move || {
        // SAFETY: this `prctl` takes only numbers.
        let asked = unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) } == 0;
        // The parent may have died before the request was made.
        if asked && parent_id() == parent { Ok(()) } else { Err(io::ErrorKind::Other.into()) }
    };
    // SAFETY: the closure makes two system calls and allocates nothing, so it may run after `fork`.
    unsafe { command.pre_exec(ask) };
}
