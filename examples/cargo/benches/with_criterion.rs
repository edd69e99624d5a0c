use std::hint::black_box;

use criterion::{criterion_group, criterion_main, BatchSize, Criterion};

fn count(criterion: &mut Criterion) {
    let text = wordy::sample(100);
    let mut group = criterion.benchmark_group("count");
    group.bench_function("words", |bencher| bencher.iter(|| wordy::count_words(black_box(&text))));
    group.bench_function("lines", |bencher| {
        bencher.iter_batched(|| wordy::sample(100), |text| wordy::count_lines(&text), BatchSize::SmallInput)
    });
}

criterion_group!(benches, count);
criterion_main!(benches);
