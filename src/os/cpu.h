/* cpu.h: what this processor can do. */
#ifndef GFXRUN_OS_CPU_H
#define GFXRUN_OS_CPU_H

/* The vector extension that a fast llama.cpp uses here, as its log spells it: "AVX2", "AVX" or "NEON"; else NULL. */
const char *os_cpu_vector_extension(void);
#endif
