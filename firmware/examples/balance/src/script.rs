//! What happens to the rig, from QEMU's `-append "KEY=NUMBER ..."`.

/// Steps count from one, so zero means never.
#[derive(Clone, Copy, Default)]
pub struct Script {
    pub stop_at: u32,
    pub lengthen_at: u32,
    pub break_sensor_at: u32,
    /// Not zero to let the device learn.
    pub learn: u32,
    pub seed: u32,
}

impl Script {
    pub fn from_arguments() -> Option<Self> {
        let mut script = Self::default();
        let arguments = semihosting::experimental::env::args::<512>().ok()?;
        // The first is the firmware's own name.
        for argument in (&arguments).skip(1) {
            let (key, value) = argument.ok()?.split_once('=')?;
            *match key {
                "stop_at" => &mut script.stop_at,
                "lengthen_at" => &mut script.lengthen_at,
                "break_sensor_at" => &mut script.break_sensor_at,
                "learn" => &mut script.learn,
                "seed" => &mut script.seed,
                _ => return None,
            } = value.parse().ok()?;
        }
        Some(script)
    }
}
