//! Stepping an image in this process.

use haltere_api::refusal;
use haltere_backend::Runner;
use haltere_runtime::Range;
use pyo3::prelude::*;

use crate::call::exception;
use crate::image::Image;
use crate::observation::{Layout, append, no_action};

/// The most numbers that a batch holds for its environments' memory and rows.
const MOST_BATCH_LEN: usize = 1 << 29;

/// Steps an image, with the bits of the chip and no guard.
#[pyclass(module = "haltere")]
pub struct Policy {
    runner: Runner,
    layout: Layout,
    observation: Vec<f32>,
    action: Vec<f32>,
}

#[pymethods]
impl Policy {
    #[new]
    fn new(image: &Image) -> Self {
        let layout = Layout::new(image.0.image());
        Self {
            runner: image.0.runner(),
            observation: Vec::new(),
            action: vec![0.0; layout.actions],
            layout,
        }
    }

    /// Return the action for one raw observation: an array, or a dict for a Dict space.
    fn step<'py>(&mut self, observation: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.layout.read(observation, None, &mut self.observation)?;
        self.layout.check_finite(&self.observation, false)?;
        self.runner.step(&self.observation, &mut self.action).map_err(no_action)?;
        self.layout.give(observation.py(), &self.action, None)
    }

    /// Clear its memory and history, as when an episode starts.
    fn reset(&mut self) {
        self.runner.reset();
    }

    /// Say what reached the plant in place of the last action.
    fn set_applied(&mut self, action: &Bound<PyAny>) -> PyResult<()> {
        let mut values = Vec::new();
        append(action, &mut values)?;
        if values.len() != self.action.len() || values.iter().any(|value| !value.is_finite()) {
            return Err(exception(refusal!("an action is {} finite numbers", self.action.len())));
        }
        self.runner.with_policy(|policy| policy.set_applied(&values));
        Ok(())
    }

    #[getter]
    fn saturated(&self) -> bool {
        self.runner.range() == Range::Saturated
    }
}

/// Steps an image for many environments, each with its own memory.
#[pyclass(module = "haltere")]
pub struct BatchPolicy {
    runner: Runner,
    layout: Layout,
    #[pyo3(get)]
    count: usize,
    states: Vec<f32>,
    observations: Vec<f32>,
}

#[pymethods]
impl BatchPolicy {
    #[new]
    fn new(image: &Image, count: usize) -> PyResult<Self> {
        let (layout, state_len) = (Layout::new(image.0.image()), image.0.image().state_len());
        let most = MOST_BATCH_LEN / (state_len + layout.width() + layout.actions);
        if !(1..=most).contains(&count) {
            return Err(exception(refusal!(
                "a batch of this policy has from 1 to {most} environments"
            )));
        }
        let states = vec![0.0; count * state_len];
        Ok(Self { runner: image.0.runner(), layout, count, states, observations: Vec::new() })
    }

    /// Return a row of actions for each row of observations.
    fn step<'py>(&mut self, observations: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let Self { runner, layout, count, states, observations: rows } = self;
        layout.read(observations, Some(*count), rows)?;
        layout.check_finite(rows, true)?;
        let (mut actions, len) = (vec![0.0; *count * layout.actions], runner.image().state_len());
        let pairs = rows.chunks(layout.width()).zip(actions.chunks_mut(layout.actions));
        let stepped = observations.py().detach(|| {
            // Every environment steps, so that one's fault leaves the others in time.
            let results = pairs.enumerate().map(|(index, (row, action))| {
                let state = &mut states[index * len..][..len];
                runner.set_state(state);
                let result = runner.step(row, action).map(drop);
                state.copy_from_slice(runner.state());
                result
            });
            results.fold(Ok(()), Result::and)
        });
        stepped.map_err(no_action)?;
        layout.give(observations.py(), &actions, Some(*count))
    }

    /// Clear the memory of the environments where `done` is true, or of all.
    #[pyo3(signature = (done=None))]
    fn reset(&mut self, done: Option<&Bound<PyAny>>) -> PyResult<()> {
        let mut flags = Vec::new();
        match done {
            Some(done) => drop(append(done, &mut flags)?),
            None => flags.resize(self.count, 1.0),
        }
        if flags.len() != self.count || flags.iter().any(|flag| ![0.0, 1.0].contains(flag)) {
            return Err(exception(refusal!(
                "`done` must be true or false for each of {} environments",
                self.count
            )));
        }
        let states = self.states.chunks_mut(self.runner.image().state_len().max(1));
        states.zip(flags).filter(|(_, flag)| *flag == 1.0).for_each(|(state, _)| state.fill(0.0));
        Ok(())
    }
}
