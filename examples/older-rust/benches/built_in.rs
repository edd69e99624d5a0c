#![feature(test)]
extern crate test;

use test::{black_box, Bencher};

#[bench]
fn lines(bencher: &mut Bencher) {
    let text = wordy::sample(100);
    bencher.iter(|| wordy::count_lines(black_box(&text)));
}

#[bench]
fn words(bencher: &mut Bencher) {
    let text = wordy::sample(100);
    bencher.bytes = text.len() as u64;
    bencher.iter(|| wordy::count_words(black_box(&text)));
}
