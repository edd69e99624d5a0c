import pytest

import wordy


@pytest.mark.parametrize("lines", [10, 100])
def test_words(benchmark, lines):
    assert benchmark(wordy.count_words, wordy.sample(lines)) == 7 * lines


def test_lines(benchmark):
    benchmark.pedantic(wordy.count_lines, setup=lambda: ((wordy.sample(500),), {}), rounds=100)


def test_empty_text():
    assert wordy.count_words("") == 0
