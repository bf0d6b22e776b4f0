//! A task: built in, or a live Gymnasium object.

use std::sync::{Arc, Mutex, PoisonError};

use haltere_api::Interface;
use haltere_sim::{Outcome, SUCCESS};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde_json::json;

use crate::call::{self, call_back, exception};
use crate::spec::Spec;

#[pyclass(frozen, module = "haltere._native")]
pub struct Task(pub haltere_api::Task);

#[pymethods]
impl Task {
    #[new]
    fn new(name: &str, settings: Vec<String>) -> PyResult<Self> {
        haltere_api::Task::new(name, &settings).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn live(py: Python, id: &str, answer: Py<PyAny>) -> PyResult<Self> {
        let answer = Arc::new(move |request: &[u8]| {
            let reply = call_back(|py| {
                let reply = answer.bind(py).call1((PyBytes::new(py, request),))?;
                Ok(reply.cast::<PyBytes>()?.as_bytes().to_vec())
            });
            reply.ok_or_else(|| "the environment raised an exception".into())
        });
        call::run(py, || Ok(haltere_api::Task::from_gymnasium(id, answer)?)).map(Self)
    }

    #[staticmethod]
    fn names() -> Vec<&'static str> {
        haltere_api::Task::names().collect()
    }

    fn with_faults(&self, faults: Vec<String>) -> PyResult<Self> {
        self.0.clone().with_faults(&faults).map(Self).map_err(exception)
    }

    fn spec(&self) -> Spec {
        Spec(haltere_api::Spec::from_interface(&self.0.enforced()))
    }

    fn json(&self) -> String {
        let Interface { observations, actions, period_us } = self.0.interface();
        let (time_limit, solved_at, caveat) =
            (self.0.time_limit(), self.0.solved_at(), self.0.caveat());
        let description = json!({
            "observations": observations,
            "actions": actions,
            "period_us": period_us,
            "time_limit": time_limit,
            "solved_at": solved_at,
            "caveat": caveat,
        });
        description.to_string()
    }
}

/// Copies of a task that restart by themselves.
#[pyclass(frozen, module = "haltere._native")]
pub struct Batch(Mutex<haltere_sim::Batch>);

type Array<'py, T> = Bound<'py, PyArray1<T>>;
type Stepped<'py> =
    (Array<'py, f32>, Array<'py, f64>, Array<'py, bool>, Array<'py, bool>, Vec<(usize, bool)>);

#[pymethods]
impl Batch {
    #[new]
    fn new(task: &Task, count: usize, seed: u64) -> PyResult<Self> {
        task.0.batch(count, seed).map(|batch| Self(Mutex::new(batch))).map_err(exception)
    }

    fn observations<'py>(&self, py: Python<'py>) -> Array<'py, f32> {
        PyArray1::from_slice(
            py,
            self.0.lock().unwrap_or_else(PoisonError::into_inner).observations(),
        )
    }

    fn is_succeeding(&self, index: usize) -> Option<bool> {
        let batch = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Some((index < batch.count()).then(|| batch.verdict(index))?? == SUCCESS)
    }

    fn step<'py>(&self, py: Python<'py>, actions: PyReadonlyArray1<f32>) -> PyResult<Stepped<'py>> {
        let mut batch = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        batch.step(actions.as_slice()?).map_err(exception)?;
        let ended =
            |outcome| PyArray1::from_iter(py, batch.steps().iter().map(|it| it.outcome == outcome));
        let verdicts =
            batch.finished().iter().filter_map(|(at, it)| Some((*at, it.verdict? == SUCCESS)));
        Ok((
            PyArray1::from_slice(py, batch.next_observations()),
            PyArray1::from_iter(py, batch.steps().iter().map(|it| it.reward)),
            ended(Outcome::Terminated),
            ended(Outcome::Truncated),
            verdicts.collect(),
        ))
    }
}
