//! Proves, once, that a program stays inside its memory. The kernels rely on it.

use crate::features::{QUANTISED, TENSOR};
use crate::format::layout::{self, CURVE_PIECES, INTEGER_CURVE_PIECES};
use crate::format::{Address, Header, Instruction, MAX_TEST_STEPS, Space, Span, Window};
use crate::{Features, LoadError};

/// The sizes of the three spaces, in words.
pub(crate) struct Bounds([u32; 3]);

impl Bounds {
    pub(crate) fn new(header: &Header, constants_len: usize) -> Self {
        Self([header.scratch_len, constants_len as u32, header.observation_len])
    }

    pub(crate) fn without_observation(&self) -> Self {
        Self([self.0[0], self.0[1], 0])
    }

    fn holds(&self, span: Span) -> bool {
        self.0.get(span.start.space_index()).is_some_and(|&len| span.end() <= len)
    }

    fn holds_in(&self, span: Span, space: Space) -> bool {
        span.len == 0 || span.start.is_in(space) && self.holds(span)
    }

    /// Whether all of `writes` and `reads` are in bounds and not empty, and each of `writes` is
    /// scratch memory that no other span touches.
    #[inline(never)]
    fn allows(&self, writes: &[Span], reads: &[Span]) -> bool {
        let all = || writes.iter().chain(reads);
        all().all(|&span| span.len > 0 && self.holds(span))
            && writes.iter().all(|&written| {
                written.start.is_in(Space::Scratch)
                    && all().filter(|span| span.overlaps(written)).count() == 1
            })
    }

    pub(crate) fn check_header(&self, header: &Header) -> Result<(), LoadError> {
        let (action, applied) = (header.action, header.applied_action);
        let test_len = header.observation_len.saturating_add(action.len);
        let in_scratch = [action, applied, header.hidden.span(), header.preferences];
        let sound = self.0.iter().all(|&len| len < Address::LIMIT)
            && header.observation_len > 0
            && action.len > 0
            && header.state_len <= header.scratch_len
            && in_scratch.iter().all(|&span| self.holds_in(span, Space::Scratch))
            && (applied.len == 0 || applied.len == action.len && applied.end() <= header.state_len)
            && self.holds_in(header.commands, Space::Constants)
            && header.commands.len.is_multiple_of(action.len)
            && self.holds_in(header.tests, Space::Constants)
            && header.tests.len.is_multiple_of(test_len)
            && header.tests.len <= test_len.saturating_mul(MAX_TEST_STEPS);
        sound.then_some(()).ok_or(LoadError::Header)
    }

    pub(crate) fn check_program(
        &self,
        mut program: &[u32],
        needs: Features,
    ) -> Result<(), LoadError> {
        let mut index = 0;
        while !program.is_empty() {
            Instruction::decode(&mut program)
                .filter(|instruction| needs.contains(instruction.needs()))
                .filter(|&instruction| self.is_sound(instruction))
                .ok_or(LoadError::Instruction { index })?;
            index += 1;
        }
        Ok(())
    }

