use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::fmt::Write;

fn numbers(count: u64) -> impl Iterator<Item = u64> {
    (1..=count).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40)
}

fn sorting() -> u64 {
    let mut all: Vec<u64> = numbers(1_500_000).collect();
    all.sort();
    all[all.len() / 2]
}

fn maps() -> u64 {
    let (mut hashed, mut ordered) = (HashMap::new(), BTreeMap::new());
    for number in numbers(600_000) {
        *hashed.entry(number % 50_000).or_insert(0_u64) += 1;
        *ordered.entry(number % 5_000).or_insert(0_u64) += 1;
    }
    (hashed.len() + ordered.len()) as u64
}

fn formatting() -> u64 {
    let mut text = String::new();
    for number in numbers(400_000) {
        writeln!(text, "{number:>9} {:.2}", number as f64 / 7.0).unwrap();
    }
    text.len() as u64
}

fn parsing() -> u64 {
    let line = "1024,77.25,-3,0.000125,65536,9e9";
    let sum = |_| std::hint::black_box(line).split(',').map(|it| it.parse::<f64>().unwrap()).sum::<f64>();
    (0..400_000).map(sum).sum::<f64>() as u64
}

fn sieve() -> u64 {
    let mut is_prime = vec![true; 12_000_000];
    for number in 2..3_500 {
        if is_prime[number] {
            (number * number..is_prime.len()).step_by(number).for_each(|it| is_prime[it] = false);
        }
    }
    is_prime.iter().filter(|&&it| it).count() as u64
}

fn heap() -> u64 {
    let mut waiting = BinaryHeap::from_iter(numbers(700_000));
    std::iter::from_fn(|| waiting.pop()).fold(0, |sum, it| sum.wrapping_mul(3) ^ it)
}

fn distance() -> u64 {
    let letters = Vec::from_iter(numbers(9_000).map(|it| it as u8 % 4));
    let (one, other) = letters.split_at(4_500);
    let mut row = Vec::from_iter(0..=other.len() as u64);
    for letter in one {
        let mut corner = row[0];
        row[0] += 1;
        for (at, own) in other.iter().enumerate() {
            let best = (corner + u64::from(own != letter)).min(row[at] + 1).min(row[at + 1] + 1);
            corner = std::mem::replace(&mut row[at + 1], best);
        }
    }
    row[other.len()]
}

fn words() -> u64 {
    let text = "It was the best of times, it was the worst of times. ".repeat(60_000);
    text.split_whitespace().map(|it| it.to_uppercase().replace(',', "").len() as u64).sum()
}

/// No benchmark runs it.
fn usage() -> u64 {
    eprintln!("name one of the eight benchmarks");
    numbers(8).sum()
}

fn main() {
    let result = match std::env::args().nth(1).unwrap_or_default().as_str() {
        "sorting" => sorting(),
        "maps" => maps(),
        "formatting" => formatting(),
        "parsing" => parsing(),
        "sieve" => sieve(),
        "heap" => heap(),
        "distance" => distance(),
        "words" => words(),
        _ => usage(),
    };
    println!("{result}");
}
