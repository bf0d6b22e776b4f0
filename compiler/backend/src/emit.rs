//! Turns each stage of a plan into instructions with real addresses.

use crate::allocate::Allocation;
use crate::pack::{self, Constants};
use crate::plan::Plan;
use crate::program::{Buffer, BufferId, IntegerLayer, Op, Place, Slice, View, Window, positions};
use haltere_runtime::Features;
use haltere_runtime::format::layout::integer_couple_len;
use haltere_runtime::format::{self as code, Address, BlockWidth, Instruction, Space, Span};
use haltere_runtime::operator::BinaryOp;
use std::collections::HashMap;

pub(crate) struct Emitter<'a> {
    plan: &'a Plan,
    allocation: &'a Allocation,
    stored: HashMap<BufferId, Address>,
    label: String,
    pub(crate) constants: Constants,
    pub(crate) program: Vec<u8>,
    /// A line for each instruction; empty where the label is that of the one before.
    pub(crate) labels: String,
    pub(crate) needs: Features,
}

macro_rules! emit {
    ($emitter:ident, $name:ident { $($fields:tt)* }) => {{
        let fields = code::$name { $($fields)* };
        $emitter.push(Instruction::$name(&fields));
    }};
}

/// Labels are stored in flash, so long ones keep only their ends.
const LABEL_CHARS: usize = 24;

impl<'a> Emitter<'a> {
    pub(crate) fn run(plan: &'a Plan, allocation: &'a Allocation) -> Self {
        let mut emitter = Self {
            plan,
            allocation,
            stored: HashMap::new(),
            label: String::new(),
            constants: Constants::default(),
            program: Vec::new(),
            labels: String::new(),
            needs: Features::NONE,
        };
        let mut previous = None;
        for (stage, &temporary) in plan.program.steps.iter().zip(&allocation.temporaries) {
            if previous.replace(&stage.label) != Some(&stage.label) {
                let chars = stage.label.chars().filter(|char| !char.is_control());
                let cut = chars.clone().count().saturating_sub(LABEL_CHARS);
                emitter.label =
                    (cut > 0).then_some('…').into_iter().chain(chars.skip(cut)).collect();
            }
            emitter.op(&stage.op, Address::new(Space::Scratch, temporary as u32));
        }
        emit!(emitter, Return {});
        emitter
    }

    fn push(&mut self, instruction: Instruction) {
        let (opcode, fields) = instruction.encode();
        self.program.extend((opcode as u32).to_le_bytes());
        self.program.extend(fields);
        self.needs = self.needs | instruction.needs();
        self.labels += &std::mem::take(&mut self.label);
        self.labels.push('\n');
    }

    pub(crate) fn address(&mut self, place: Place) -> Address {
        let (space, start) = match &self.plan.program.buffers[place.buffer.0] {
            _ if place.buffer == self.plan.ports.observation.start.buffer => {
                (Space::Observation, 0)
            }
            Buffer::Constant(values) => {
                let start =
                    self.stored.entry(place.buffer).or_insert_with(|| self.constants.add(values));
                (Space::Constants, start.offset() as usize)
            }
            _ => (Space::Scratch, self.allocation.buffers[place.buffer.0]),
        };
        Address::new(space, (start + place.offset) as u32)
    }

    pub(crate) fn span(&mut self, slice: Slice) -> Span {
        self.address(slice.start).span(slice.len as u32)
    }

    fn view(&mut self, start: Place, strides: [isize; 3]) -> code::View {
        code::View { start: self.address(start), strides: strides.map(|stride| stride as i32) }
    }

