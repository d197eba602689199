/* The cases of differential.c that need a repaired GCC. */

/* Narrow accesses that an optimiser could join. */
CASE(neighbouring_constants, struct five) { p[n].a = 1, p[n].b = 2, p[n].c = 3, p[n].d = 4; return 0; }
CASE(neighbouring_copies, struct three) { p[n].a = p[1].a, p[n].b = p[1].b, p[n].c = p[1].c; return 0; }
CASE(neighbours_to_local, struct five) { static struct five to; to.a = p->a, to.b = p->b, to.c = p->c, to.d = p->d; return DIGEST(to); }

/* Negative offsets, which -mea64 must widen with their sign. */
CASE(counting_down, struct large) { for (int at = 4 * n; at--;) p[-1].values[at] = p->values[300 - at]; return 0; }
CASE(distance, struct five) { SPACE struct five *other = p; other -= n; return (other - p) * 1000 + (&p->e - &p[-1].a); }

/* Whole structs. */
CASE(struct_copies, struct five) { p[n] = p[1]; struct five local = p[2]; p[3] = p[4] = local; return DIGEST(local); }
CASE(small_struct_copies, struct pair) { p = (SPACE struct pair *)&p->b; p[n] = p[1]; struct pair local = p[15]; return DIGEST(local); }
CASE(large_struct_copies, struct large) { struct large local = p[0]; p[1] = p[2]; p[2] = local; return 0; }
CASE(aligned_struct_copies, struct quads) { struct quads local = p[0]; p[1] = p[2]; p[3] = local; return 0; }
CASE(chosen_struct, struct five) { p[0] = n & 1 ? p[1] : p[2]; return take_five(n & 2 ? p[3] : give_five(n)); }
CASE(struct_of_a_block, struct five) { struct five local = ({ p[1].a++; p[1]; }); return DIGEST(local) + (p[2] = p[3]).c; }
CASE(literals, struct five) { for (int at = 0; at < n; at++) p[at] = (struct five){at, 2, n, 4, 5}; return 0; }
CASE(constant_literals, struct five) { p[1] = (struct five){1, 2, 3, 4, 5}; p[n] = (struct five){.c = n}; return 0; }
CASE(empty_literal, struct large) { p[1] = (struct large){{0}}; p[2] = (struct large){{[7] = n}}; return 0; }
CASE(string_literal, struct named) { p[n] = (struct named){"abc", n}; p[1] = (struct named){"eleven here", 1}; return 0; }

/* Structs in calls. */
CASE(tiny_argument, struct three) { return take_three(p[n]); }
CASE(small_arguments, struct pair) { return take_pairs(p[0], p[20].a, p[40]); }
CASE(argument, struct five) { return take_five(p[n]); }
CASE(large_argument, struct large) { return take_large(p[1]); }
CASE(variadic_arguments, struct five) { return take_any(2, *(SPACE u64 *)p, p[n], p[1]); }
CASE(small_result, struct pair) { p[n] = give_pair(n); return 0; }
CASE(result, struct five) { p[n] = give_five(n); return 0; }
CASE(large_result, struct large) { p[1] = give_large(n); return 0; }

OPAQUE struct five NAME(fetch)(SPACE struct five *from) { return *from; }
CASE(returned, struct five) { return take_five(NAME(fetch)(p + n)); }

OPAQUE void NAME(keep_any)(SPACE struct five *to, ...)
{
    va_list list;
    va_start(list, to);
    *to = va_arg(list, struct five);
    to[1].a = *va_arg(list, SPACE int *);
    va_end(list);
}
CASE(from_variadic, struct five) { NAME(keep_any)(p, give_five(n), &p[n].b); return 0; }

static __attribute__((noinline)) unsigned NAME(two_members)(SPACE struct five *of) { return (unsigned)of->b + of->c; }
static __attribute__((noinline)) u64 NAME(inner_struct)(SPACE struct matrix *of) { return take_pairs(of->corners[1], 1, of->corners[1]); }
CASE(pointer_that_could_be_values, struct five) { return NAME(two_members)(p + n) + NAME(inner_struct)((SPACE struct matrix *)p); }

