//! Where a simulated device keeps its flash.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use atomic_write_file::AtomicWriteFile;

use crate::{DeviceName, Error};

/// Long enough for a command that is just ending.
const LOCK_WAIT: Duration = Duration::from_secs(5);

/// What becomes of a simulated device's flash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// It starts blank and is thrown away, so any number of such devices can run at once.
    Temporary,
    /// It is kept under `HALTERE_HOME`, or else in the user's data folder.
    Kept,
    /// It is kept under this folder.
    In(PathBuf),
}

/// A device's flash file, which no other command can have while this lives.
pub(crate) struct FlashFile {
    pub path: PathBuf,
    pub file: File,
    _lock: File,
}

impl FlashFile {
    /// Replaces the contents with those of `source`, all at once.
    pub fn replace(&self, source: &Path) -> std::io::Result<()> {
        let mut file = AtomicWriteFile::open(&self.path)?;
        std::io::copy(&mut File::open(source)?, &mut file)?;
        file.commit()
    }
}

impl Storage {
    /// Opens the file, which is new and all zeros if there was none. The agent erases it as needed.
    pub(crate) fn open(&self, device: &DeviceName, len: u64) -> Result<Option<FlashFile>, Error> {
        let home = match self {
            Self::Temporary => return Ok(None),
            Self::In(folder) => folder.clone(),
            Self::Kept => match std::env::var_os("HALTERE_HOME").filter(|home| !home.is_empty()) {
                Some(home) => home.into(),
                None => dirs::data_dir().unwrap_or_default().join("haltere"),
            },
        };
        let folder = std::path::absolute(home.join("devices")).map_err(Error::file(&home))?;
        fs::create_dir_all(&folder).map_err(Error::file(&folder))?;
        let path = folder.join(format!("{}.flash", device.slug()));
        let _lock = lock(&path)?;
        let file = open_or_create(&path)?;
        if file.metadata().map_err(Error::file(&path))?.len() < len {
            file.set_len(len).map_err(Error::file(&path))?;
        }
        Ok(Some(FlashFile { path, file, _lock }))
    }
}

fn open_or_create(path: &Path) -> Result<File, Error> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path);
    file.map_err(Error::file(path))
}

fn lock(path: &Path) -> Result<File, Error> {
    let file = open_or_create(&path.with_extension("lock"))?;
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(Error::file(path)(error)),
            Err(_) if start.elapsed() > LOCK_WAIT => return Err(Error::InUse(path.into())),
            Err(_) => std::thread::sleep(Duration::from_millis(20)),
        }
    }
}
