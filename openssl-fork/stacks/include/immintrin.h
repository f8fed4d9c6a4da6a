/* Hundreds of liboqs's files include this header, and GCC spends most of their time on its AVX-512 parts. Files that are
 * not compiled for AVX-512 get it without those. The machine code is the same. */
#if defined(__clang__) || __GNUC__ < 11 || defined(__AVX512F__)
#include_next <immintrin.h>
#elif !defined(_IMMINTRIN_H_INCLUDED)
#define _IMMINTRIN_H_INCLUDED
#include <x86gprintrin.h>
#include <smmintrin.h>
#include <wmmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#endif
