//! Is compiled in place of Rust's `test` crate, whose other items it passes on.
#![feature(test)]

extern crate test as real;

mod shim;

pub use real::*;

type Outcome = Result<(), String>;

pub struct Bencher {
    iterations: u64,
    pub bytes: u64,
}

impl Bencher {
    pub fn iter<T, F: FnMut() -> T>(&mut self, mut routine: F) {
        shim::returns::<T>();
        let iterations = shim::start(self.iterations);
        for _ in 0..iterations {
            black_box(routine());
        }
        shim::stop();
    }
}

pub mod bench {
    pub use crate::{Bencher, black_box};
}

// The compiler writes the table of benchmarks in terms of these.
pub enum TestFn {
    StaticTestFn(fn() -> Outcome),
    StaticBenchFn(fn(&mut Bencher) -> Outcome),
}

pub use TestFn::{StaticBenchFn, StaticTestFn};

pub struct TestDescAndFn {
    pub desc: TestDesc,
    pub testfn: TestFn,
}

pub fn test_main_static(all: &[&TestDescAndFn]) {
    let filters: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    for TestDescAndFn { desc, testfn } in all.iter().filter(|it| !it.desc.ignore) {
        let name = desc.name.as_slice();
        let is_chosen = filters.is_empty() || filters.iter().any(|it| name.contains(it));
        if let (StaticBenchFn(function), true) = (testfn, is_chosen) {
            shim::drive(name, &mut |iterations| {
                function(&mut Bencher { iterations, bytes: 0 }).unwrap()
            });
        }
    }
}
