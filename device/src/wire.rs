//! The byte stream under the link.

use std::io;
use std::time::Duration;

/// Bytes to and from a device. They may be lost or damaged.
pub trait Wire {
    /// Sends all of `bytes`.
    fn send(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// Waits up to `timeout` for some bytes. Zero means that none came; a closed stream is an error.
    fn receive(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize>;

    /// How long `bytes` take to cross.
    fn transit_time(&self, _bytes: usize) -> Duration {
        Duration::ZERO
    }

    /// How long the device may stay silent before it counts as absent.
    fn patience(&self) -> Duration {
        Duration::from_secs(60)
    }

    /// Tells a simulator that now is the time to keep its flash.
    fn save(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Any wire that can move to another thread.
pub type AnyWire = Box<dyn Wire + Send>;

impl Wire for AnyWire {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        (**self).send(bytes)
    }

    fn receive(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        (**self).receive(buffer, timeout)
    }

    fn transit_time(&self, bytes: usize) -> Duration {
        (**self).transit_time(bytes)
    }

    fn patience(&self) -> Duration {
        (**self).patience()
    }

    fn save(&mut self) -> io::Result<()> {
        (**self).save()
    }
}
