//! A policy's actions for recorded observations.

use haltere_device::Device;

use crate::connect::note_saturation;
use crate::table::Rows;
use crate::{Policy, Result, Watch};

/// The numbers read before the device is asked, which bounds memory.
const BATCH_LEN: usize = 1 << 14;

/// Observations in time order: a file's [`Rows`], or `chunks` of a slice.
pub trait Observations {
    /// The next one, if any.
    fn next_row(&mut self) -> Result<Option<&[f32]>>;
}

impl Observations for Rows {
    fn next_row(&mut self) -> Result<Option<&[f32]>> {
        Rows::next_row(self)
    }
}

impl Observations for std::slice::Chunks<'_, f32> {
    fn next_row(&mut self) -> Result<Option<&[f32]>> {
        Ok(self.next())
    }
}

/// Gives `take` the action for every row before the first bad one, in constant memory.
///
/// Recurrent state is carried from row to row. No actuator moves, and the device keeps its policy.
pub fn infer(
    device: &mut Device,
    policy: &Policy,
    rows: &mut impl Observations,
    take: impl FnMut(&[f32]) -> std::io::Result<()>,
    mut watch: impl Watch,
) -> Result<()> {
    let (image, saturated) = (policy.image(), device.saturated_steps());
    device.select(Some(image.bytes()))?;
    let result = stream(device, rows, [image.observations().len(), image.actions().len()], take);
    note_saturation(device.saturated_steps() - saturated, &mut watch);
    result
}

fn stream(
    device: &mut Device,
    rows: &mut impl Observations,
    [inputs, outputs]: [usize; 2],
    mut take: impl FnMut(&[f32]) -> std::io::Result<()>,
) -> Result<()> {
    let batch_len = (BATCH_LEN / inputs.max(outputs)).max(1) * inputs;
    let (mut observations, mut actions, mut done) = (Vec::new(), Vec::new(), 0);
    loop {
        observations.clear();
        actions.clear();
        let mut fill = || {
            while observations.len() < batch_len {
                match rows.next_row()? {
                    Some(row) if row.len() == inputs => observations.extend(row),
                    Some(row) => {
                        return Err(refusal!(
                            "a row has {} numbers, where the policy reads {inputs}",
                            row.len()
                        ));
                    }
                    None => return Ok(false),
                }
            }
            Ok(true)
        };
        let more = fill();
        let stepped = device.step(&observations, &mut actions);
        actions.chunks(outputs).try_for_each(&mut take)?;
        stepped.map_err(|error| match error {
            haltere_device::Error::Fault { row, fault } => {
                refusal!("row {} gives no action: {fault}", done + row + 1)
            }
            other => other.into(),
        })?;
        if !more? {
            return Ok(());
        }
        done += observations.len() / inputs;
    }
}
