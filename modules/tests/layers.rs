//! The groups of modules depend on each other in one direction only.

use std::fs;
use std::path::Path;

/// Each group, and those that it may use.
const LAYERS: [(&str, &[&str]); 4] = [
    ("interpreter", &["os", "computation", "support"]),
    ("os", &["support"]),
    ("computation", &["support"]),
    ("support", &[]),
];

fn source_under(path: &Path) -> String {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| source_under(&entry.unwrap().path())).collect();
    }
    if path.extension().is_some_and(|extension| extension == "rs") {
        fs::read_to_string(path).unwrap()
    } else {
        String::new()
    }
}

#[test]
fn no_group_uses_one_above_it() {
    for (group, allowed) in LAYERS {
        let source = source_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(group));
        assert!(!source.is_empty(), "{group} has no source");
        for path in source.split("crate::").skip(1) {
            // A list such as `crate::{os::io, support}` runs to its brace, and a plain path to the end of its first name.
            let end =
                if path.starts_with('{') { path.find('}') } else { path.find(|next: char| !next.is_alphanumeric()) };
            for name in path[..end.unwrap()].split(|next: char| !next.is_alphanumeric() && next != '_') {
                let is_other_group = name != group && LAYERS.iter().any(|layer| layer.0 == name);
                assert!(!is_other_group || allowed.contains(&name), "{group} uses {name}");
            }
        }
    }
}
