/* The kernels that run through their arrays once. */

static void add_scaled(unsigned to, unsigned first, unsigned second, float factor, unsigned size)
{
    STREAM(to, first, second, size) {
        for (int i = 0; i < QUADS; i += 8) {
            vec_float4 sums[8];
            UNROLLED for (int j = 0; j < 8; j++) sums[j] = spu_madd(y[i + j], spu_splats(factor), x[i + j]);
            UNROLLED for (int j = 0; j < 8; j++) out[i + j] = sums[j];
        }
    }
}

static void saxpy(const Launch *it) { add_scaled(it->buffers[0], it->buffers[0], it->buffers[1], it->values[0].single, it->sizes[0]); }
static void triad(const Launch *it) { add_scaled(it->buffers[0], it->buffers[1], it->buffers[2], it->values[0].single, it->sizes[0]); }

INLINE vec_float4 cumulative(vec_float4 x) { return _recipf4_fast(1.0f + _expf4(-1.702f * x)); }

static void options(const Launch *it)
{
    const vec_float4 rate = spu_splats(it->values[0].single);
    STREAM(it->buffers[0], it->buffers[1], it->buffers[2], it->sizes[0]) {
        for (int i = 0; i < QUADS; i += 4) {
            vec_float4 prices[4];
            UNROLLED for (int j = 0; j < 4; j++) {
                vec_float4 years = y[i + j], spread = 0.3f * _sqrtf4_fast(years + 0.25f), ratio = x[i + j] + 0.5f;
                vec_float4 d = _divf4_fast(_logf4(ratio) + rate * years, spread) + spread * 0.5f;
                prices[j] = ratio * cumulative(d) - _expf4(-rate * years) * cumulative(d - spread);
            }
            UNROLLED for (int j = 0; j < 4; j++) out[i + j] = prices[j];
        }
    }
}

INLINE vec_uint4 low_product(vec_uint4 a, vec_uint4 b) { return (vec_uint4)si_a(si_a(si_mpyh((qword)a, (qword)b), si_mpyh((qword)b, (qword)a)), si_mpyu((qword)a, (qword)b)); }

/* Four numbers at a time, with their high words in one vector and their low ones in another. */
static void hash64(const Launch *it)
{
    const vec_uchar16 highs = {0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27}, first = {0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23};
    const vec_uint4 seed_high = spu_splats(it->values[0].word + 256), seed_low = spu_splats(it->values[1].word);
    const vec_uint4 factor_high = spu_splats(0x9e3779b9u), factor_low = spu_splats(0x7f4a7c15u), swapped = spu_rl(factor_low, 16);
    STREAM(it->buffers[0], it->buffers[0], 0, it->sizes[0]) {
        for (int i = 0; i < QUADS; i += 8) {
            vec_uint4 high[4], low[4];
            UNROLLED for (int j = 0; j < 4; j++) {
                high[j] = (vec_uint4)spu_shuffle(x[i + 2 * j], x[i + 2 * j + 1], highs), low[j] = (vec_uint4)spu_shuffle(x[i + 2 * j], x[i + 2 * j + 1], highs | 4);
                high[j] = spu_addx(high[j], seed_high, spu_genc(low[j], seed_low)), low[j] += seed_low;
            }
            UNROLLED for (int step = 0; step < 16; step++) {
                int j = step % 4;
                vec_uint4 h = high[j] ^ high[j] >> 31, l = low[j] ^ (low[j] >> 31 | high[j] << 1);
                vec_uint4 bottom = spu_mulo((vec_ushort8)l, (vec_ushort8)factor_low), middle = spu_mhhadd((vec_ushort8)l, (vec_ushort8)swapped, bottom >> 16);
                vec_uint4 other = spu_mulo((vec_ushort8)l, (vec_ushort8)swapped) + (middle & 0xffff);
                low[j] = spu_sel(bottom, other << 16, spu_splats(0xffff0000u));
                high[j] = spu_mhhadd((vec_ushort8)l, (vec_ushort8)factor_low, (middle >> 16) + (other >> 16)) + low_product(h, factor_low) + low_product(l, factor_high);
            }
            UNROLLED for (int j = 0; j < 8; j++) out[i + j] = (vec_float4)spu_shuffle(high[j / 2], low[j / 2], j % 2 ? first | 8 : first);
        }
    }
}

/* Sixteen taps. The second stream runs four quadwords ahead, for the end of each block. */
static void fir(const Launch *it)
{
    vec_float4 taps[16], *edge = blocks[6];
    get(edge, it->buffers[2], 64, 2);
    wait_for(2);
    UNROLLED for (int tap = 0; tap < 16; tap++) taps[tap] = lane(edge[tap / 4], tap % 4);
    STREAM(it->buffers[0], it->buffers[1], 0, it->sizes[0]) {
        get(edge, it->buffers[1] + at + BLOCK, 64, 2);
        for (int i = 0; i < QUADS; i += 8) {
            const vec_float4 *after = x + i + 8;
            if (__builtin_expect(i == QUADS - 8, 0))
                wait_for(2), after = edge;
            vec_float4 in[12], sums[8] = {{0}};
            UNROLLED for (int j = 0; j < 12; j++) in[j] = j < 8 ? x[i + j] : after[j - 8];
            UNROLLED for (int tap = 0; tap < 16; tap++) {
                UNROLLED for (int j = 0; j < 8; j++) sums[j] += taps[tap] * (tap % 4 ? window(in[j + tap / 4], in[j + tap / 4 + 1], tap % 4 * 4) : in[j + tap / 4]);
            }
            UNROLLED for (int j = 0; j < 8; j++) out[i + j] = sums[j];
        }
    }
}

