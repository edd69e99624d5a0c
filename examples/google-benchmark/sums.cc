#include <benchmark/benchmark.h>

#include <vector>

__attribute__((noinline)) std::vector<unsigned> numbers(size_t count) {
  std::vector<unsigned> all(count);
  for (size_t index = 0; index < count; index++) all[index] = index * 7;
  return all;
}

__attribute__((noinline)) unsigned checksum(const std::vector<unsigned> &all) {
  unsigned sum = 0;
  for (unsigned number : all) sum = sum * 31 + number;
  return sum;
}

__attribute__((noinline)) unsigned largest(const std::vector<unsigned> &all) {
  unsigned most = 0;
  for (unsigned number : all) most = number > most ? number : most;
  return most;
}

static void Checksum(benchmark::State &state) {
  auto all = numbers(state.range(0));
  for (auto _ : state) benchmark::DoNotOptimize(checksum(all));
}
BENCHMARK(Checksum)->Arg(1000)->Arg(10000);

static void Largest(benchmark::State &state) {
  for (auto _ : state) {
    state.PauseTiming();
    auto all = numbers(20000);
    state.ResumeTiming();
    benchmark::DoNotOptimize(largest(all));
  }
}
BENCHMARK(Largest);

BENCHMARK_MAIN();
