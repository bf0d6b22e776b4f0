//! Proves, once, that a program stays inside its memory. The kernels rely on it.

use crate::features::{LEGGED, QUANTIZED, TENSOR};
use crate::format::layout::{self, CURVE_PIECES, INTEGER_CURVE_PIECES};
use crate::format::{Address, Header, Instruction, MAX_TEST_STEPS, Space, Span, Window};
use crate::kernel::keep_rolled;
use crate::{Features, LoadError};

/// Bytes in a channel with no name, unit, safe value or rate.
const LEAST_CHANNEL_LEN: u32 = 13;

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

    #[inline(never)]
    fn holds_in(&self, span: Span, space: Space) -> bool {
        span.len == 0 || span.start.is_in(space) && self.holds(span)
    }

    /// Whether all of `writes` and `reads` are in bounds and not empty, and each of `writes` is
    /// scratch memory that no other span touches.
    #[inline(never)]
    fn allows(&self, writes: &[Span], reads: &[Span]) -> bool {
        for (index, &span) in writes.iter().chain(reads).enumerate() {
            let is_written = index < writes.len();
            if span.len == 0 || !self.holds(span) || is_written && !span.start.is_in(Space::Scratch)
            {
                return false;
            }
            for &written in writes.iter().take(index) {
                keep_rolled();
                if span.overlaps(written) {
                    return false;
                }
            }
        }
        true
    }

    pub(crate) fn check_header(&self, header: &Header) -> Result<(), LoadError> {
        let (action, applied) = (header.action, header.applied_action);
        let sections = &header.sections;
        let test_len = header.observation_len.saturating_add(action.len);
        let in_scratch = [action, applied, header.hidden.span(), header.preferences];
        let sound = self.0.iter().all(|&len| len < Address::LIMIT)
            && header.observation_len > 0
            && action.len > 0
            && header.observation_len
                <= sections.actions.saturating_sub(sections.observations) / LEAST_CHANNEL_LEN
            && action.len <= sections.labels.saturating_sub(sections.actions) / LEAST_CHANNEL_LEN
            && header.state_len <= header.scratch_len
            && in_scratch
                .iter()
                .inspect(|_| keep_rolled())
                .all(|&span| self.holds_in(span, Space::Scratch))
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
        loop {
            match Instruction::decode(&mut program) {
                Some(Instruction::Return(_)) if program.is_empty() => return Ok(()),
                Some(next) if needs.contains(next.needs()) && self.is_sound(next) => index += 1,
                _ => return Err(LoadError::Instruction { index }),
            }
        }
    }

    /// Sizes saturate, so one that overflows is out of bounds, and one with a zero factor is empty.
    fn is_sound(&self, instruction: Instruction) -> bool {
        use Space::{Constants, Scratch};
        let layer = |weights: Address, inputs, outputs| {
            weights.within(Constants, layout::float_layer_len(inputs, outputs))
        };
        match instruction {
            Instruction::Dense(op) => self.allows(
                &[op.out.span(times(op.outputs, op.rows))],
                &[
                    op.input.span(times(op.inputs, op.rows)),
                    layer(op.weights, op.inputs, op.outputs),
                ],
            ),
            Instruction::ReluDense(op) => self.allows(
                &[op.out.span(op.outputs), op.work.span(times(op.inputs, 2))],
                &[op.input.within(Scratch, op.inputs), layer(op.weights, op.inputs, op.outputs)],
            ),
            Instruction::Curve(op) => self.allows(
                &[op.out.span(op.input.len)],
                &[op.input, op.table.within(Constants, 4 * CURVE_PIECES as u32)],
            ),
            Instruction::Rescale(op) => self.allows(
                &[op.out.span(op.input.len)],
                &[op.input, op.terms.within(Constants, times(op.input.len, 5))],
            ),
            Instruction::Unary(op) => self.allows(&[op.out.span(op.input.len)], &[op.input]),
            Instruction::Binary(op) => self.allows(
                &[op.out.span(product(&op.shape))],
                &[op.a.extent(&op.shape), op.b.extent(&op.shape)],
            ),
            Instruction::Move(op) => {
                let out = op.out.extent(&op.shape);
                (1..=out.len).contains(&product(&op.shape))
                    && self.allows(&[out], &[op.input.extent(&op.shape)])
            }
            Instruction::Reduce(op) => self.allows(
                &[op.out.span(times(op.shape[0], op.shape[2]))],
                &[op.input.span(product(&op.shape))],
            ),
            Instruction::Derive(op) if LEGGED => {
                self.allows(&[op.out], &[op.input, op.phases, op.count.span(1)])
            }
            Instruction::RequireFinite(op) if QUANTIZED => self.allows(&[], &[op.input]),
            Instruction::Quantize(op) if QUANTIZED => {
                let scales = op.scales.within(Constants, times(op.input.len, 2));
                op.shift < 16
                    && self.allows(&[op.out.span(op.input.len.div_ceil(2))], &[op.input, scales])
            }
            Instruction::Dequantize(op) if QUANTIZED => {
                let Span { start, len } = op.input;
                self.allows(
                    &[op.out.span(len)],
                    &[start.within(Scratch, len), op.scales.within(Constants, times(len, 2))],
                )
            }
            Instruction::IntegerDense(op) if QUANTIZED => {
                let couple = layout::integer_couple_len(op.pairs, op.width, op.finish);
                let weights = op.weights.within(Constants, times(couple, op.outputs() / 2));
                let lead = layout::integer_input_lead(op.pairs);
                let input = op.input.back(lead).within(Scratch, op.pairs.saturating_add(lead));
                let table_len = if op.finish.has_table() { INTEGER_CURVE_PIECES as u32 } else { 1 };
                op.shift < 16
                    && op.outputs().is_multiple_of(op.block.outputs())
                    && self
                        .allows(&[op.out], &[input, weights, op.table.within(Constants, table_len)])
            }
            Instruction::Select(op) if TENSOR => self.allows(
                &[op.out.span(product(&op.shape))],
                &[&op.condition, &op.a, &op.b].map(|view| view.extent(&op.shape)),
            ),
            Instruction::MatMul(op) if TENSOR => {
                let (a, b) = (op.a.extent(&op.shape), op.b.extent(&op.shape));
                (1..=a.len.max(b.len)).contains(&op.shape[2])
                    && self.allows(&[op.out.span(times(op.shape[0], op.shape[1]))], &[a, b])
            }
            Instruction::Lookup(op) if TENSOR => self.allows(
                &[op.out.span(times(op.indices.len, op.width))],
                &[op.indices, op.table.span(times(op.rows, op.width))],
            ),
            Instruction::Conv(op) if TENSOR => {
                let (height, width) = (&op.height, &op.width);
                let input = op.input.extent(&[op.channels, height.input, width.input]);
                let patch = product(&[op.channels, height.kernel, width.kernel]);
                let out = op.out.span(product(&[height.output, width.output, op.outputs]));
                is_sound_window(height)
                    && is_sound_window(width)
                    && self.allows(
                        &[out, op.work.span(patch)],
                        &[input, layer(op.weights, patch, op.outputs)],
                    )
            }
            _ => false,
        }
    }
}

#[inline(never)]
fn times(a: u32, b: u32) -> u32 {
    a.saturating_mul(b)
}

#[inline(never)]
fn product(&[a, b, c]: &[u32; 3]) -> u32 {
    times(times(a, b), c)
}

/// Whether no position under the window can overflow.
fn is_sound_window(window: &Window) -> bool {
    let reach =
        times(window.output, window.stride).saturating_add(times(window.kernel, window.dilation));
    window.input > 0 && reach.max(window.pad_before).max(window.input) < Address::LIMIT
}
