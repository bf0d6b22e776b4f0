//! The slots under power loss, and the bytes of the slots and the link.

mod chip;
mod model;
mod slots;
mod wire;
