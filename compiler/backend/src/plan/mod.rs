//! A program on its way to an image: steps that map onto instructions, over buffers.

mod by_constants;
mod fuse;
mod uses;

pub(crate) use uses::Dataflow;

use crate::Error;
use crate::program::{Buffer, BufferId, Op, Place, Ports, Program, Slice, View, Weights};
use haltere_runtime::format::{Encoding, Finish, WeightWidth};

/// The work of one step of a [`Plan`].
#[derive(Clone, Debug)]
pub(crate) enum Work {
    Plain(Op),
    ReluDense {
        out: Place,
        input: Place,
        layer: Weights,
    },
    /// For each value: subtract, scale, add, and the two ends of a clip.
    Rescale {
        out: Place,
        input: Slice,
        terms: Vec<[f32; 5]>,
        divides: bool,
    },
    Quantize {
        out: Place,
        input: Slice,
        scales: Vec<[f32; 2]>,
        shift: u32,
    },
    IntegerDense {
        out: Place,
        input: Slice,
        layer: IntegerLayer,
    },
    Dequantize {
        out: Place,
        input: Place,
        scales: Vec<[f32; 2]>,
    },
}

/// An integer layer, packed as the runtime reads it.
#[derive(Clone, Debug)]
pub(crate) struct IntegerLayer {
    pub(crate) words: Vec<u32>,
    /// An even number.
    pub(crate) outputs: usize,
    pub(crate) width: WeightWidth,
    pub(crate) finish: Finish,
    pub(crate) table: Vec<u32>,
    pub(crate) shift: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub(crate) label: String,
    pub(crate) work: Work,
}

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) stages: Vec<Stage>,
    /// Its observation is a whole buffer that no stage writes: the caller's own slice.
    pub(crate) ports: Ports,
    pub(crate) hidden_encoding: Encoding,
    pub(crate) hidden_step: f32,
    pub(crate) integer_action_scale: f32,
}

impl Plan {
    pub(crate) fn new(program: &Program, ports: &Ports) -> Result<Self, Error> {
        let mut plan = Self {
            buffers: program.buffers.clone(),
            stages: Vec::new(),
            ports: ports.clone(),
            hidden_encoding: Encoding::Float,
            hidden_step: 1.0,
            integer_action_scale: 1.0,
        };
        for step in &program.steps {
            plan.push(&step.label, &step.op)?;
        }
        plan.borrow_observation();
        plan.keep_results_in_scratch();
        plan.drop_unused();
        Ok(plan)
    }

    pub(crate) fn scratch(&mut self, len: usize) -> Place {
        self.buffers.push(Buffer::Scratch(len));
        Place { buffer: BufferId(self.buffers.len() - 1), offset: 0 }
    }

    fn push(&mut self, label: &str, op: &Op) -> Result<(), Error> {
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
                let between = View::contiguous(self.scratch(op.out_len()), shape);
                let copy = |out, input| Op::Copy { out, input, shape: shape.clone() };
                self.push(label, &copy(between.clone(), input.clone()))?;
                Work::Plain(copy(out.clone(), between))
            }
            _ => Work::Plain(op.clone()),
        };
        self.stages.push(Stage { label: label.into(), work });
        Ok(())
    }

    /// Copies the observation in only if the program treats its buffer as more than that.
    fn borrow_observation(&mut self) {
        let given = self.ports.observation;
        let is_whole =
            matches!(self.buffers[given.start.buffer.0], Buffer::Scratch(len) if len == given.len);
        if !is_whole || !Dataflow::new(self).writers(given.start).is_empty() {
            self.ports.observation = self.scratch(given.len).take(given.len);
            self.stages.insert(0, copy("observation", given.start, self.ports.observation));
        }
    }

    fn keep_results_in_scratch(&mut self) {
        let Ports { action, hidden, preferences, .. } = self.ports;
        let mut keep = |slice: Slice| {
            let buffer = slice.start.buffer;
            if buffer != self.ports.observation.start.buffer
                && !matches!(self.buffers[buffer.0], Buffer::Constant(_))
            {
                return slice;
            }
            let out = self.scratch(slice.len);
            self.stages.push(copy("result", out, slice));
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
        let mut needed = vec![false; self.stages.len()];
        let mut seen = vec![false; self.buffers.len()];
        let mut pending: Vec<Place> = self.results().map(|slice| slice.start).collect();
        while let Some(place) = pending.pop() {
            if !std::mem::replace(&mut seen[place.buffer.0], true) {
                for &writer in flow.writers(place) {
                    needed[writer] = true;
                    pending.extend(self.stages[writer].work.reads());
                }
            }
        }
        let mut needed = needed.into_iter();
        self.stages.retain(|_| needed.next() == Some(true));
    }
}

fn copy(label: &str, out: Place, input: Slice) -> Stage {
    let shape = vec![input.len];
    let (out, input) = (View::contiguous(out, &shape), View::contiguous(input.start, &shape));
    Stage { label: label.into(), work: Work::Plain(Op::Copy { out, input, shape }) }
}
