/* The kernels of pictures and matrices. */

/* Runs `combine` on each three rows of a square picture. The border of the result is left as it was. */
INLINE void for_inner_points(const Launch *it, void (*combine)(vec_float4 *restrict, const vec_float4 *[3]))
{
    const unsigned width = it->values[0].word, pitch = 4 * width, quads = width / 4;
    vec_float4 *ring = blocks[0] + 8;
    for (unsigned row = 0; row < 3; row++)
        get(ring + row * quads, it->buffers[1] + row * pitch, pitch, 1);
    for (unsigned row = 1; row < width - 1; row++) {
        unsigned side = row % 2, to = it->buffers[0] + row * pitch;
        if (row + 2 < width)
            get(ring + (row + 2) % 4 * quads, it->buffers[1] + (row + 2) * pitch, pitch, !side);
        wait_for(side);
        vec_float4 *out = blocks[6 + side];
        for (unsigned i = 0; i < quads; i += 8)
            combine(out + i, (const vec_float4 *[3]){ring + (row - 1) % 4 * quads + i, ring + row % 4 * quads + i, ring + (row + 1) % 4 * quads + i});
        const unsigned cuts[] = {4, 8, 16, pitch - 16, pitch - 8, pitch - 4};
        UNROLLED for (int piece = 0; piece < 5; piece++) put((char *)out + cuts[piece], to + cuts[piece], cuts[piece + 1] - cuts[piece], side);
    }
}

INLINE void five_points(vec_float4 *restrict out, const vec_float4 *rows[3])
{
    vec_float4 results[8];
    const vec_float4 *in = rows[1];
    UNROLLED for (int i = 0; i < 8; i++) results[i] = 0.5f * in[i] + 0.125f * ((window(in[i - 1], in[i], 12) + window(in[i], in[i + 1], 4)) + (rows[0][i] + rows[2][i]));
    UNROLLED for (int i = 0; i < 8; i++) out[i] = results[i];
}

INLINE void nine_points(vec_float4 *restrict out, const vec_float4 *rows[3])
{
    vec_float4 sums[10];
    UNROLLED for (int i = 0; i < 10; i++) sums[i] = rows[0][i - 1] + rows[1][i - 1] + rows[2][i - 1];
    UNROLLED for (int i = 0; i < 8; i++) out[i] = (window(sums[i], sums[i + 1], 12) + sums[i + 1] + window(sums[i + 1], sums[i + 2], 4)) * (1.0f / 9);
}

static void stencil(const Launch *it) { for_inner_points(it, five_points); }
static void blur(const Launch *it) { for_inner_points(it, nine_points); }

enum { SIDE = 64, SIDE_QUADS = SIDE / 4 };

/* Moves a square of a matrix of `n` columns. `list` is a number for each that may be under way. */
static void move_square(unsigned command, void *local, unsigned matrix, unsigned n, unsigned row, unsigned column, unsigned list, unsigned tag)
{
    static vec_uint4 lists[6][SIDE / 2];
    unsigned start = matrix + 4 * SIDE * (row * n + column);
    vec_uint4 elements = {4 * SIDE, start, 4 * SIDE, start + 4 * n};
    _Pragma("GCC unroll 32") for (int pair = 0; pair < SIDE / 2; pair++, elements += (vec_uint4){0, 8 * n, 0, 8 * n}) lists[list][pair] = elements;
    __asm__ volatile("" ::: "memory");
    spu_mfcdma32(local, (unsigned)lists[list], sizeof lists[0], tag, command);
}

static __attribute__((noinline)) void add_product(vec_float4 *restrict c, const vec_float4 *a, const vec_float4 *b)
{
    for (int piece = 0; piece < SIDE / 4 * 2; piece++) {
        int row = piece / 2 * 4, column = piece % 2 * 8;
        vec_float4 sums[32];
        _Pragma("GCC unroll 32") for (int at = 0; at < 32; at++) sums[at] = c[(row + at / 8) * SIDE_QUADS + column + at % 8];
        for (int k = 0; k < SIDE_QUADS; k += 2) {
            _Pragma("GCC unroll 256") for (int at = 0; at < 256; at++)
                sums[at % 32] += lane(a[(row + at / 8 % 4) * SIDE_QUADS + k + at / 128], at / 32 % 4) * b[(4 * k + at / 32) * SIDE_QUADS + column + at % 8];
        }
        _Pragma("GCC unroll 32") for (int at = 0; at < 32; at++) c[(row + at / 8) * SIDE_QUADS + column + at % 8] = sums[at];
    }
}

