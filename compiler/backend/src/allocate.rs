//! Places state and scratch buffers, so that those never live at once share memory.

use crate::plan::Plan;
use crate::program::Buffer;
use std::cmp::Reverse;

/// Offsets in words.
pub(crate) struct Allocation {
    /// For each buffer. Constants and unused buffers have zero.
    pub(crate) buffers: Vec<usize>,
    /// For each stage, of its temporary memory.
    pub(crate) temporaries: Vec<usize>,
    pub(crate) state_len: usize,
    pub(crate) scratch_len: usize,
}

/// Whether buffers may share memory. Calibration reads them all after the step.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reuse {
    Yes,
    No,
}

/// A request for `len` words from stage `first` to stage `last`.
#[derive(Clone, Copy, Default)]
struct Lifetime {
    len: usize,
    first: usize,
    last: usize,
}

pub(crate) fn allocate(plan: &Plan, reuse: Reuse) -> Allocation {
    let mut offsets = vec![0; plan.program.buffers.len() + plan.program.steps.len()];
    let mut state_len = 0;
    for (buffer, offset) in plan.program.buffers.iter().zip(&mut offsets) {
        if let Buffer::State(len) = buffer {
            *offset = state_len;
            state_len += len;
        }
    }
    let mut lifetimes: Vec<_> =
        lifetimes(plan).enumerate().filter(|(_, life)| life.len > 0).collect();
    lifetimes.sort_by_key(|(_, life)| Reverse(life.len));
    // Largest first, each in the lowest gap. `placed` stays sorted by offset.
    let mut placed: Vec<(usize, Lifetime)> = Vec::new();
    for (index, life) in lifetimes {
        let mut offset = state_len;
        for (start, other) in &placed {
            if *start >= offset + life.len {
                break;
            }
            if reuse == Reuse::No || other.first <= life.last && life.first <= other.last {
                offset = offset.max(start + other.len);
            }
        }
        offsets[index] = offset;
        placed.insert(placed.partition_point(|(start, _)| *start < offset), (offset, life));
    }
    let scratch_len =
        placed.iter().map(|(start, life)| start + life.len).max().unwrap_or(state_len);
    let temporaries = offsets.split_off(plan.program.buffers.len());
    Allocation { buffers: offsets, temporaries, state_len, scratch_len }
}

/// One for each buffer, then one for each stage's temporary memory.
fn lifetimes(plan: &Plan) -> impl Iterator<Item = Lifetime> {
    let mut buffers = vec![Lifetime::default(); plan.program.buffers.len()];
    let in_stages = plan.program.steps.iter().enumerate().flat_map(|(index, stage)| {
        stage.op.reads().into_iter().chain([stage.op.out()]).map(move |place| (index, place))
    });
    let at_the_end = plan.results().map(|slice| (plan.program.steps.len(), slice.start));
    for (stage, place) in in_stages.chain(at_the_end) {
        if let Buffer::Scratch(len) = plan.program.buffers[place.buffer.0]
            && place.buffer != plan.ports.observation.start.buffer
        {
            let life = &mut buffers[place.buffer.0];
            *life = Lifetime {
                len,
                first: if life.len == 0 { stage } else { life.first },
                last: stage,
            };
        }
    }
    let temporaries = (plan.program.steps.iter().enumerate()).map(|(index, stage)| Lifetime {
        len: stage.op.temporary_len(),
        first: index,
        last: index,
    });
    buffers.into_iter().chain(temporaries)
}
