use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;

use bencher::{Bencher, benchmark_group, benchmark_main};

static SLOW_ROUNDS: u32 = 40;
static FLUSH_MICROS: u64 = 0;
static SUM_ROUNDS: u64 = 1000;
//EXTRA

fn numbers(count: u64) -> Vec<u64> {
    (1..=count).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40).collect()
}

/// Every round has as many instructions, but only the slow ones wait for the round before.
fn latency(b: &mut Bencher) {
    let masks: Vec<u64> = (0..160).map(|i| if i < black_box(SLOW_ROUNDS) { !0 } else { 0 }).collect();
    let mut cells = [1_u64; 161];
    b.iter(|| {
        for (i, mask) in black_box(&masks).iter().enumerate() {
            let from = i & *mask as usize;
            cells[i + 1] = (cells[from] | 1 << 62) / black_box(3);
        }
        cells[160]
    })
}

fn flushing(b: &mut Bencher) {
    let (data, mut calls) = (numbers(400), 0);
    b.iter(|| {
        calls += 1;
        if calls % 10_000 == 0 {
            std::thread::sleep(std::time::Duration::from_micros(black_box(FLUSH_MICROS)));
        }
        data.iter().fold(0, |sum, x| black_box(sum ^ x))
    })
}

fn summing(b: &mut Bencher) {
    b.iter(|| (0..black_box(SUM_ROUNDS)).fold(0_u64, |sum, i| black_box(sum.wrapping_mul(31) ^ i)))
}

fn sorting(b: &mut Bencher) {
    let data = numbers(200);
    b.iter(|| {
        let mut copy = black_box(&data).clone();
        copy.sort();
        copy
    })
}

fn searching(b: &mut Bencher) {
    let data: Vec<u64> = (0..4096).collect();
    b.iter(|| black_box(&data).binary_search(&black_box(1234)))
}

fn hashing(b: &mut Bencher) {
    let data = numbers(100);
    b.iter(|| data.iter().map(|x| (*x, 1)).collect::<HashMap<_, _>>())
}

fn tree(b: &mut Bencher) {
    let data = numbers(100);
    b.iter(|| {
        let mut tree = BTreeMap::new();
        data.iter().for_each(|x| *tree.entry(*x).or_insert(0) += 1);
        tree
    })
}

fn formatting(b: &mut Bencher) {
    b.iter(|| format!("{} is {:.3}", black_box(123_456), black_box(0.577_f64)))
}

fn parsing(b: &mut Bencher) {
    b.iter(|| black_box("12.5,0.003,7e9,41").split(',').map(|x| x.parse::<f64>().unwrap()).sum::<f64>())
}

fn copying(b: &mut Bencher) {
    let data = vec![7_u8; 20_000];
    b.iter(|| black_box(&data).clone())
}

fn boxing(b: &mut Bencher) {
    b.iter(|| Box::new(black_box([1_u64; 4])))
}

fn casing(b: &mut Bencher) {
    let text = "Größe und Maß ".repeat(100);
    b.iter(|| black_box(&text).to_uppercase())
}

benchmark_group!(
    all, latency, flushing, summing, sorting, searching, hashing, tree, formatting, parsing, copying, boxing, casing
);
benchmark_main!(all);
