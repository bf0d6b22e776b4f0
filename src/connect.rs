//! The `--device` option.

use haltere_api::{Device, DeviceName, Result, Storage};
use indicatif::{ProgressBar, ProgressStyle};

#[derive(clap::Args)]
pub struct DeviceArg {
    #[arg(long, default_value = "host", help = help())]
    pub device: DeviceName,
}

fn help() -> String {
    let names: Vec<_> = DeviceName::simulated().map(|name| name.to_string()).collect();
    format!("{} or serial:PORT[@BAUD]", names.join(", "))
}

impl DeviceArg {
    pub fn open(&self, storage: Storage) -> Result<Device> {
        let mut device = haltere_api::connect(&self.device, &storage)?;
        device.on_progress(transfer_bar());
        Ok(device)
    }
}

/// Shows a bar for an image that takes many messages.
fn transfer_bar() -> impl FnMut(usize, usize) {
    let mut bar = None;
    move |done, total| {
        if done >= total {
            bar.take().inspect(ProgressBar::finish_and_clear);
            return;
        }
        let style = || ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}");
        let new = || {
            ProgressBar::new(total as u64)
                .with_style(style().unwrap_or(ProgressStyle::default_bar()))
        };
        bar.get_or_insert_with(new).set_position(done as u64);
    }
}
