//! Storing a policy on a device, and returning to the last one.

use haltere_agent::Refusal;
use haltere_control::ArmError;
use haltere_device::Device;
use haltere_runtime::{Follow, Image, Interface, LoadError, Mapping, Side};

use crate::arm::note_firmware_rate;
use crate::watch::note;
use crate::{Error, ErrorKind, Policy, Result, Watch};

/// How a stored policy may be replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FlashOptions {
    /// Whether a policy that states its names may take over an armed robot.
    pub while_armed: bool,
}

/// The policy that a device now holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stored {
    /// Its image's id.
    pub id: u32,
    /// Its length.
    pub flash_bytes: u32,
    /// The longest that the device can store.
    pub slot_bytes: u32,
    /// Whether an earlier policy is still there.
    pub can_roll_back: bool,
}

/// Stores `policy`. After any error, the device has the old one or this one.
///
/// One that was compiled for a task must first pass [`Policy::mean_return`].
pub fn flash(
    device: &mut Device,
    policy: &Policy,
    options: FlashOptions,
    mut watch: impl Watch,
) -> Result<Stored> {
    if let Some(compiled) = &policy.compiled
        && let Some(mean_return) = policy.mean_return()?.filter(|_| compiled.is_mapping_guessed())
    {
        note(&mut watch, &format!("mean return with that mapping: {mean_return:.1}"));
    }
    let image = policy.image();
    // The device would refuse it too, but only after the upload.
    if image.mapping() == Mapping::Raw {
        return Err(Refusal::from(LoadError::Raw).into());
    }
    let flashed = match options.while_armed {
        true => device.flash_while_armed(image.bytes()),
        false => device.flash(image.bytes()),
    };
    if let Err(haltere_device::Error::Refused(Refusal::Arm(ArmError::Mismatch(mismatch)))) = flashed
        && let Some(firmware) = device.interface()?
    {
        let (names, binds) = firmware.with(|it| {
            (haltere_compiler::both_names(mismatch, image, &it), image.check_binds(&it).is_ok())
        })?;
        let problem = format!("{}{names}", ArmError::Mismatch(mismatch));
        return Err(Error::new(ErrorKind::Device, problem).with_hint(match binds {
            true => "rebuild the firmware with this version of haltere, which binds channels by name",
            false => "give the policy's spec and the firmware's interface the same names, units and period",
        }));
    }
    flashed?;
    if image.actions().any(|it| it.follow.is_some_and(|it| it.holds))
        && let Some(firmware) = device.interface()?
        && firmware.with(|firmware| overrides_hold(&firmware, image))?
    {
        note(
            &mut watch,
            "the firmware's own safe action wins over the policy's `hold`; leave it out, or add `Follow::holding` there",
        );
    }
    stored(device, Some(image), watch)
}

fn overrides_hold(firmware: &Interface, image: &Image) -> bool {
    let holds = |follow: Option<Follow>| follow.is_some_and(|it| it.holds);
    image.bound(Side::Action, firmware).any(|(policy, place)| {
        let shared = firmware.actions.get(place).and_then(|ours| Follow::shared(ours, &policy));
        holds(policy.follow) && !holds(shared)
    })
}

/// Returns to the policy that was stored before this one.
pub fn roll_back(device: &mut Device, options: FlashOptions, watch: impl Watch) -> Result<Stored> {
    if options.while_armed { device.roll_back_while_armed() } else { device.roll_back() }?;
    stored(device, None, watch)
}

/// What the device holds now. `flashed` is that image, if it has just been sent.
fn stored(device: &mut Device, flashed: Option<&Image>, mut watch: impl Watch) -> Result<Stored> {
    let (slot_bytes, details) = (device.info().slot_bytes, device.details()?);
    let status = device.status()?;
    if status.control.is_some() && flashed.is_some_and(|image| !image.names_stated()) {
        note(
            &mut watch,
            "the policy states no names, so only its counts were checked, not its order",
        );
    }
    let states_period = flashed.map(|image| image.period_us().is_some());
    let states_period = states_period.or(details.map(|it| it.policy_period_us.is_some()));
    if let Some(control) = status.control.filter(|_| states_period == Some(false)) {
        match details.map_or(Some(control.period_us), |it| it.firmware_period_us) {
            Some(period_us) => note_firmware_rate(period_us, &mut watch),
            None => note(
                &mut watch,
                "neither the policy nor the firmware states a period, so it cannot be armed",
            ),
        }
    }
    let (id, flash_bytes) = status.stored.ok_or(Refusal::NoPolicy)??;
    Ok(Stored { id, flash_bytes, slot_bytes, can_roll_back: status.can_roll_back })
}