    /// Sizes saturate, so one that overflows is out of bounds, and one with a zero factor is empty.
    fn is_sound(&self, instruction: Instruction) -> bool {
        match instruction {
            Instruction::Dense(op) => self.allows(
                &[op.out.span(op.outputs.saturating_mul(op.rows))],
                &[
                    op.input.span(op.inputs.saturating_mul(op.rows)),
                    op.weights.span(layout::float_layer_len(op.inputs, op.outputs)),
                ],
            ),
            Instruction::ReluDense(op) => self.allows(
                &[op.out.span(op.outputs), op.work.span(op.inputs.saturating_mul(2))],
                &[
                    op.input.span(op.inputs),
                    op.weights.span(layout::float_layer_len(op.inputs, op.outputs)),
                ],
            ),
            Instruction::Curve(op) => self.allows(
                &[op.out.span(op.input.len)],
                &[op.input, op.table.span(4 * CURVE_PIECES as u32)],
            ),
            Instruction::Unary(op) => self.allows(&[op.out.span(op.input.len)], &[op.input]),
            Instruction::Binary(op) => self.allows(
                &[op.out.span(product(op.shape))],
                &[op.a.extent(op.shape), op.b.extent(op.shape)],
            ),
            Instruction::Move(op) => {
                let out = op.out.extent(op.shape);
                (1..=out.len).contains(&product(op.shape))
                    && self.allows(&[out], &[op.input.extent(op.shape)])
            }
            Instruction::Reduce(op) => self.allows(
                &[op.out.span(op.shape[0].saturating_mul(op.shape[2]))],
                &[op.input.span(product(op.shape))],
            ),
            Instruction::RequireFinite(op) if QUANTISED => self.allows(&[], &[op.input]),
            Instruction::Quantize(op) if QUANTISED => {
                let scales = op.scales.span(op.input.len.saturating_mul(2));
                op.shift < 16
                    && op.scales.is_in(Space::Constants)
                    && self.allows(&[op.out.span(op.input.len.div_ceil(2))], &[op.input, scales])
            }
            Instruction::Dequantize(op) if QUANTISED => {
                let scales = op.scales.span(op.input.len.saturating_mul(2));
                op.input.start.is_in(Space::Scratch)
                    && op.scales.is_in(Space::Constants)
                    && self.allows(&[op.out.span(op.input.len)], &[op.input, scales])
            }
            Instruction::IntegerDense(op) if QUANTISED => {
                let couple = layout::integer_couple_len(op.pairs, op.width, op.finish);
                let weights = op.weights.span(couple.saturating_mul(op.outputs / 2));
                let lead = layout::integer_input_lead(op.pairs);
                let input = op.input.back(lead).span(op.pairs.saturating_add(lead));
                let table_len = if op.finish.has_table() { INTEGER_CURVE_PIECES as u32 } else { 1 };
                op.outputs % 2 == 0
                    && op.shift < 16
                    && op.input.is_in(Space::Scratch)
                    && self.allows(
                        &[op.out.span(op.finish.out_len(op.outputs))],
                        &[input, weights, op.table.span(table_len)],
                    )
            }
            Instruction::Select(op) if TENSOR => self.allows(
                &[op.out.span(product(op.shape))],
                &[op.condition, op.a, op.b].map(|view| view.extent(op.shape)),
            ),
            Instruction::MatMul(op) if TENSOR => {
                let (a, b) = (op.a.extent(op.shape), op.b.extent(op.shape));
                (1..=a.len.max(b.len)).contains(&op.shape[2])
                    && self.allows(&[op.out.span(op.shape[0].saturating_mul(op.shape[1]))], &[a, b])
            }
            Instruction::Lookup(op) if TENSOR => self.allows(
                &[op.out.span(op.indices.len.saturating_mul(op.width))],
                &[op.indices, op.table.span(op.rows.saturating_mul(op.width))],
            ),
            Instruction::Conv(op) if TENSOR => {
                let (height, width) = (&op.height, &op.width);
                let input_shape = [op.channels, height.input, width.input];
                let patch = product([op.channels, height.kernel, width.kernel]);
                let out = op.out.span(product([height.output, width.output, op.outputs]));
                let weights = op.weights.span(layout::float_layer_len(patch, op.outputs));
                is_sound_window(height)
                    && is_sound_window(width)
                    && self.allows(
                        &[out, op.work.span(patch)],
                        &[op.input.extent(input_shape), weights],
                    )
            }
            _ => false,
        }
    }
}

fn product(shape: [u32; 3]) -> u32 {
    shape.into_iter().fold(1, u32::saturating_mul)
}

/// Whether no position under the window can overflow.
fn is_sound_window(window: &Window) -> bool {
    let reach = (window.output.saturating_mul(window.stride))
        .saturating_add(window.kernel.saturating_mul(window.dilation));
    window.input > 0 && reach.max(window.pad_before).max(window.input) < Address::LIMIT
}
