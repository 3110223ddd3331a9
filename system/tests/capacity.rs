//! Reading the limits on memory from trees of files laid out as Linux's are.

use std::fs;

use pyweft_system::capacity::read;

const MIB: usize = 1 << 20;
const MACHINE: (usize, usize) = (9000, 5500);

/// The total and the free MiB of each limit.
fn capacities(groups: &str, files: &[(&str, &str)]) -> Vec<(usize, usize)> {
    let root = tempfile::tempdir().unwrap();
    let machine =
        "MemTotal: 8192000 kB\nMemFree: 1 kB\nMemAvailable: 5120000 kB\nSwapTotal: 1024000 kB\nSwapFree: 512000 kB";
    let status = "Name:\tpyweft\nVmRSS:\t    3072 kB\nVmSwap:\t    1024 kB\n";
    let common = [("proc/meminfo", machine), ("proc/self/status", status), ("proc/self/cgroup", groups)];
    for (name, text) in common.iter().chain(files) {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let reading = read(root.path()).unwrap();
    assert_eq!(reading.resident, 4 * MIB);
    reading.capacities.iter().map(|capacity| (capacity.total / MIB, capacity.free / MIB)).collect()
}

#[test]
fn a_machine_has_its_memory_and_its_swap() {
    assert_eq!(capacities("0::/\n", &[]), [MACHINE]);
}

#[test]
fn a_limit_on_an_ancestor_binds_and_its_file_cache_is_free() {
    let files = [
        ("sys/fs/cgroup/pod/app/memory.max", "max\n"),
        ("sys/fs/cgroup/pod/app/memory.current", "1048576\n"),
        ("sys/fs/cgroup/pod/memory.max", "536870912\n"),
        ("sys/fs/cgroup/pod/memory.current", "524288000\n"),
        ("sys/fs/cgroup/pod/memory.stat", "anon 1\nfile 9\ninactive_file 209715200\nactive_file 104857600\n"),
    ];
    assert_eq!(capacities("0::/pod/app\n", &files), [(512, 312), MACHINE]);
}

#[test]
fn a_container_of_version_1_sees_its_group_as_the_root() {
    let groups = "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n0::/\n";
    let files = |limit| {
        [
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", limit),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "209715200\n"),
            ("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 104857600\n"),
        ]
    };
    assert_eq!(capacities(groups, &files("268435456\n")), [(256, 156), MACHINE]);
    assert_eq!(capacities(groups, &files("9223372036854771712\n")), [MACHINE]);
}
