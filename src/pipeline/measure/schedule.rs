//! Spreads independent runs over the cores.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Does `jobs` in their order on up to `workers` threads, and returns the results in that order.
pub fn in_parallel<J: Sync, R: Send>(
    jobs: &[J],
    workers: usize,
    work: impl Fn(&J) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let claim =
            || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < jobs.len());
        std::iter::from_fn(claim).map(|index| (index, work(&jobs[index]))).collect::<Vec<_>>()
    };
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
