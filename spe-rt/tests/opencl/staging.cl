/* Kernels whose data the compiler moves by DMA. The test finds the line of a fault by its comment. */

__kernel void add(__global int *sum, __global const int *a, __global const int *b)
{
    size_t id = get_global_id(0);
    sum[id] = a[id] + 1;
    sum[id] += b[id];
}

/* Another launch may be storing the bytes between. */
__kernel void every_third(__global uchar *bytes, uint which)
{
    if (get_global_id(0) % 3 == which)
        bytes[get_global_id(0)] = which + 1;
}

__kernel void shift(__global uchar *out, __global const uchar *in, int distance)
{
    out[get_global_id(0)] = in[get_global_id(0) + distance]; /* shifted */
}

typedef struct {
    union { float4 low; int index[4]; };
    struct { int key; bool is_leaf; };
} Node;

__kernel void mark_leaves(__global Node *nodes)
{
    __global Node *node = nodes + get_global_id(0);
    if (node->is_leaf)
        node->index[3] = node->key;
}

#define EIGHT(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7)
#define MANY(F) EIGHT(F, 1) EIGHT(F, 2) EIGHT(F, 3) EIGHT(F, 4) EIGHT(F, 5) EIGHT(F, 6) EIGHT(F, 7)
#define PARAMETERS(n) , int factor##n, __global const int *term##n
#define TERM(n) +factor##n * term##n[0]

__kernel void many_arguments(__global int *out, int start MANY(PARAMETERS))
{
    *out = start MANY(TERM);
}

__kernel void print_vectors(float4 v)
{
    printf("%.1v4hlf %#v2hhx %v3ld %s\n", v, (uchar2)(10, 255), (long3)(1, -2, 1L << 40), "end");
}

__kernel void intrinsics(__global uint4 *data)
{
    uint4 own = data[get_global_id(0)];
    own = spu_add(spu_rlqwbyte(own, 4), spu_splats(spu_extract(own, 3)));
    data[get_global_id(0)] = as_uint4(si_ai(as_char16(spu_subx(spu_sl(own, 1), spu_cntlz(own), spu_genb(own, (uint4)0))), 100));
}

/* The even words count. Some odd ones get both atomic and plain updates from one work-item. */
__kernel void tally(__global uint *words, uint count)
{
    size_t id = get_global_id(0);
    atomic_add(&words[2 * (id * 40503 % count)], 3);
    if (id < count && id % 64 == 0) {
        atomic_dec(&words[2 * id + 1]);
        words[2 * id + 1] *= 2;
        atomic_dec(&words[2 * id + 1]);
    }
}
