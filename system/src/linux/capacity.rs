//! How much memory the machine and the process's control groups have, and how much of it is free.

use std::fs::read_to_string;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

use crate::memory::ceiling::{Capacity, Reading};

/// The names in one version of control groups.
struct Version {
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The entries of `memory.stat` that count as used, but that the kernel frees before it kills.
    caches: &'static [&'static str],
}

const VERSION_1: Version = Version {
    mount: "sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    caches: &["total_inactive_file", "total_active_file"],
};

const VERSION_2: Version = Version {
    mount: "sys/fs/cgroup",
    limit: "memory.max",
    usage: "memory.current",
    caches: &["inactive_file", "active_file", "slab_reclaimable"],
};

/// The sum of the numbers that follow `names`, each of which starts a line. `None` if there are none.
fn sum_of(names: &[&str], text: &str) -> Option<usize> {
    let numbers = text.lines().filter_map(|line| {
        let mut words = line.split_ascii_whitespace();
        words.next().filter(|name| names.contains(name)).and(words.next())?.parse().ok()
    });
    numbers.reduce(usize::saturating_add)
}

fn sum_of_kibibytes(names: &[&str], text: &str) -> Option<usize> {
    sum_of(names, text).map(|sum| sum.saturating_mul(1024))
}

/// `None` for a group with no limit, which version 1 shows as a number that no machine reaches.
fn group_capacity(folder: &Path, version: &Version) -> Option<Capacity> {
    let number = |name| read_to_string(folder.join(name)).ok()?.trim().parse::<usize>().ok();
    let total = number(version.limit).filter(|total| *total < usize::MAX >> 2)?;
    let cached = read_to_string(folder.join("memory.stat")).ok().and_then(|text| sum_of(version.caches, &text));
    let used = number(version.usage)?.saturating_sub(cached.unwrap_or(0));
    Some(Capacity { total, free: total.saturating_sub(used) })
}

/// A limit on any ancestor binds too. In a container the mount may show only the last of them, as its root.
fn group_capacities(root: &Path) -> Vec<Capacity> {
    let mut capacities = Vec::new();
    for line in read_to_string(root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let (version, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => (&VERSION_2, group),
            [_, controllers, group] if controllers.split(',').any(|name| name == "memory") => (&VERSION_1, group),
            _ => continue,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        capacities.extend(groups.filter_map(|group| group_capacity(&root.join(version.mount).join(group), version)));
    }
    capacities
}

/// Reads the kernel's files under `root`, which is `/` outside tests.
pub fn read(root: &Path) -> Option<Reading> {
    // The thread's name, which is in the file, need not be UTF-8.
    let status = std::fs::read(root.join("proc/self/status")).ok()?;
    let resident = sum_of_kibibytes(&["VmRSS:", "VmSwap:"], &String::from_utf8_lossy(&status))?;
    let machine = read_to_string(root.join("proc/meminfo")).ok()?;
    let total = sum_of_kibibytes(&["MemTotal:", "SwapTotal:"], &machine)?;
    let free = sum_of_kibibytes(&["MemAvailable:", "SwapFree:"], &machine)?;
    let mut capacities = group_capacities(root);
    capacities.push(Capacity { total, free });
    // Linux leaves this limit to the process to keep.
    let asked = getrlimit(Resource::Rss).current.and_then(|total| usize::try_from(total).ok());
    capacities.extend(asked.map(|total| Capacity { total, free: total.saturating_sub(resident) }));
    Some(Reading { resident, capacities })
}
