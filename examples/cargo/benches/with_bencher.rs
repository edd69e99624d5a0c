use bencher::{benchmark_group, benchmark_main, black_box, Bencher};

fn words(bencher: &mut Bencher) {
    let text = wordy::sample(100);
    bencher.iter(|| wordy::count_words(black_box(&text)));
}

benchmark_group!(benches, words);
benchmark_main!(benches);