/* Pointers to parts. */
OPAQUE int NAME(read)(SPACE int *from) { return *from; }
CASE(array_member, struct matrix) { SPACE int (*rows)[5] = p[1].cells; rows[1][2] = n; return rows[2][n % 5]; }
CASE(address_of_array, struct matrix) { __auto_type cells = &p->cells; (*cells)[2][1] = n; return NAME(read)(**cells + 3); }
CASE(row_arithmetic, struct matrix) { *(*(p->cells + n % 3) + 1) = n; return (p->corners + 1)->b + NAME(read)(p->cells[1]); }
CASE(array_typedef, row) { for (int at = 0; at < n; at++) p[at][at % 5] = at; return NAME(read)(p[n]); }
CASE(address_of_lane, lanes4) { __auto_type lane = &p[1][n % 4]; return ++*lane; }
CASE(address_of_complex_part, _Complex int) { __auto_type part = &__imag__ p[n]; return *part ^= n; }

/* Bit-fields, unions, and members that are misaligned or in the other byte order. */
CASE(reading_bits, struct bits) { p += n; return p->low + 3 * p->middle + 5LL * p->negative + 7 * p->flag + p->wide + p->octet + p->rest; }
CASE(writing_bits, struct bits) { p[1].middle = n, p[2].negative = -n, p[3].flag = n & 2, p[4].wide = -77LL * n, p[5].octet = n; return 0; }
CASE(updating_bits, struct bits) { p->low++, p->middle ^= n, p->wide >>= 3; return p->negative /= 3; }
CASE(comparing_bits, struct bits) { u64 sum = 0; for (int at = 0; at < n; at++) sum = 2 * sum + (p[at].low == 3 || (p[at].flag && p[at].low == p[1].low)); return sum; }
CASE(punning, union word) { p[n].real = n; p[n].bytes[3] = 9; return p[n].whole + p[n].halves[0]; }
CASE(reading_packed, struct tight) { double real = p[1].real; float single = p[2].single; return p->number + p->half + p->wide + DIGEST(real) + DIGEST(single); }
CASE(writing_packed, struct tight) { for (int at = 0; at < 9; at++) p[at].number = n, p[at].half = -n, p[at].wide = -n, p[at].real = n, p[at].single = n; return 0; }
CASE(packed_bits, struct tight) { u64 sum = 0; for (int at = 0; at < 9; at++) sum += p[at].many + p[at].last, p[at].many = sum, p[at].few = n; return sum; }
CASE(packed_aggregates, struct tight) { p[1].five = p[2].five, p[3].lanes = p[4].lanes ^ n, p[5].both = p[6].both; return take_five(p[7].five) + p[8].lanes[2]; }
CASE(misaligned_typedef, u8) { SPACE loose_int *loose = (SPACE loose_int *)(p + n); for (int at = 0; at < 40; at++) loose[at] ^= loose[at + 1]; return *loose; }
CASE(little_endian, struct little) { p[1].number = n, p[1].halves[1] = -n, p[1].high = -n, p[1].single = n; return p->wide + p->low + p->high + p->halves[0]; }

/* Vectors and complex numbers. */
CASE(narrow_vectors, lanes2) { p[1] = p[2] ^ p[31]; p[3] = (lanes2){n, 1}; p[5] = (lanes2){0}; return p[7][1]; }
CASE(wide_vectors, u8) { SPACE lanes8 *wide = (SPACE lanes8 *)(p + (NUMBER)p % 32); wide[1] = wide[2] ^ wide[9]; wide[3] = (lanes8){0}; wide[4] = (lanes8){n, 1, 2}; return wide[5][6]; }
CASE(complex_numbers, _Complex double) { p[1] = n + 2.0i, p[20] = 3 - 1.0i; cache_flush(); p[2] = p[1] * p[20]; p[3] = p[1] / p[20]; __real__ p[4] = 1; return 0; }
CASE(complex_singles, _Complex float) { p = (SPACE _Complex float *)((SPACE float *)p + 1); p[n] = p[1]; p[2] = n; _Complex float local = p[15]; return DIGEST(local); }

/* Statements. */
CASE(volatiles, volatile struct five) { p[n].a = p[1].b; p[2] = p[3]; (void)p[4].c; return p[5].d ^= n; }
CASE(declared_after_a_loop, int)
{
    for (int at = 0; at < n; at++)
        if (p[at] & 1)
            p[at] = at;
    SPACE int *last = p + n;
    return *last;
}

/* Conversions of pointers. */
CASE(address_in_a_plain_pointer, struct five)
{
    struct five *volatile opaque = (struct five *)(unsigned)(NUMBER)p;
    return *(SPACE int *)(NUMBER)(unsigned)&opaque[n].c;
}
