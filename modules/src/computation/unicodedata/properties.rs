//! The tables in `properties.txt`, each read when it is first needed.

use std::sync::OnceLock;

pub struct Property {
    section: &'static str,
    /// The first code point of each run, and the value throughout it.
    runs: OnceLock<Vec<(u32, &'static str)>>,
}

impl Property {
    pub const fn new(section: &'static str) -> Property {
        Property { section, runs: OnceLock::new() }
    }

    fn read(&self) -> Vec<(u32, &'static str)> {
        let mut sections = include_str!("properties.txt").split('[').filter_map(|section| section.split_once(']'));
        let entries = sections.find(|(name, _)| *name == self.section).unwrap_or_default().1.split_ascii_whitespace();
        let runs = entries.filter_map(|entry| entry.split_once(':'));
        runs.filter_map(|(start, value)| Some((u32::from_str_radix(start, 16).ok()?, value))).collect()
    }

    pub fn values(&self) -> impl Iterator<Item = &'static str> {
        self.runs.get_or_init(|| self.read()).iter().map(|run| run.1)
    }

    pub fn of(&self, code: u32) -> &'static str {
        let runs = self.runs.get_or_init(|| self.read());
        runs[..runs.partition_point(|run| run.0 <= code)].last().map_or("", |run| run.1)
    }
}
