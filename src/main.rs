//! The `haltere` command.

fn main() {}
