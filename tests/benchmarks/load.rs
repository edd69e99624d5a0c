//! Neighbours like those of a shared runner.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Keeps every core busy and idle by turns, until it is dropped.
pub struct Load(Arc<AtomicBool>);

impl Load {
    pub fn start() -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let cores = std::thread::available_parallelism().unwrap().get();
        for stop in std::iter::repeat_n(stop.clone(), cores) {
            std::thread::spawn(move || bursts(&stop));
        }
        Self(stop)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Writes to memory and sleeps, for 20 to 400 ms at a time.
fn bursts(stop: &AtomicBool) {
    let mut memory = vec![0_u8; 32 << 20];
    while !stop.load(Ordering::Relaxed) {
        let end = Instant::now() + Duration::from_millis(fastrand::u64(20..400));
        while Instant::now() < end {
            (0..1000).for_each(|_| memory[fastrand::usize(..32 << 20)] ^= 1);
        }
        std::hint::black_box(&memory);
        std::thread::sleep(Duration::from_millis(fastrand::u64(20..400)));
    }
}
