use criterion::{black_box, criterion_group, criterion_main, BatchSize, Criterion};

fn count(criterion: &mut Criterion) {
    let text = wordy::sample(100);
    let mut group = criterion.benchmark_group("count");
    group.bench_function("words", |b| b.iter(|| wordy::count_words(black_box(&text))));
    group.bench_function("lines", |b| {
        b.iter_batched_ref(|| wordy::sample(100), |it| wordy::count_lines(it), BatchSize::SmallInput)
    });
}

criterion_group!(benches, count);
criterion_main!(benches);
