/* libmisc and libsim, on any processor. */
#include <libmisc.h>
#include <libsim.h>
#include <profile.h>
#include <string.h>
#ifdef __SPU__
#include <ea.h>
#endif

#include "check.h"

typedef float floats __attribute__((vector_size(16)));
typedef int ints __attribute__((vector_size(16)));
typedef unsigned int uints __attribute__((vector_size(16)));

#define SAME(type, vector, ...) ({ type left = vector, right = {__VA_ARGS__}; CHECK(!memcmp(&left, &right, 16)); })

static void allocation(void)
{
    /* The brackets choose the library's functions over the inline ones. */
    char *block = (calloc_align)(25, 4, 7);
    CHECK((size_t)block % 128 == 0 && block[99] == 0);
    block[99] = 5;
    block = (realloc_align)(block, 3000, 10);
    CHECK((size_t)block % 1024 == 0 && block[99] == 5);
    (free_align)(block);
    /* This is how IBM's inline code frees a block. */
    free(((void **)malloc_align(1, 4))[-1]);
}

static void vectors(void)
{
    floats f = {-3, 0.25f, 0.5f, 9}, g = {1, -2, 0.75f, 4};
    ints i = {4, -7, 6, -9}, j = {-1, 0, 8, -10};
    unsigned char bytes[48] __attribute__((aligned(16))) = "-abcdefghijklmnop";

    SAME(floats, max_float_v(f, g), 1, 0.25f, 0.75f, 9);
    SAME(floats, min_float_v(f, g), -3, -2, 0.5f, 4);
    SAME(ints, max_int_v(i, j), 4, 0, 8, -9);
    SAME(ints, min_int_v(i, j), -1, -7, 6, -10);
    CHECK(max_vec_float3(f) == 0.5f && max_vec_float4(f) == 9 && min_vec_float3(-f) == -0.5f && min_vec_float4(-f) == -9);
    CHECK(max_vec_int3(-i) == 7 && max_vec_int4(-i) == 9 && min_vec_int3(i) == -7 && min_vec_int4(i) == -9);
    CHECK(clamp(5, 1, 2) == 2 && clamp(0, 1, 2) == 1 && clamp_0_to_1(2) > 0.9999f && clamp_0_to_1(2) <= 1);
    SAME(floats, clamp_0_to_1_v(f), 0, 0.25f, 0.5f, clamp_0_to_1(9));
    SAME(floats, clamp_minus1_to_1_v(f), clamp_minus1_to_1(-3), 0.25f, 0.5f, clamp_minus1_to_1(9));
    store_vec_unaligned(bytes + 19, load_vec_unaligned(bytes + 1));
    CHECK(!memcmp(bytes + 18, "\0abcdefghijklmnop", 18));
}

static void random_numbers(void)
{
    srand_v((uints){1, 2, 0, -1});
    SAME(ints, rand_v(), 48271, 96542, 48271, 2147435376);
    SAME(ints, rand_v(), 182605794, 365211588, 182605794, 1964877853);
    float sum = 0;
    for (int round = 0; round < 500; round++) {
        float unit[] = {rand_0_to_1(), rand_0_to_1_v()[1], (rand_minus1_to_1() + 1) / 2, (rand_minus1_to_1_v()[3] + 1) / 2};
        for (int index = 0; index < 4; index++) {
            CHECK(unit[index] >= 0 && unit[index] < 1);
            sum += unit[index];
        }
    }
    CHECK(sum > 950 && sum < 1050);
}

#ifdef __SPU__
static void copies(void)
{
    static unsigned char out[20016] __attribute__((aligned(16))), back[sizeof out + 16] __attribute__((aligned(16)));
    static const unsigned int sizes[] = {0, 1, 7, 31, 513, 20000}, offsets[][2] = {{0, 0}, {3, 3}, {1, 14}, {8, 5}};
    uint64_t memory = ((unsigned int)malloc_ea(sizeof back + 32) + 31) & ~15u;

    for (unsigned int index = 0; index < sizeof out; index++)
        out[index] = index % 251 + 1;
    for (unsigned int index = 0; index < 24; index++) {
        unsigned int size = sizes[index / 4], ls = offsets[index % 4][0], ea = offsets[index % 4][1];
        memset(back, 0, sizeof back);
        copy_from_ls(memory - 16, (uint32_t)back, sizeof back);
        CHECK(copy_from_ls(memory + ea, (uint32_t)out + ls, size) == size);
        back[ls + size + 2] = 9;
        CHECK(copy_to_ls((uint32_t)back + ls, memory + ea - 1, size + 2) == size + 2);
        CHECK(!back[ls] && !memcmp(back + ls + 1, out + ls, size) && !back[ls + size + 1] && back[ls + size + 2] == 9);
    }
}
#endif

int main(void)
{
    char text[3] = "";

    prof_clear();
    prof_start();
    allocation();
    prof_stop();
    vectors();
    random_numbers();
#ifdef __SPU__
    copies();
#endif
    int file = sim_open("scratch", O_RDWR | O_CREAT, 0600);
    CHECK(sim_write(file, "-ok", 3) == 3 && sim_lseek(file, 1, SEEK_SET) == 1 && sim_read(file, text, 2) == 2);
    CHECK(sim_close(file) == 0);
    sim_printf("%s\n", text);
    return 0;
}
