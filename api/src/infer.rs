//! A policy's actions for recorded observations.

use haltere_device::Device;

use crate::connect::note_saturation;
use crate::table::{Next, Rows};
use crate::{Policy, Result, Watch};

/// The numbers read before the device is asked, which bounds memory.
const BATCH_LEN: usize = 1 << 14;

/// Observations in time order: a file's [`Rows`], or `chunks` of a slice.
pub trait Observations {
    /// Reads on.
    fn advance(&mut self) -> Result<Next<'_>>;
}

impl Observations for Rows {
    fn advance(&mut self) -> Result<Next<'_>> {
        Rows::advance(self)
    }
}

impl Observations for std::slice::Chunks<'_, f32> {
    fn advance(&mut self) -> Result<Next<'_>> {
        Ok(self.next().map_or(Next::End, Next::Row))
    }
}

/// Gives `take` the actions for every row before the first bad one, in constant memory. They come a
/// batch of rows at a time, and no batch waits for a row that may be waiting for it.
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
                match rows.advance()? {
                    Next::Row(row) if row.len() == inputs => observations.extend(row),
                    Next::Row(row) => {
                        return Err(refusal!(
                            "a row has {} numbers, where the policy reads {inputs}",
                            row.len()
                        ));
                    }
                    Next::Reset => return Ok(Next::Reset),
                    Next::Pause => break,
                    Next::End => return Ok(Next::End),
                }
            }
            Ok(Next::Pause)
        };
        let then = fill();
        let stepped = device.step(&observations, &mut actions);
        take(&actions)?;
        stepped.map_err(|error| match error {
            haltere_device::Error::Fault { row, fault } => {
                refusal!("row {} gives no action: {fault}", done + row + 1)
            }
            other => other.into(),
        })?;
        match then? {
            Next::End => return Ok(()),
            Next::Reset => device.reset(),
            _ => {}
        }
        done += observations.len() / inputs;
    }
}
