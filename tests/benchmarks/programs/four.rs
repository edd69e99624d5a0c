use std::collections::{BTreeMap, HashMap};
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

fn main() {
    let work = match std::env::args().nth(1).unwrap().as_str() {
        "sorting" => sorting,
        "maps" => maps,
        "formatting" => formatting,
        _ => parsing,
    };
    println!("{}", work());
}
