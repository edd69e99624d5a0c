//! Spreads independent runs over the cores.

use std::sync::{Mutex, PoisonError};

use crate::model::{Log, Metric};
use crate::sys::host;

/// Does `jobs` on up to `workers` threads, and returns the results in their order.
///
/// The longest that is left goes next, so that no core has a long one at the end. `length` is asked
/// each time, since it may have learnt from the jobs that are done.
pub fn in_parallel<J: Sync, R: Send>(
    jobs: &[J],
    workers: usize,
    length: impl Fn(&J) -> u64 + Sync,
    work: impl Fn(&J) -> R + Sync,
) -> Vec<R> {
    let left: Mutex<Vec<usize>> = Mutex::new((0..jobs.len()).rev().collect());
    let claim = || {
        let mut left = left.lock().unwrap_or_else(PoisonError::into_inner);
        let place = (0..left.len()).max_by_key(|&place| length(&jobs[left[place]]))?;
        Some(left.remove(place))
    };
    let worker =
        || std::iter::from_fn(claim).map(|index| (index, work(&jobs[index]))).collect::<Vec<_>>();
    let mut results: Vec<(usize, R)> = std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..workers.max(1).min(jobs.len())).map(|_| scope.spawn(worker)).collect();
        threads
            .into_iter()
            .flat_map(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// As many as there are cores, and as fit in memory.
pub fn workers<'a>(cores: usize, logs: impl Iterator<Item = &'a Log>) -> usize {
    const VALGRIND_BYTES: f64 = 400e6;
    let largest = logs
        .map(|log| 1.5 * log.native(Metric::PEAK_MEMORY) + VALGRIND_BYTES)
        .fold(VALGRIND_BYTES, f64::max);
    host::available_memory()
        .map_or(cores, |available| cores.min((available as f64 / largest) as usize))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};

    use super::*;

    #[test]
    fn the_order_follows_what_is_learnt() {
        let (lengths, turn) = ([3, 2, 1, 2].map(AtomicU64::new), AtomicU64::new(0));
        let length = |&job: &usize| lengths[job].load(Ordering::Relaxed);
        let turns = in_parallel(&[0, 1, 2, 3], 1, length, |_| {
            lengths[2].store(9, Ordering::Relaxed);
            turn.fetch_add(1, Ordering::Relaxed)
        });
        assert_eq!(turns, [0, 2, 1, 3]);
    }
}
