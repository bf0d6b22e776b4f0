//! Puts prefix, header, program and constants together, with self-test vectors.

use crate::allocate::{Allocation, Reuse, allocate};
use crate::emit::Emitter;
use crate::pack::LINE;
use crate::plan::Plan;
use crate::{Description, Error, Runner};
use haltere_runtime::format::{self, Address, Constant, Header, Hidden, Prefix, Sections, Span};
use haltere_runtime::{Channel, Features};

/// Two steps, so that the second exercises recurrent state.
const TEST_STEPS: usize = 2;

/// The finished image. Its self-test holds what this machine's kernels gave.
pub(crate) fn tested_image(
    plan: &Plan,
    description: &Description,
    rows: &[f32],
) -> Result<Vec<u8>, Error> {
    let allocation = allocate(plan, Reuse::Yes);
    let mut runner = untested_runner(plan, &allocation, description)?;
    let width = description.observations.len();
    let given = rows.get(..TEST_STEPS * width).map(<[f32]>::to_vec);
    // A policy may fault on made-up observations, as when one is an index, so try plainer ones.
    let made_up = [(0.0, 1.0), (0.5, 0.4), (0.0, 0.0), (1.0, 0.0)].map(|(middle, spread)| {
        let channels = description.observations.iter().cycle().take(TEST_STEPS * width);
        channels.zip(1..).map(|(channel, index)| make_up(channel, middle, spread, index)).collect()
    });
    let tests =
        given.into_iter().chain(made_up).find_map(|rows| record(&mut runner, &rows, description));
    let bytes = image(plan, &allocation, description, &tests.unwrap_or_default())?;
    Runner::new(&bytes)?;
    Ok(bytes)
}

/// Loads the plan as it stands, with no self-test.
pub(crate) fn untested_runner(
    plan: &Plan,
    allocation: &Allocation,
    description: &Description,
) -> Result<Runner, Error> {
    Ok(Runner::new(&image(plan, allocation, description, &[])?)?)
}

fn make_up(channel: &Channel, middle: f32, spread: f32, index: u32) -> f32 {
    // Multiples of the golden ratio spread evenly, and are the same on every machine.
    let unit = index.wrapping_mul(0x9e37_79b9) as i32 as f32 / -(i32::MIN as f32);
    let value = middle + spread * unit;
    (if channel.discrete { value.abs().round() } else { value }).max(channel.low).min(channel.high)
}

fn record(runner: &mut Runner, rows: &[f32], description: &Description) -> Option<Vec<f32>> {
    runner.reset();
    let (mut vectors, mut action) = (Vec::new(), vec![0.0; description.actions.len()]);
    for observation in rows.chunks(description.observations.len()) {
        runner.step(observation, &mut action).ok()?;
        vectors.extend(observation.iter().chain(&action));
    }
    Some(vectors)
}

fn image(
    plan: &Plan,
    allocation: &Allocation,
    description: &Description,
    tests: &[f32],
) -> Result<Vec<u8>, Error> {
    let ports = &plan.ports;
    let mut code = Emitter::run(plan, allocation);

    let mut span = |slice: Option<_>| slice.map_or(Span::default(), |slice| code.span(slice));
    let [action, applied_action, hidden, preferences, commands] =
        [Some(ports.action), ports.applied_action, ports.hidden, ports.preferences, ports.commands]
            .map(&mut span);
    let tests = code.constants.add(tests).span(tests.len() as u32);
    // A runtime that would ignore a ramp must refuse the image.
    if description.actions.iter().any(|action| action.follow.is_some()) {
        code.needs = code.needs | Features::LEGGED;
    }
    let follows = description.actions.iter().filter(|_| code.needs.contains(Features::LEGGED));
    let follows = encode(follows.map(|action| action.follow));
    let constants = encode(description.constants.iter().map(|(name, values)| Constant {
        name,
        offset: code.constants.add(values).offset(),
        len: values.len() as u32,
    }));
    let actions = [encode(&description.actions), follows, constants].concat();
    let mut bytes = vec![0; size_of::<Prefix>() + size_of::<Header>()];
    let mut append = |part: &[u8], alignment: usize| {
        bytes.resize(bytes.len().next_multiple_of(alignment), 0);
        bytes.extend(part);
        (bytes.len() - part.len()) as u32
    };
    let sections = Sections {
        program: append(&code.program, 4),
        observations: append(&encode(&description.observations), 1),
        actions: append(&actions, 1),
        labels: append(code.labels.as_bytes(), 1),
        notes: append(description.notes.as_bytes(), 1),
        constants: append(bytemuck::cast_slice(&code.constants.words), 4 * LINE),
    };
    let header = Header {
        needs: code.needs,
        scratch_len: allocation.scratch_len as u32,
        state_len: allocation.state_len as u32,
        observation_len: ports.observation.len as u32,
        action,
        applied_action,
        hidden: Hidden {
            start: hidden.start,
            units: hidden.len,
            encoding: plan.hidden_encoding,
            step: plan.hidden_step,
        },
        preferences,
        commands,
        tests,
        integer_action_scale: plan.integer_action_scale,
        mapping: description.mapping,
        period_us: description.period_us.unwrap_or(0),
        names_stated: description.names_stated.into(),
        sections,
    };
    if allocation.scratch_len.max(bytes.len() / 4) >= Address::LIMIT as usize {
        return Err(Error::TooLarge);
    }
    let prefix = Prefix {
        magic: format::MAGIC,
        version: format::VERSION,
        len: bytes.len() as u32,
        checksum: 0,
    };
    let start = [bytemuck::bytes_of(&prefix), bytemuck::bytes_of(&header)].concat();
    bytes[..start.len()].copy_from_slice(&start);
    repair_checksum(&mut bytes);
    Ok(bytes)
}

/// Makes an image's checksum match its bytes, as a test that alters an image needs.
pub fn repair_checksum(image: &mut [u8]) {
    if let Some((start, checked)) = image.split_at_mut_checked(size_of::<Prefix>()) {
        let checksum = format::CRC.checksum(checked).to_le_bytes();
        start[std::mem::offset_of!(Prefix, checksum)..].copy_from_slice(&checksum);
    }
}

fn encode(items: impl IntoIterator<Item = impl serde::Serialize>) -> Vec<u8> {
    let append = |bytes, item| postcard::to_extend(&item, bytes).expect("a vector can grow");
    items.into_iter().fold(Vec::new(), append)
}
