use divan::Bencher;

#[divan::bench(args = [10, 100])]
fn words(bencher: Bencher, lines: usize) {
    bencher.with_inputs(|| wordy::sample(lines)).bench_refs(|text| wordy::count_words(text));
}

#[divan::bench]
fn lines(bencher: Bencher) {
    bencher.with_inputs(|| wordy::sample(100)).bench_refs(|text| wordy::count_lines(text));
}

fn main() {
    divan::main();
}
