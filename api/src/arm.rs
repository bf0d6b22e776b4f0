//! Who drives a device's actuators.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use haltere_control::Mode;
use haltere_device::{Device, DeviceName, Storage, disarm_serial};

use crate::watch::note;
use crate::{Context, Error, ErrorKind, Result, Watch, connect};

/// Puts the device in `mode`, and returns the mode that it is left in. Setting `cancel` disarms it.
///
/// If its firmware disarms when the host is silent, this keeps talking, and returns only once the
/// robot is no longer armed.
pub fn arm(
    device: &mut Device,
    mode: Mode,
    cancel: &AtomicBool,
    mut watch: impl Watch,
) -> Result<Mode> {
    let details = device.details()?;
    explain(device.arm(mode, cancel), mode)?;
    let period_us = device.status().ok().and_then(|it| it.control).map(|it| it.period_us);
    match (period_us.filter(|_| mode != Mode::Manual), details.map(|it| it.policy_period_us)) {
        (Some(period_us), Some(None)) => note_firmware_rate(period_us, &mut watch),
        (Some(period_us), None) => note(&mut watch, &format!("it runs {}", rate(period_us))),
        _ => {}
    }
    let timeout_us = details.and_then(|it| it.host_timeout_us).filter(|_| mode == Mode::Armed);
    let Some(timeout) = timeout_us.map(|us| Duration::from_micros(us.into())) else {
        return explain(device.heed(cancel), mode).map(|()| mode);
    };
    note(
        &mut watch,
        &format!("it is armed for as long as this runs, and disarms after {timeout:?} of silence"),
    );
    match device.keep_armed(timeout, cancel) {
        Err(haltere_device::Error::Cancelled) => return Ok(Mode::Disarmed),
        ended => explain(ended, Mode::Disarmed)?,
    }
    let control = device.status()?.control;
    match control.and_then(|control| control.fault) {
        Some(fault) => Err(Error::new(ErrorKind::Device, format!("it disarmed, as {fault}"))),
        None => Ok(control.map_or(Mode::Disarmed, |control| control.mode)),
    }
}

/// Commands the safe action, even while another program has the device's port.
pub fn disarm(name: &DeviceName) -> Result<()> {
    let result = match name {
        DeviceName::Serial { port, baud } => disarm_serial(port, *baud),
        _ => connect(name, &Storage::Kept)?.set_mode(Mode::Disarmed),
    };
    explain(result, Mode::Disarmed)
}

/// As [`disarm`], for a device that this program has open.
pub fn disarm_connected(device: &mut Device) -> Result<()> {
    explain(device.set_mode(Mode::Disarmed), Mode::Disarmed)
}

fn explain(result: Result<(), haltere_device::Error>, mode: Mode) -> Result<()> {
    use haltere_device::Error::{Cancelled, Refused};
    let state = describe_mode(mode);
    match result {
        Ok(()) | Err(Refused(_) | Cancelled) => result.context(|| format!("it cannot be {state}")),
        // The request may have arrived, and only its reply been lost.
        Err(error) => {
            let hint = "treat it as armed until `haltere status` says otherwise".to_owned();
            let error = Error::caused(ErrorKind::Device, error, Some(hint));
            Err(error.context(format!("it may or may not be {state}")))
        }
    }
}

fn rate(period_us: u32) -> String {
    format!("every {period_us} µs, at {} Hz", (1e8 / f64::from(period_us)).round() / 100.0)
}

/// Says at what rate a policy that states none runs.
pub(crate) fn note_firmware_rate(period_us: u32, watch: &mut impl Watch) {
    let rate = rate(period_us);
    note(watch, &format!("the policy states no period, so it runs at the firmware's rate: {rate}"));
}

/// The words that follow "the device is".
pub fn describe_mode(mode: Mode) -> &'static str {
    match mode {
        Mode::Disarmed => "disarmed",
        Mode::Armed => "armed",
        Mode::Shadow => "in shadow mode",
        Mode::Manual => "under its own controller",
    }
}
