#include <stdio.h>
#include <valgrind/callgrind.h>

#define STEP(name, factor)                                                \
  __attribute__((noinline)) unsigned name(unsigned state, int rounds) {   \
    for (int round = 0; round < rounds; round++) state = state * factor + (state >> 7); \
    return state;                                                         \
  }
STEP(load, 29) STEP(decode, 31) STEP(encode, 33)

int main(int argc, char **argv) {
  unsigned state = load(argc, 2000000);

  CALLGRIND_START_INSTRUMENTATION;
  state = decode(state, 30000);
  CALLGRIND_DUMP_STATS_AT("decode");
  state = encode(state, 20000);
  CALLGRIND_DUMP_STATS_AT("encode");
  CALLGRIND_STOP_INSTRUMENTATION;

  printf("%u\n", state);
}
