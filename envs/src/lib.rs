//! Simulated plants that run on a host or a microcontroller.
