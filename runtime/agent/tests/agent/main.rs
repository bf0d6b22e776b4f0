//! The slots under power loss, and the bytes of the slots and the link.

mod chip;
#[path = "../../../control/tests/control/fixtures.rs"]
mod fixtures;
mod memory;
mod model;
mod slots;
mod wire;
