//! The checker, from the command line and from Rust.

mod api;
mod command;
mod suites;

use std::path::{Path, PathBuf};

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/check").join(name)
}