    /// An instruction for each width of block that the layer has.
    fn integer_layer(&mut self, mut out: Place, input: Slice, layer: &IntegerLayer) {
        let IntegerLayer { width, finish, shift, .. } = *layer;
        let (mut words, mut left, pairs) =
            (&layer.words[..], layer.outputs as u32, input.len as u32);
        for &block in BlockWidth::ALL {
            let outputs = left - left % block.outputs();
            let out_len = finish.out_len(outputs) as usize;
            let (these, rest) =
                words.split_at((integer_couple_len(pairs, width, finish) * outputs / 2) as usize);
            if outputs > 0 {
                let weights = self.constants.add(these);
                let table =
                    if layer.table.is_empty() { weights } else { self.constants.add(&layer.table) };
                let (out, input) = (self.span(out.take(out_len)), self.address(input.start));
                emit!(
                    self,
                    IntegerDense { out, input, weights, pairs, width, block, finish, table, shift }
                );
            }
            (words, left, out) = (rest, left - outputs, out.skip(out_len));
        }
    }

    fn op(&mut self, op: &Op, temporary: Address) {
        let out = self.address(op.out());
        match op {
            Op::ReluDense { input, layer, .. } => emit!(
                self,
                ReluDense {
                    out,
                    input: self.address(*input),
                    weights: self.constants.add(&pack::float_layer(layer, |input| input)),
                    inputs: layer.inputs() as u32,
                    outputs: layer.outputs() as u32,
                    work: temporary,
                }
            ),
            Op::Rescale { input, terms, divides, .. } => emit!(
                self,
                Rescale {
                    out,
                    input: self.span(*input),
                    terms: self.constants.add(terms),
                    divides: u32::from(*divides)
                }
            ),
            Op::Quantize { input, scales, shift, .. } => {
                let input = self.span(*input);
                // The runtime has checked the observation; NaN from anywhere else would pass as zero.
                if !input.start.is_in(Space::Observation) {
                    emit!(self, RequireFinite { input });
                }
                emit!(
                    self,
                    Quantize { out, input, scales: self.constants.add(scales), shift: *shift }
                );
            }
            Op::IntegerDense { out, input, layer } => self.integer_layer(*out, *input, layer),
            Op::Dequantize { input, scales, .. } => emit!(
                self,
                Dequantize {
                    out,
                    input: self.span(input.take(scales.len())),
                    scales: self.constants.add(scales),
                }
            ),
            Op::Dense { input, rows, layer, .. } => emit!(
                self,
                Dense {
                    out,
                    input: self.address(*input),
                    weights: self.constants.add(&pack::float_layer(layer, |input| input)),
                    inputs: layer.inputs() as u32,
                    outputs: layer.outputs() as u32,
                    rows: *rows as u32,
                }
            ),
            Op::Conv { input, height, width, layer, .. } => {
                let taps = height.kernel * width.kernel;
                let channels = layer.inputs() / taps;
                let channels_last = |input| input % channels * taps + input / channels;
                emit!(
                    self,
                    Conv {
                        out,
                        input: self.view(input.start, [0, 1, 2].map(|axis| input.strides[axis])),
                        weights: self.constants.add(&pack::float_layer(layer, channels_last)),
                        channels: channels as u32,
                        outputs: layer.outputs() as u32,
                        height: window(height),
                        width: window(width),
                        work: temporary,
                    }
                );
            }
            Op::MatMul { a, b, rows, depth, columns, .. } => {
                emit!(
                    self,
                    MatMul {
                        out,
                        a: self.view(a.start, [a.strides[0], 0, a.strides[1]]),
                        b: self.view(b.start, [0, b.strides[1], b.strides[0]]),
                        shape: [*rows, *columns, *depth].map(|size| size as u32),
                    }
                );
            }
            Op::Curve { input, curve, .. } => {
                let table = curve.table();
                emit!(
                    self,
                    Curve {
                        out,
                        input: self.span(*input),
                        table: self.constants.add(&table.pieces),
                        scale: table.scale,
                        offset: table.offset,
                    }
                );
            }
            Op::Unary { input, op, .. } => {
                emit!(self, Unary { out, input: self.span(*input), op: *op })
            }
            Op::Binary { out, a, b, shape, op } => {
                for (shape, [out, mut a, mut b]) in
                    self.pieces(shape, [&View::contiguous(*out, shape), a, b])
                {
                    // The kernels are quickest with a contiguous first operand.
                    if matches!(op, BinaryOp::Add | BinaryOp::Mul) && a.strides[2] != 1 {
                        (a, b) = (b, a);
                    }
                    emit!(self, Binary { out: out.start, a, b, shape, op: *op });
                }
            }
            Op::Select { out, condition, a, b, shape } => {
                let views = [&View::contiguous(*out, shape), condition, a, b];
                for (shape, [out, condition, a, b]) in self.pieces(shape, views) {
                    emit!(self, Select { out: out.start, condition, a, b, shape });
                }
            }
            Op::Copy { out, input, shape } => {
                for (shape, [out, input]) in self.pieces(shape, [out, input]) {
                    emit!(self, Move { out, input, shape });
                }
            }
            Op::Reduce { input, outer, len, inner, op, .. } => emit!(
                self,
                Reduce {
                    out,
                    input: self.address(*input),
                    shape: [*outer, *len, *inner].map(|size| size as u32),
                    op: *op,
                }
            ),
            Op::Derive { input, count, derivation, .. } => {
                let [(before_first, first), (before_second, second)] = derivation.parts;
                // No span may be empty.
                let phases =
                    if derivation.phases.is_empty() { &[0.0] } else { &*derivation.phases };
                emit!(
                    self,
                    Derive {
                        out: out.span(op.out_len() as u32),
                        input: self.span(*input),
                        before_first: before_first as u32,
                        first,
                        before_second: before_second as u32,
                        second,
                        phases: self.constants.add(phases).span(phases.len() as u32),
                        count: self.address(*count),
                        stride: derivation.stride,
                        cycle: derivation.cycle,
                    }
                );
            }
            Op::Lookup { table, rows, width, indices, .. } => emit!(
                self,
                Lookup {
                    out,
                    table: self.address(*table),
                    rows: *rows as u32,
                    width: *width as u32,
                    indices: self.span(*indices),
                }
            ),
        }
    }

