//! The `spe` command.

fn main() {}
