CFLAGS = -O2 -g

wordfreq: wordfreq.c
