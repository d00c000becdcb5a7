//! Refuses a job that cannot fit in memory, before the system would kill it.

use std::fs::read_to_string;
use std::path::Path;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::{Csr, Error, Graph, Model, Result};

/// Below this, asking the system costs more than it can save.
const ALWAYS_FITS: usize = 4 << 20;
/// Kept free for the allocations that are too small to be checked.
const MARGIN: usize = 32 << 20;

/// Checks that `bytes` more can be allocated and used.
pub fn ensure_available(what: &str, bytes: usize) -> Result<()> {
    if bytes <= ALWAYS_FITS {
        return Ok(());
    }
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let in_system = System::new_with_specifics(memory).available_memory();
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let in_groups = left_in_groups(&groups, Path::new("/sys/fs/cgroup")).unwrap_or(u64::MAX);
    let (needed, available) =
        (bytes as u64, in_system.min(in_groups).saturating_sub(MARGIN as u64));
    if needed > available {
        return Err(Error::OutOfMemory { what: what.to_owned(), needed, available });
    }
    // The reservation touches no page. It fails under a limit on the address space.
    let mut reservation = Vec::<u8>::new();
    let reserved = reservation.try_reserve_exact(bytes + MARGIN);
    // The compiler may assume that an allocation which is never used succeeds.
    std::hint::black_box(reservation);
    reserved.map_err(|_| {
        Error::Invalid(format!("{what} needs {} MB, past this process's memory limit", bytes >> 20))
    })
}

/// Checks for room for some copies of a matrix, each with a full diagonal.
pub fn ensure_copies(what: &str, matrix: &Csr, copies: usize) -> Result<()> {
    ensure_available(what, copies * with_diagonal(matrix))
}

/// Checks for room for the sparse operators that [`Plan::new`](crate::Plan::new) builds on each graph.
pub fn ensure_room_to_lower(model: &Model, graphs: &[Graph]) -> Result<()> {
    let one_copy: usize = graphs.iter().map(|graph| with_diagonal(graph.adjacency())).sum();
    ensure_available(&format!("model `{model}` on this graph"), model.operator_copies() * one_copy)
}

fn with_diagonal(matrix: &Csr) -> usize {
    let side = matrix.rows().max(matrix.columns());
    Csr::bytes(side, matrix.nonzeros() + side)
}

/// The least room that Linux's control groups leave, which is how Slurm, systemd and containers cap
/// memory. `groups` lists those of the process. Each is also bound by the groups above it.
fn left_in_groups(groups: &str, mount: &Path) -> Option<u64> {
    let left_in_hierarchy = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        // A group's own count of its use includes the page cache, which it would give back.
        let (mount, limit, used) = match controllers {
            "" => (mount.to_owned(), "memory.max", "anon "),
            "memory" => (mount.join("memory"), "memory.limit_in_bytes", "total_rss "),
            _ => return None,
        };
        let left = |group: &Path| {
            let read = |name| read_to_string(mount.join(group).join(name)).ok();
            let limit: u64 = read(limit)?.trim().parse().ok()?;
            let used =
                read("memory.stat")?.lines().find_map(|l| l.strip_prefix(used)?.parse().ok())?;
            Some(limit.saturating_sub(used))
        };
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(left).min()
    };
    groups.lines().filter_map(left_in_hierarchy).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_above_the_process_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (group, name, limit, stat) in [
            ("", "memory.max", "9000\n", "anon 100\n"),
            ("job", "memory.max", "1000\n", "anon_thp 7\nanon 300\nfile 600\n"),
            ("job/step", "memory.max", "max\n", "anon 200\n"),
            ("memory/job", "memory.limit_in_bytes", "500\n", "rss 1\ntotal_rss 100\n"),
        ] {
            let folder = mount.path().join(group);
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join(name), limit).unwrap();
            std::fs::write(folder.join("memory.stat"), stat).unwrap();
        }
        let left = |groups| left_in_groups(groups, mount.path());
        assert_eq!(left("0::/job/step\n"), Some(700));
        assert_eq!(left("0::/seen/from/a/container\n"), Some(8900));
        assert_eq!(left("5:cpu:/\n4:memory:/job/step\n"), Some(400));
        assert_eq!(left("4:memory:/\n"), None);
    }
}
