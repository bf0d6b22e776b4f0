//! A device, and the calls that use one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use haltere::report;
use haltere_api::{
    Context, DeviceName, Error, ErrorKind, Event, FlashOptions, LearnOptions, LogSource, Mode,
    Result, RunOptions, Storage, Stored, refusal,
};
use numpy::{PyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::call::{self, exception, must_stop, now_and_then, watch};
use crate::image::Image;
use crate::task::Task;

#[pyclass(frozen, module = "haltere._native")]
pub struct Device {
    name: DeviceName,
    /// Empty once it is closed.
    open: Arc<Mutex<Option<haltere_api::Device>>>,
    /// Ends an `arm` that is under way, disarmed.
    cancel: Arc<AtomicBool>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Learning {
    steps: u32,
    seed: u64,
    from_scratch: bool,
    resume: bool,
    save: Option<bool>,
    episodes: u32,
    eval_every: Option<u32>,
    stop_at: Option<f64>,
    learner: Vec<String>,
}

fn lend<T>(
    open: &Mutex<Option<haltere_api::Device>>,
    name: &DeviceName,
    work: impl FnOnce(&mut haltere_api::Device) -> Result<T>,
) -> Result<T> {
    let problem = |state| Error::new(ErrorKind::Device, format!("{name} is {state}"));
    let mut open = open.try_lock().map_err(|_| problem("busy with another call"))?;
    work(open.as_mut().ok_or_else(|| problem("closed"))?).context(|| name)
}

impl Device {
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut haltere_api::Device) -> Result<T> + Send,
    ) -> PyResult<T> {
        call::run(py, || lend(&self.open, &self.name, work))
    }
}

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python, name: &str, temporary: bool) -> PyResult<Self> {
        let name: DeviceName = name.parse().map_err(|problem| exception(refusal!("{problem}")))?;
        let storage = if temporary { Storage::Temporary } else { Storage::Kept };
        let mut device = call::run(py, || haltere_api::connect(&name, &storage))?;
        let mut is_due = now_and_then();
        device.on_request(move || is_due() && must_stop());
        Ok(Self { name, open: Arc::new(Mutex::new(Some(device))), cancel: Arc::default() })
    }

    fn close(&self, py: Python) {
        self.cancel.store(true, Ordering::Relaxed);
        py.detach(|| drop(self.open.lock().unwrap_or_else(PoisonError::into_inner).take()));
    }

    /// With no image, it rolls back.
    fn flash(
        &self,
        py: Python,
        image: Option<&Image>,
        while_armed: bool,
        listener: Py<PyAny>,
    ) -> PyResult<(u32, u32, u32, bool)> {
        let (options, shown) = (FlashOptions { while_armed }, listener.clone_ref(py));
        let Stored { id, flash_bytes, slot_bytes, can_roll_back } = self.with(py, |device| {
            device.on_progress(move |done, total| {
                call::call_back(|py| shown.call_method1(py, "progress", (done, total)));
            });
            let stored = match image {
                Some(image) => haltere_api::flash(device, &image.0, options, watch(&listener)),
                None => haltere_api::roll_back(device, options, watch(&listener)),
            };
            device.on_progress(|_, _| {});
            stored
        })?;
        Ok((id, flash_bytes, slot_bytes, can_roll_back))
    }

    fn status(&self, py: Python) -> PyResult<String> {
        let status = self.with(py, haltere_api::status)?;
        let mut object = report::status_json(&status);
        if let Some(robot) = &status.robot {
            let channel = robot.faulty_channel().map(|it| format!(" ({it})")).unwrap_or_default();
            object["fault"] = robot.control.fault.map(|fault| format!("{fault}{channel}")).into();
            object["observations"] = robot.observations.clone().into();
            object["actions"] = robot.actions.clone().into();
        }
        Ok(object.to_string())
    }

    fn arm(&self, py: Python, mode: &str, listener: Py<PyAny>) -> PyResult<()> {
        let mode: Mode =
            serde_json::from_value(mode.into()).map_err(|error| exception(refusal!("{error}")))?;
        let (open, name, cancel) = (self.open.clone(), self.name.clone(), self.cancel.clone());
        let work = move || {
            lend(&open, &name, |device| {
                cancel.store(false, Ordering::Relaxed);
                haltere_api::arm(device, mode, &cancel, watch(&listener)).map(drop)
            })
        };
        call::run_aside(py, work, || {
            self.cancel.store(true, Ordering::Relaxed);
            true
        })
    }

    fn disarm(&self, py: Python) -> PyResult<()> {
        self.cancel.store(true, Ordering::Relaxed);
        call::run(py, || {
            let is_serial = matches!(self.name, DeviceName::Serial { .. });
            if is_serial && !self.open.try_lock().is_ok_and(|open| open.is_some()) {
                return haltere_api::disarm(&self.name);
            }
            drop(self.open.lock());
            lend(&self.open, &self.name, haltere_api::disarm_connected)
        })
    }

    fn log<'py>(
        &self,
        py: Python<'py>,
        learner: bool,
    ) -> PyResult<(Vec<String>, Bound<'py, PyArray1<f32>>)> {
        let source = if learner { LogSource::Learner } else { LogSource::Latest };
        let log = self.with(py, |device| haltere_api::log(device, source))?;
        Ok((log.columns, PyArray1::from_vec(py, log.rows.concat())))
    }

    fn forget(&self, py: Python) -> PyResult<()> {
        self.with(py, haltere_api::forget)
    }

    fn infer<'py>(
        &self,
        py: Python<'py>,
        image: &Image,
        rows: PyReadonlyArray2<f32>,
        listener: Py<PyAny>,
    ) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let (width, rows) =
            (rows.shape()[1].max(1), Vec::from_iter(rows.as_array().iter().copied()));
        let mut actions = Vec::new();
        self.with(py, |device| {
            device.reset();
            let take = |some: &[f32]| {
                actions.extend_from_slice(some);
                Ok(())
            };
            haltere_api::infer(device, &image.0, &mut rows.chunks(width), take, watch(&listener))
        })?;
        Ok(PyArray1::from_vec(py, actions))
    }

    fn run(
        &self,
        py: Python,
        image: Option<&Image>,
        task: &Task,
        episodes: u32,
        seed: u64,
        listener: Py<PyAny>,
    ) -> PyResult<String> {
        self.with(py, |device| {
            let (policy, options) = (image.map(|image| &*image.0), RunOptions { episodes, seed });
            let found = haltere_api::run(device, policy, &task.0, options, watch(&listener))?;
            found.faults.as_deref().map(|faults| watch(&listener)(Event::Note(faults)));
            let mut object = report::run_json(&found, &task.0, &self.name);
            object["returns"] =
                found.evaluation.episodes.iter().map(|it| it.total_reward).collect();
            Ok(object.to_string())
        })
    }

    fn learn(
        &self,
        py: Python,
        image: Option<&Image>,
        task: &Task,
        options: Learning,
        listener: Py<PyAny>,
    ) -> PyResult<String> {
        let Learning {
            steps,
            seed,
            from_scratch,
            resume,
            save,
            episodes,
            eval_every,
            stop_at,
            learner,
        } = options;
        let learner = haltere::parse_learner(&learner).map_err(exception)?;
        let options = LearnOptions {
            steps,
            seed,
            from_scratch,
            resume,
            save,
            episodes,
            eval_every,
            stop_at,
            learner,
        };
        self.with(py, |device| {
            let policy = image.map(|image| &*image.0);
            let found = haltere_api::learn(device, policy, &task.0, &options, watch(&listener))?;
            let mut object = report::learning_json(&found, &self.name);
            object["text"] = report::learning_text(&found, &self.name).into();
            found.saved.map(|_| object.to_string())
        })
    }
}
