//! A program with its ports, rewritten step by step on its way to an image.

mod by_constants;
mod fuse;
mod uses;

pub(crate) use uses::Dataflow;

use crate::Error;
use crate::program::{Buffer, Op, Place, Ports, Program, Slice, Step, View};
use haltere_runtime::format::Encoding;

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) program: Program,
    /// Its observation is a whole buffer that no stage writes: the caller's own slice.
    pub(crate) ports: Ports,
    pub(crate) hidden_encoding: Encoding,
    pub(crate) hidden_step: f32,
    pub(crate) integer_action_scale: f32,
}

impl Plan {
    pub(crate) fn new(program: &Program, ports: &Ports) -> Result<Self, Error> {
        let mut plan = Self {
            program: program.without_steps(),
            ports: ports.clone(),
            hidden_encoding: Encoding::Float,
            hidden_step: 1.0,
            integer_action_scale: 1.0,
        };
        for step in &program.steps {
            plan.take_step(&step.label, &step.op)?;
        }
        plan.borrow_observation();
        plan.keep_results_in_scratch();
        plan.drop_unused();
        Ok(plan)
    }

    fn take_step(&mut self, label: &str, op: &Op) -> Result<(), Error> {
        if op.out_len() == 0 {
            return Ok(());
        }
        if let Op::Dense { layer, .. } | Op::Conv { layer, .. } = op
            && !layer.weights.iter().chain(&layer.bias).all(|weight| weight.is_finite())
        {
            return Err(Error::NonFiniteWeight { label: label.into() });
        }
        let work = match op {
            // The runtime asks that the two views' whole extents be apart.
            Op::Copy { out, input, shape } if out.start.buffer == input.start.buffer => {
                let between = View::contiguous(self.program.scratch(op.out_len()), shape);
                let copy = |out, input| Op::Copy { out, input, shape: shape.clone() };
                self.take_step(label, &copy(between.clone(), input.clone()))?;
                copy(out.clone(), between)
            }
            _ => op.clone(),
        };
        self.program.push(label, work);
        Ok(())
    }

    /// Copies the observation in only if the program treats its buffer as more than that.
    fn borrow_observation(&mut self) {
        let given = self.ports.observation;
        let is_whole = matches!(self.program.buffers[given.start.buffer.0], Buffer::Scratch(len) if len == given.len);
        if !is_whole || !Dataflow::new(self).writers(given.start).is_empty() {
            self.ports.observation = self.program.scratch(given.len).take(given.len);
            self.program.steps.insert(0, copy("observation", given.start, self.ports.observation));
        }
    }

    fn keep_results_in_scratch(&mut self) {
        let Ports { action, hidden, preferences, .. } = self.ports;
        let mut keep = |slice: Slice| {
            let buffer = slice.start.buffer;
            if buffer != self.ports.observation.start.buffer
                && !matches!(self.program.buffers[buffer.0], Buffer::Constant(_))
            {
                return slice;
            }
            let out = self.program.scratch(slice.len);
            self.program.steps.push(copy("result", out, slice));
            out.take(slice.len)
        };
        let results = (keep(action), hidden.map(&mut keep), preferences.map(&mut keep));
        (self.ports.action, self.ports.hidden, self.ports.preferences) = results;
    }

    /// The slices that must hold their values when the step ends.
    pub(crate) fn results(&self) -> impl Iterator<Item = Slice> {
        [Some(self.ports.action), self.ports.hidden, self.ports.preferences].into_iter().flatten()
    }

    /// Drops every stage that no result depends on, in this step or through state in a later one.
    pub(crate) fn drop_unused(&mut self) {
        let flow = Dataflow::new(self);
        let mut needed = vec![false; self.program.steps.len()];
        let mut seen = vec![false; self.program.buffers.len()];
        let mut pending: Vec<Place> = self.results().map(|slice| slice.start).collect();
        while let Some(place) = pending.pop() {
            if !std::mem::replace(&mut seen[place.buffer.0], true) {
                for &writer in flow.writers(place) {
                    needed[writer] = true;
                    pending.extend(self.program.steps[writer].op.reads());
                }
            }
        }
        let mut needed = needed.into_iter();
        self.program.steps.retain(|_| needed.next() == Some(true));
    }
}

fn copy(label: &str, out: Place, input: Slice) -> Step {
    let shape = vec![input.len];
    let (out, input) = (View::contiguous(out, &shape), View::contiguous(input.start, &shape));
    Step { label: label.into(), op: Op::Copy { out, input, shape } }
}
