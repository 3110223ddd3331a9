//! Only this crate knows the operating system, and only its platform folders know which one.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn sources_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_skipped =
        |name: &str| name.starts_with('.') || ["target", "tests", "loom-tests", "examples", "benches"].contains(&name);
    let paths = paths.filter(|path| !path.is_symlink() && !is_skipped(&path.file_name().unwrap().to_string_lossy()));
    let files = paths.flat_map(|path| if path.is_dir() { sources_under(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// Each line of code in `files` that has one of `words`.
fn uses(files: &[PathBuf], words: &[&str]) -> Vec<String> {
    assert!(files.len() > 10);
    let mut found = Vec::new();
    for file in files {
        for (line, number) in fs::read_to_string(file).unwrap().lines().zip(1..) {
            if !line.trim_start().starts_with("//") && words.iter().any(|word| line.contains(word)) {
                found.push(format!("{}:{number}: {}", file.display(), line.trim()));
            }
        }
    }
    found
}

#[test]
fn no_other_crate_uses_the_operating_system() {
    let mut files = sources_under(root());
    files.retain(|file| !file.starts_with(root().join("system")));
    let words = [
        "libc::",
        "rustix",
        "std::os",
        // In a list of imports from `std`. The native modules have an `os::unix` of their own.
        "{os::unix",
        "os::fd",
        "extern \"C\" {",
        "consts::OS",
        "target_os",
        "(unix)",
        "\"/proc/",
        "\"/dev/",
    ];
    assert_eq!(uses(&files, &words), [""; 0]);
}

#[test]
fn the_unix_folder_has_nothing_of_linux() {
    let words = ["target_os", "target_env", "linux::", "SYS_", "libc::syscall", "\"/proc/", "__errno", "_np("];
    assert_eq!(uses(&sources_under(&root().join("system/src/unix")), &words), [""; 0]);
}
