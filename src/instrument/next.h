// Finds the definition that a preloaded one hides.

extern void *dlsym(void *, const char *) __attribute__((weak));
// Before glibc 2.34, dlsym is in a library that most programs do not load. What it calls is in libc.
extern void *_dl_sym(void *, const char *, void *caller) __attribute__((weak));

#define RTLD_NEXT ((void *)-1L)
// The definition that ours hides, looked up on first use.
#define NEXT(name)                                                                        \
  ({                                                                                      \
    static __typeof__(name) *next;                                                        \
    if (!next) next = dlsym ? dlsym(RTLD_NEXT, #name) : _dl_sym(RTLD_NEXT, #name, &next); \
    next;                                                                                 \
  })