    /// Cuts views of any rank into views of three axes, after merging the axes that run on.
    fn pieces<const N: usize>(
        &mut self,
        shape: &[usize],
        views: [&View; N],
    ) -> Vec<([u32; 3], [code::View; N])> {
        let mut axes: Vec<(usize, [isize; N])> = Vec::new();
        for (axis, &size) in shape.iter().enumerate().filter(|(_, size)| **size != 1) {
            let strides = views.map(|view| view.strides[axis]);
            match axes.last_mut() {
                Some(outer) if outer.1 == strides.map(|stride| stride * size as isize) => {
                    *outer = (outer.0 * size, strides);
                }
                _ => axes.push((size, strides)),
            }
        }
        while axes.len() < 3 {
            axes.insert(0, (1, [0; N]));
        }
        let inner = axes.split_off(axes.len() - 3);
        let inner_shape = [0, 1, 2].map(|axis| inner[axis].0 as u32);
        let outer_shape: Vec<_> = axes.iter().map(|(size, _)| *size).collect();
        let starts: [Vec<usize>; N] = std::array::from_fn(|view| {
            let strides: Vec<_> = axes.iter().map(|(_, strides)| strides[view]).collect();
            positions(views[view].start.offset, &outer_shape, &strides)
        });
        let piece = |index: usize| {
            let views = std::array::from_fn(|view| {
                let start = Place { offset: starts[view][index], ..views[view].start };
                self.view(start, [0, 1, 2].map(|axis| inner[axis].1[view]))
            });
            (inner_shape, views)
        };
        (0..outer_shape.iter().product()).map(piece).collect()
    }
}

fn window(window: &Window) -> code::Window {
    code::Window {
        input: window.input as u32,
        output: window.output as u32,
        kernel: window.kernel as u32,
        stride: window.stride as u32,
        dilation: window.dilation as u32,
        pad_before: window.pad_before as u32,
    }
}