static void multiply(unsigned c, unsigned a, unsigned b, unsigned n)
{
    const unsigned squares = n / SIDE, steps = squares * squares * squares;
    for (unsigned step = 0; step <= steps; step++) {
        unsigned side = step % 2, done = step - 1, result = done / squares, own = result % 2;
        if (step < steps) {
            move_square(MFC_GETL_CMD, blocks[side], a, n, step / squares / squares, step % squares, side, side);
            move_square(MFC_GETL_CMD, blocks[2 + side], b, n, step % squares, step / squares % squares, 2 + side, side);
        }
        if (!step)
            continue;
        if (done % squares == 0) {
            wait_for(2 + own);
            UNROLLED for (int i = 0; i < QUADS; i++) blocks[4 + own][i] = spu_splats(0.0f);
        }
        wait_for(!side);
        add_product(blocks[4 + own], blocks[!side], blocks[2 + !side]);
        if (step % squares == 0)
            move_square(MFC_PUTL_CMD, blocks[4 + own], c, n, result / squares, result % squares, 4 + own, 2 + own);
    }
}

static void matmul(const Launch *it) { multiply(it->buffers[0], it->buffers[1], it->buffers[2], it->values[0].word); }
static void by_rows(const Launch *it) { matmul(it); }
static void by_columns(const Launch *it) { multiply(it->buffers[0], it->buffers[2], it->buffers[1], it->values[0].word); }

static void transpose(const Launch *it)
{
    const unsigned n = it->values[0].word, squares = n / SIDE;
    for (unsigned step = 0; step <= squares * squares; step++) {
        unsigned side = step % 2, done = step - 1;
        if (step < squares * squares)
            move_square(MFC_GETL_CMD, blocks[side], it->buffers[1], n, step / squares, step % squares, side, side);
        if (!step)
            continue;
        wait_for(!side);
        vec_float4 *restrict in = blocks[!side], *restrict out = blocks[2 + !side];
        for (int row = 0; row < SIDE_QUADS; row++) {
            UNROLLED for (int column = 0; column < SIDE_QUADS; column++) {
                vec_float4 four[4];
                UNROLLED for (int i = 0; i < 4; i++) four[i] = in[(4 * row + i) * SIDE_QUADS + column];
                transpose_four(four);
                UNROLLED for (int i = 0; i < 4; i++) out[(4 * column + i) * SIDE_QUADS + row] = four[i];
            }
        }
        move_square(MFC_PUTL_CMD, out, it->buffers[0], n, done % squares, done / squares, 2 + !side, !side);
    }
}

