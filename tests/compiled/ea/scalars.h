/* The cases of differential.c that an unrepaired GCC gets right behind the guard: those with scalars alone. */

/* Numbers that go to library functions. */
CASE(wide_product, long long) { return p[0] * p[40]; }
CASE(wide_quotient, u64) { return p[0] / (p[40] >> 20 | 1) + p[17] % (p[90] | 1); }
CASE(real_quotient, double) { p[1] = n, p[40] = 4; cache_flush(); return p[2] = p[1] / p[40] * 100; }
CASE(widest_numbers, unsigned __int128) { p[9] = p[0] * p[20] + n; return p[9] >> 70; }

/* Narrow accesses that an optimiser could join. */
CASE(joined_bytes, u8) { p += n; return (unsigned)p[0] << 24 | p[1] << 16 | p[2] << 8 | p[3]; }
CASE(swapped_bytes, u8) { p += n; return (unsigned)p[3] << 24 | p[2] << 16 | p[1] << 8 | p[0]; }
CASE(joined_halves, unsigned short) { p += n; return (u64)p[0] << 48 | (u64)p[1] << 32 | (u64)p[2] << 16 | p[3]; }
CASE(split_word, u8) { p += n; p[0] = n >> 24, p[1] = n >> 16, p[2] = n >> 8, p[3] = n; return 0; }

/* Loops that could be vectorised, or become calls of the C library. */
CASE(sum, unsigned) { unsigned sum = 0; for (int at = 0; at < 9 * n; at++) sum += p[at + 1]; return sum; }
CASE(ramp, int) { for (int at = 0; at < 9 * n; at++) p[at + 3] = at; return 0; }
CASE(clearing_loop, u8) { for (int at = 0; at < 9 * n; at++) p[at] = 0; return 0; }
CASE(copying_loop, short) { for (int at = 0; at < 200; at++) p[at + 300] = p[at + 1]; return 0; }
CASE(loop_to_local, int) { int to[64] = {0}; for (int at = 0; at < n; at++) to[at] = p[at]; return DIGEST(to); }
CASE(recurrence, unsigned) { for (int at = 2; at < 4 * n; at++) p[at] = p[at - 1] + p[at - 2]; return 0; }
CASE(stored_each_turn, unsigned) { for (int at = 1; at < n; at++) if (p[at] & 1) p[0] += p[at]; return 0; }

/* Negative offsets, which -mea64 must widen with their sign. */
CASE(before_the_pointer, int) { p[-1] = p[-n]; return *(p - 2 * n) + (p - 3)[1]; }
CASE(walking_backward, short) { u64 sum = 0; for (SPACE short *at = p + n; at > p - n; at--) sum = sum * 3 + *at; return sum; }

/* Vectors. */
CASE(vectors, lanes4) { p[1] = p[2] ^ p[30]; p[3] = (lanes4){n, 1, p[4][3], 3}; p[5][n % 4] = n; return p[6][n % 4]; }
CASE(intrinsics, vec_uint4) { p[1] = spu_shuffle(p[2], p[20], (vec_uchar16)p[40]); p[3] = spu_insert(n, p[4], 2); p[5] = spu_splats(spu_extract(p[6], 1)); return 0; }

/* Statements. */
CASE(switched, u8) { switch (p[n] % 6) { case 0: return p[1]; case 1: return p[200]++; case 2: p[3] = 0; break; case 3: return 7; case 4: return p[400]; } return 1; }
CASE(assembly_operands, int) { __asm__("a %0, %1, %2" : "=r"(p[1]) : "r"(p[40]), "r"(p[80])); return 0; }

/* Conversions of pointers. */
CASE(pointer_to_local_store, int) { int local = *p; SPACE int *volatile to = &local; *to ^= n; local ^= 0x100; return *to + (to == &local); }

/* The string functions. Their text has a few letters, and crosses lines. */
OPAQUE SPACE char *NAME(text)(SPACE char *at, int length)
{
    for (int index = 0; index < length; index++)
        at[index] = 'a' + (at[index] & 3);
    at[length] = 0;
    return at;
}
OPAQUE u64 NAME(note)(u64 sum, SPACE const void *result, SPACE const char *start) { return sum * 1021 + (result ? (SPACE const char *)result - start : -1); }

CASE(moving_up, char) { LIBRARY(memmove)(p + n, p + 1, 700); return 0; }
CASE(moving_down, char) { LIBRARY(memmove)(p + 1, p + n, 700); return 0; }
CASE(copying_and_setting, char) { LIBRARY(memcpy)(p + n, p + 1001, 700); LIBRARY(memset)(p + 2000 + n, n, 300); return 0; }
CASE(finding_characters, char)
{
    u64 sum = 0;
    NAME(text)(p, 6 * n)[n] = 'x';
    for (const char *wanted = "abxz"; ; wanted++) {
        sum = NAME(note)(sum, LIBRARY(strchr)(p, *wanted), p);
        sum = NAME(note)(sum, LIBRARY(strrchr)(p, *wanted), p);
        sum = NAME(note)(sum, LIBRARY(memchr)(p, *wanted, 5 * n), p);
        sum = NAME(note)(sum, LIBRARY(strpbrk)(p, wanted), p);
        sum += LIBRARY(strspn)(p, wanted) + 3 * LIBRARY(strcspn)(p, wanted);
        if (!*wanted)
            return sum;
    }
}
CASE(finding_strings, char)
{
    u64 sum = 0;
    NAME(text)(p, 6 * n);
    for (int length = 7; length >= 0; length--)
        sum = NAME(note)(sum, LIBRARY(strstr)(p, NAME(text)(p + 1000, length)), p);
    return sum;
}
CASE(joining_and_comparing_strings, char)
{
    SPACE char *first = NAME(text)(p + 1, 5 * n), *second = LIBRARY(strcpy)(p + 1000 + n, first);
    u64 sum = LIBRARY(strcmp)(first, second) == 0;
    LIBRARY(strncat)(LIBRARY(strcat)(second, first), first, n);
    LIBRARY(strncpy)(p + 2000, first, 200);
    sum = 2 * sum + (LIBRARY(strcmp)(first, second) < 0);
    sum = 2 * sum + (LIBRARY(strncmp)(first, second, 5 * n) == 0);
    sum = 2 * sum + (LIBRARY(memcmp)(second, first, 5 * n + 1) > 0);
    return sum + 16 * LIBRARY(strlen)(second);
}
