//! A session that keeps its settings, logs, checkpoint, policy and report in a folder.

use std::fs::{self, File, TryLockError};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use haltere_api::OutputFile;
use haltere_sim::Task;

use super::logs::{CSV, EVENTS, Logs};
use super::summary::{Summary, UNSEEN_SEED};
use super::{Ending, Session, report};
use crate::nn::Archive;
use crate::{Error, Settings, Sources, export};

const SETTINGS: &str = "settings.toml";
const POLICY: &str = "policy.onnx";
const CHECKPOINT: &str = "checkpoint.bin";
const REPORT: &str = "report.html";
const FILES: [&str; 6] = [CHECKPOINT, POLICY, SETTINGS, CSV, EVENTS, REPORT];

/// What to do about a run that is already in the folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// Refuse to touch it.
    New,
    /// Replace it.
    Overwrite,
    /// Continue it from its checkpoint.
    Resume,
}

/// A [`Session`] and its folder, which no other run can use meanwhile.
pub struct Run {
    session: Session,
    folder: PathBuf,
    logs: Logs,
    _lock: File,
}

impl Run {
    /// Prepares a run. The folder is changed only once the settings are known to be good.
    pub fn open(
        task: &Task,
        sources: &Sources,
        folder: &Path,
        start: Start,
    ) -> Result<Self, Error> {
        let (session, lock) = if start == Start::Resume {
            if !folder.join(CHECKPOINT).is_file() {
                return Err(Error::NoCheckpoint(folder.into()));
            }
            let lock = lock(folder)?;
            (resume(task, sources, folder)?, lock)
        } else {
            let session = Session::new(task, Settings::new(task, sources)?)?;
            fs::create_dir_all(folder).map_err(Error::file("create", folder))?;
            let lock = lock(folder)?;
            for path in FILES.map(|name| folder.join(name)).iter().filter(|path| path.exists()) {
                if start == Start::New {
                    return Err(Error::RunExists(folder.into()));
                }
                fs::remove_file(path).map_err(Error::file("replace", path))?;
            }
            (session, lock)
        };
        let logs = Logs::create(folder, session.rows(), session.train_seconds())
            .map_err(Error::file("write logs in", folder))?;
        let mut run = Self { session, folder: folder.into(), logs, _lock: lock };
        run.checkpoint()?;
        run.write(SETTINGS, run.session.settings().to_toml(task.name()).as_bytes())?;
        Ok(run)
    }

    /// The run's state.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Trains until the run ends or `watch`, which is called about ten times a second, breaks.
    /// The best policy is written even if training fails.
    pub fn train(
        &mut self,
        watch: impl FnMut(&Session) -> ControlFlow<()>,
    ) -> Result<Summary, Error> {
        match self.supervise(watch) {
            Ok(ending) => {
                self.checkpoint()?;
                self.conclude(ending)
            }
            Err(error) => {
                // The first error is the one to report, whatever else it has broken.
                let _ = self.salvage(&error);
                Err(error)
            }
        }
    }

    fn supervise(
        &mut self,
        mut watch: impl FnMut(&Session) -> ControlFlow<()>,
    ) -> Result<Ending, Error> {
        let interval = Duration::from_secs_f64(self.session.settings().checkpoint_seconds);
        let mut due = Instant::now() + interval;
        loop {
            let ending = self.session.advance()?;
            self.logs
                .catch_up(self.session.rows())
                .map_err(Error::file("write logs in", &self.folder))?;
            let interrupted = watch(&self.session).is_break().then_some(Ending::Interrupted);
            if let Some(ending) = ending.or(interrupted) {
                return Ok(ending);
            }
            let now = Instant::now();
            if now >= due {
                self.checkpoint()?;
                if self.session.best().steps > 0 {
                    self.write_policy()?;
                }
                // A large replay buffer must not make saving the greater part of the run.
                due = Instant::now() + interval.max(9 * now.elapsed());
            }
        }
    }

    fn conclude(&self, ending: Ending) -> Result<Summary, Error> {
        self.write_policy()?;
        let (session, settings, best) =
            (&self.session, self.session.settings(), self.session.best());
        let unseen = best.policy.evaluate(session.task(), settings.eval_episodes, UNSEEN_SEED)?;
        let summary = Summary {
            task: session.task().name().into(),
            algorithm: settings.algorithm,
            seed: settings.seed,
            ending,
            steps: session.steps(),
            train_seconds: session.train_seconds(),
            cpu_seconds: session.cpu_seconds(),
            mean_return: best.mean_return,
            best_steps: best.steps,
            unseen_return: unseen.mean_return(),
            success_rate: unseen.success_rate(),
            faults: unseen.faults(),
            fault_note: unseen.describe_faults(session.task()),
            policy: self.folder.join(POLICY).display().to_string(),
        };
        self.write(REPORT, report::page(session, Ok(&summary))?.as_bytes())?;
        Ok(summary)
    }

    /// Keeps the best policy. The checkpoint keeps its sound learner, and is told of that policy,
    /// so that a resumed run cannot replace it with a worse one.
    fn salvage(&self, error: &Error) -> Result<(), Error> {
        self.write_policy()?;
        let mut archive = read_checkpoint(&self.folder)?;
        archive.put("best", self.session.best());
        self.write(CHECKPOINT, &archive.to_bytes())?;
        self.write(REPORT, report::page(&self.session, Err(error))?.as_bytes())
    }

    fn checkpoint(&mut self) -> Result<(), Error> {
        let mut archive = Archive::default();
        let task = self.session.task().name();
        archive.put("task", &task);
        archive.put("settings", &self.session.settings().to_toml(task));
        self.session.persist(&mut archive)?;
        self.write(CHECKPOINT, &archive.to_bytes())
    }

    fn write_policy(&self) -> Result<(), Error> {
        self.write(POLICY, &export(&self.session.best().policy, self.session.task())?)
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        replace_file(&self.folder, name, bytes)
    }
}

/// Writes a file so that a kill at any moment leaves either the old one or the new.
pub fn replace_file(folder: &Path, name: &str, bytes: &[u8]) -> Result<(), Error> {
    let path = folder.join(name);
    OutputFile::replace(&path, bytes).map_err(Error::file("write", &path))
}

fn lock(folder: &Path) -> Result<File, Error> {
    let file = File::open(folder).map_err(Error::file("open", folder))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::RunInUse(folder.into())),
        // Some network file systems have no locks, which is no reason not to train there.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}

fn read_checkpoint(folder: &Path) -> Result<Archive, Error> {
    let path = folder.join(CHECKPOINT);
    Archive::from_bytes(&fs::read(&path).map_err(Error::file("read", &path))?)
}

fn resume(task: &Task, sources: &Sources, folder: &Path) -> Result<Session, Error> {
    let mut archive = read_checkpoint(folder)?;
    let saved_task: String = archive.get("task")?;
    if saved_task != task.name() {
        return Err(Error::setting(
            format!("the run in {} is on {saved_task}, not {}", folder.display(), task.name()),
            format!("resume it on {saved_task}, or start a new run in another --out folder"),
        ));
    }
    // Edits to the folder's own settings file count too, or are refused: they are never dropped.
    let file =
        Some(folder.join(SETTINGS)).filter(|path| path.metadata().is_ok_and(|it| it.len() > 0));
    let layers = [&Sources { file, ..Sources::default() }, sources];
    let settings = Settings::resumed(task, &archive.get::<String>("settings")?, &layers)?;
    let mut session = Session::new(task, settings)?;
    session.persist(&mut archive)?;
    Ok(session)
}
