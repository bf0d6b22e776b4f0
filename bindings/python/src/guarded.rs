//! The robot's control loop, for robots that run Python.

use std::time::Instant;

use haltere_api::{Guarded, GuardedOptions};
use pyo3::prelude::*;

use crate::call::exception;
use crate::image::Image;
use crate::observation::{Layout, append};

/// An image behind the robot's guard. It starts disarmed.
#[pyclass(module = "haltere")]
pub struct GuardedPolicy {
    guarded: Guarded,
    layout: Layout,
    observation: Vec<f32>,
    started: Instant,
    last_s: f64,
    /// Why the observation that disarmed it could not be read.
    unreadable: Option<String>,
}

/// On a clock that wraps.
fn microseconds(seconds: f64) -> u32 {
    (seconds * 1e6).round() as i64 as u32
}

#[pymethods]
impl GuardedPolicy {
    #[new]
    #[pyo3(signature = (image, *, safe=None, period_s=None))]
    fn new(image: &Image, safe: Option<&Bound<PyAny>>, period_s: Option<f64>) -> PyResult<Self> {
        let mut values = Vec::new();
        let safe = safe.map(|safe| append(safe, &mut values)).transpose()?.map(|_| values);
        let options =
            GuardedOptions { safe, period_us: period_s.map(|it| (it * 1e6).round() as u32) };
        Ok(Self {
            guarded: Guarded::new(&image.0, &options).map_err(exception)?,
            layout: Layout::new(image.0.image()),
            observation: Vec::new(),
            started: Instant::now(),
            last_s: 0.0,
            unreadable: None,
        })
    }

    /// Let the policy drive from the next step, and clear the fault.
    fn arm(&mut self) -> PyResult<()> {
        self.unreadable = None;
        self.guarded.arm().map_err(exception)
    }

    /// Stop the policy, and return the safe action.
    fn disarm<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.guarded.disarm();
        self.layout.give(py, self.guarded.action(), None)
    }

    /// Return what to command. Call it once a period. After a fault it returns the safe action.
    #[pyo3(signature = (observation, *, age_s=0.0, now_s=None))]
    fn step<'py>(
        &mut self,
        observation: &Bound<'py, PyAny>,
        age_s: f64,
        now_s: Option<f64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, was_armed) = (observation.py(), self.guarded.is_armed());
        let read = (!observation.is_none() && !age_s.is_nan() && now_s.is_none_or(f64::is_finite))
            .then(|| self.layout.read(observation, None, &mut self.observation));
        let now_s = now_s.unwrap_or_else(|| self.started.elapsed().as_secs_f64());
        // With no time to go by, the step is due, and has no reading.
        let now_s = if now_s.is_finite() { now_s } else { self.last_s + self.period_s() };
        self.last_s = now_s;
        // Further than that, a wrapping clock could take it for fresh.
        let sampled_us = microseconds(now_s - age_s.clamp(-2000.0, 2000.0));
        let reading = matches!(read, Some(Ok(()))).then_some((&self.observation[..], sampled_us));
        self.guarded.step(reading, microseconds(now_s));
        if let Some(Err(error)) = read.filter(|_| was_armed && !self.guarded.is_armed()) {
            self.unreadable = Some(error.value(py).to_string());
        }
        self.layout.give(py, self.guarded.action(), None)
    }

    #[getter]
    fn armed(&self) -> bool {
        self.guarded.is_armed()
    }

    #[getter]
    fn fault(&self) -> Option<String> {
        let (fault, channel) = self.guarded.fault()?;
        let detail = channel.or(self.unreadable.as_deref());
        Some(format!("{fault}{}", detail.map(|it| format!(" ({it})")).unwrap_or_default()))
    }

    #[getter]
    fn period_s(&self) -> f64 {
        f64::from(self.guarded.period_us()) / 1e6
    }

    #[getter]
    fn missed_deadlines(&self) -> u32 {
        self.guarded.statistics().missed_deadlines
    }
}