/* Eight fields. */
static void fields(const Launch *it)
{
    enum { PIECE = 4096, COUNT = PIECE / 16 };
    for (unsigned at = 0, side = 0; at < it->sizes[0] + PIECE; at += PIECE, side ^= 1) {
        for (int field = 0; field < 8 && at < it->sizes[0]; field++)
            get(blocks[2 * side] + field * COUNT, it->buffers[1] + field * it->sizes[0] + at, PIECE, side);
        if (!at)
            continue;
        wait_for(!side);
        vec_float4 *restrict in = blocks[2 * !side], *restrict out = blocks[4 + !side];
        for (int i = 0; i < COUNT; i += 4) {
            vec_float4 sums[4] = {{0}};
            _Pragma("GCC unroll 32") for (int j = 0; j < 32; j++) sums[j % 4] += in[j / 4 * COUNT + i + j % 4];
            UNROLLED for (int j = 0; j < 4; j++) out[i + j] = sums[j];
        }
        put(out, it->buffers[0] + at - PIECE, PIECE, !side);
    }
}

/* Adds the first `count` words of `sums` to a buffer's. */
static void add_to(unsigned buffer, const unsigned *sums, unsigned count)
{
    unsigned *words = (unsigned *)blocks[7];
    get(words, buffer, 4 * count, 2);
    wait_for(2);
    for (unsigned index = 0; index < count; index++)
        words[index] += sums[index];
    put(words, buffer, 4 * count, 2);
}

static void reduce(const Launch *it)
{
    vec_uint4 sums[4] = {{0}};
    STREAM(0, it->buffers[1], 0, it->sizes[1]) {
        for (int i = 0; i < QUADS; i += 16) {
            UNROLLED for (int j = 0; j < 16; j++) sums[j % 4] += (vec_uint4)x[i + j];
        }
    }
    vec_uint4 all = sums[0] + sums[1] + sums[2] + sums[3];
    add_to(it->buffers[0], (unsigned[]){all[0] + all[1] + all[2] + all[3]}, 1);
}

/* Each 128 numbers by themselves. */
static void scan(const Launch *it)
{
    STREAM(it->buffers[0], it->buffers[2], 0, it->sizes[2]) {
        unsigned *totals = (unsigned *)blocks[6 + side];
        for (int group = 0; group < QUADS / 32; group++) {
            vec_uint4 before = {0};
            _Pragma("GCC unroll 32") for (int i = 0; i < 32; i++) {
                vec_uint4 own = (vec_uint4)x[32 * group + i], sums = own + spu_rlmaskqwbyte(own, -4);
                sums += spu_rlmaskqwbyte(sums, -8);
                out[32 * group + i] = (vec_float4)(before + (sums - own));
                before += (vec_uint4)lane((vec_float4)sums, 3);
            }
            totals[group] = before[0];
        }
        put(totals, it->buffers[1] + at / 128, QUADS / 8, side);
    }
}

/* A quadword for each count spares the rotations, and four tables keep neighbours from waiting for one another. */
static void histogram(const Launch *it)
{
    static vec_uint4 counts[4][256];
    unsigned sums[256];
    __builtin_memset(counts, 0, sizeof counts);
    STREAM(0, it->buffers[1], 0, it->sizes[1]) {
        for (int i = 0; i < QUADS; i++) {
            qword bytes = (qword)x[i], offsets[4];
            UNROLLED for (int table = 0; table < 4; table++) offsets[table] = si_shli(si_andi(si_rotmi(bytes, -8 * table), 255), 4);
            UNROLLED for (int word = 0; word < 4; word++) {
                vec_uint4 *places[4], old[4];
                UNROLLED for (int table = 0; table < 4; table++)
                    old[table] = *(places[table] = (vec_uint4 *)((char *)counts[table] + si_to_uint(si_rotqbyi(offsets[table], 4 * word))));
                UNROLLED for (int table = 0; table < 4; table++) *places[table] = old[table] + 1;
            }
        }
    }
    for (int bin = 0; bin < 256; bin++)
        sums[bin] = (counts[0][bin] + counts[1][bin] + counts[2][bin] + counts[3][bin])[0];
    add_to(it->buffers[0], sums, 256);
}

/* Groups of 256. */
static void peak(const Launch *it)
{
    for (unsigned at = 0; at < it->sizes[0]; at += 128) {
        vec_float4 x[8], c[8], *out = blocks[0] + at % 256 / 16;
        UNROLLED for (int j = 0; j < 8; j++) x[j] = spu_splats(it->values[0].single), c[j] = spu_convtf(((vec_uint4){0, 1, 2, 3}) + (at / 4 % 256 + 4 * j), 11);
        for (int pass = 0; pass < 128; pass++) {
            _Pragma("GCC unroll 128") for (int step = 0; step < 128; step++) x[step % 8] = spu_madd(x[step % 8], x[step % 8], c[step % 8]);
        }
        wait_for(0);
        UNROLLED for (int j = 0; j < 8; j++) out[j] = x[j];
        put(out, it->buffers[0] + at, 128, 0);
    }
}
