//! The `hevc-me` command.

fn main() {}