/* All the bodies fit local store. Each pass of the inner loop pulls 24 of them. */
static void nbody(const Launch *it)
{
    enum { SETS = 6 };
    const unsigned count = it->sizes[1] / 16;
    vec_float4 *bodies = blocks[0], *pulls = blocks[4];
    for (unsigned at = 0; at < it->sizes[1]; at += BLOCK)
        get((char *)bodies + at, it->buffers[1] + at, smaller(BLOCK, it->sizes[1] - at), 0);
    wait_for(0);
    for (unsigned first = 0; first < count; first += 4 * SETS) {
        vec_float4 own[SETS][4], sums[SETS][4] = {{{0}}};
        UNROLLED for (int set = 0; set < SETS; set++) {
            UNROLLED for (int i = 0; i < 4; i++) own[set][i] = bodies[first + 4 * set + i];
            transpose_four(own[set]);
        }
        for (unsigned other = 0; other < count; other++) {
            vec_float4 body = bodies[other];
            UNROLLED for (int set = 0; set < SETS; set++) {
                vec_float4 x = lane(body, 0) - own[set][0], y = lane(body, 1) - own[set][1], z = lane(body, 2) - own[set][2];
                vec_float4 square = x * x + (y * y + (z * z + 0.01f)), rough = spu_rsqrte(square);
                vec_float4 inverse = spu_madd(spu_nmsub(square * rough, rough, spu_splats(1.0f)), rough * 0.5f, rough);
                vec_float4 pull = (lane(body, 3) * inverse) * (inverse * inverse);
                sums[set][0] += x * pull, sums[set][1] += y * pull, sums[set][2] += z * pull;
            }
        }
        UNROLLED for (int set = 0; set < SETS; set++) {
            transpose_four(sums[set]);
            UNROLLED for (int i = 0; i < 4; i++) pulls[first + 4 * set + i] = sums[set][i] * (1.0f / count);
        }
        put(pulls + first, it->buffers[0] + 16 * first, 16 * smaller(4 * SETS, count - first), 0);
    }
}

/* The columns lie in a band of 2,048 after an eighth of the entry's number, so x slides through a ring. A row has at
   most 16 entries. The products of 256 rows are made as vectors, and each row then adds its own under a mask. */
static void spmv(const Launch *it)
{
    enum { ROWS = 256, RING = 2 * BLOCK / 4 };
    static unsigned starts[3][ROWS + 32] __attribute__((aligned(128)));
    static float results[2][ROWS] __attribute__((aligned(128)));
    const unsigned rows = it->sizes[0] / 4, pieces = rows / ROWS;
    float *ring = (float *)blocks[8];
    for (unsigned piece = 0, fetched = 0; piece < pieces + 2; piece++) {
        unsigned side = piece % 2;
        wait_for(2);
        if (piece < pieces)
            get(starts[piece % 3], it->buffers[1] + 4 * ROWS * piece, 4 * ROWS + 16, 2);
        if (piece >= 1 && piece <= pieces) {
            unsigned first = starts[(piece - 1) % 3][0] & -32, last = starts[(piece - 1) % 3][ROWS], size = smaller(4 * (last - first) + 15, BLOCK) & -16;
            get(blocks[2 * side], it->buffers[2] + 4 * first, size, side);
            get(blocks[4 + 2 * side], it->buffers[3] + 4 * first, size, side);
            for (; fetched < last / 8 + 2048; fetched += 256)
                get(ring + fetched % RING, it->buffers[4] + 4 * (fetched % rows), 1024, side);
        }
        if (piece < 2)
            continue;
        wait_for(!side);
        const unsigned *own = starts[(piece - 2) % 3], first = own[0] & -32;
        vec_float4 *products = blocks[4 + 2 * !side];
        for (unsigned i = 0; 4 * i < own[ROWS] - first; i += 4) {
            vec_float4 gathered[4];
            UNROLLED for (int j = 0; j < 4; j++) {
                vec_uint4 places = (vec_uint4)blocks[2 * !side][i + j] % RING;
                gathered[j] = (vec_float4){ring[places[0]], ring[places[1]], ring[places[2]], ring[places[3]]};
            }
            UNROLLED for (int j = 0; j < 4; j++) products[i + j] *= gathered[j];
        }
        for (int row = 0; row < ROWS; row += 4) {
            vec_float4 sums[4] = {{0}};
            UNROLLED for (int j = 0; j < 4; j++) {
                unsigned start = own[row + j] - first;
                vec_uint4 length = spu_splats(own[row + j + 1] - own[row + j]), numbers = (vec_uint4){0, 1, 2, 3} - start % 4;
                UNROLLED for (int i = 0; i < 5; i++) sums[j] += spu_and(products[start / 4 + i], (vec_float4)spu_cmpgt(length, numbers + 4 * i));
            }
            transpose_four(sums);
            *(vec_float4 *)&results[side][row] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        }
        put(results[side], it->buffers[0] + 4 * ROWS * (piece - 2), 4 * ROWS, !side);
    }
}
