/* libmisc's inline random numbers. The scalar ones come from rand, so srand seeds them.
 * Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_RAND_V_H
#define CELL_SPE_RAND_V_H

#include <stdlib.h>

#include "misc/types.h"

/* A float holds 24 of the 31 random bits. Rounding the rest could give 1. */
static __inline__ float _misc_fraction(int random) { return (random >> 7) * (1.0f / (1 << 24)); }

static __inline__ float _rand_0_to_1(void) { return _misc_fraction(rand()); }
static __inline__ float _rand_minus1_to_1(void) { return 2 * _rand_0_to_1() - 1; }

#ifdef _MISC_HAS_VECTORS

/* Each lane is a Park-Miller generator, whose state is from 1 to the modulus less 1. */
#define _MISC_MODULUS 0x7fffffffu

_misc_uints rand_seed __attribute__((weak)) = {82181, 52079, 21074, 112683};

static __inline__ void _srand_v(_misc_uints seed)
{
    int lane;
    for (lane = 0; lane < 4; lane++) {
        unsigned int state = seed[lane] & _MISC_MODULUS;
        rand_seed[lane] = state == 0 ? 1 : state == _MISC_MODULUS ? state - 1 : state;
    }
}

static __inline__ _misc_ints _rand_v(void)
{
    int lane;
    for (lane = 0; lane < 4; lane++) {
        /* 2^31 is 1 more than the modulus, so the product's upper bits can be added to its lower ones. */
        unsigned long long product = rand_seed[lane] * 48271ull;
        unsigned int sum = (product & _MISC_MODULUS) + (product >> 31);
        rand_seed[lane] = (sum & _MISC_MODULUS) + (sum >> 31);
    }
    return (_misc_ints)rand_seed;
}

static __inline__ _misc_floats _rand_0_to_1_v(void)
{
    _misc_ints r = _rand_v();
    _misc_floats fractions = {_misc_fraction(r[0]), _misc_fraction(r[1]), _misc_fraction(r[2]), _misc_fraction(r[3])};
    return fractions;
}

static __inline__ _misc_floats _rand_minus1_to_1_v(void) { return 2 * _rand_0_to_1_v() - 1; }

#endif

#endif
