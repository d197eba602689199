/* What PoCL cannot be asked, or leaves undefined. The test finds the line of a fault by its comment. */

#define pack(query) (query(0) | query(1) << 8 | query(2) << 16 | query(3) << 24)

void describe(__global uint *out)
{
    out += 10 * get_global_linear_id();
    out[0] += pack(get_global_id), out[1] = pack(get_local_id), out[2] = pack(get_group_id);
    out[3] = pack(get_local_size), out[4] = pack(get_enqueued_local_size), out[5] = pack(get_global_size);
    out[6] = pack(get_num_groups), out[7] = pack(get_global_offset), out[8] = get_local_linear_id();
    out[9] = get_work_dim();
}

__kernel void ids(__global uint *out) { describe(out); }

__kernel void ids_after_barrier(__global uint *out)
{
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    describe(out);
}

/* These are in helpers.cl and helpers.c. */
int from_neighbour(__local int *exchange, int mine);
int sum_of_digits(int number);
int descend(int depth);

__kernel void reductions(__global long *out, __global const int *in, __local int exchange[])
{
    int mine = in[get_global_id(0)];
    long sum = 0;
    for (int times = 1; times <= 2; times++)
        sum += work_group_reduce_add((long)mine * times << 20);
    out += 6 * get_global_id(0);
    out[0] = sum;
    out[1] = work_group_reduce_min(mine);
    out[2] = work_group_reduce_max((float)mine);
    out[3] = work_group_any(mine > 120) + 2 * work_group_all(mine > -120);
    out[4] = from_neighbour(exchange, from_neighbour(exchange, mine));
    out[5] = sum_of_digits(get_global_id(0));
}

/* Neighbouring bytes belong to different groups, and so to different SPEs. */
__kernel void interleave(__global uchar *bytes, uint count)
{
    for (uint at = get_global_id(0); at < count; at += get_global_size(0))
        bytes[at] += at % 251;
}

typedef struct { uchar red, green, blue; } pixel;

__attribute__((noinline)) pixel grey(uchar level) { return (pixel){level, level, level}; }

/* The same for structs that come in a register. */
__kernel void interleave_pixels(__global uchar *bytes, uint count)
{
    for (uint at = get_global_id(0); at < count; at += get_global_size(0))
        ((__global pixel *)bytes)[at] = grey(at % 251);
}

/* Its name is also a built-in function's. */
__kernel void distance(__global int *first, __global int *second)
{
    for (int i = 0; i < 1000; i++)
        second[i] = first[i] + 1;
}

/* The last group to finish adds up what the others wrote. */
__kernel void last_group_sums(__global uint *partial, __global uint *state)
{
    partial[get_group_id(0)] = get_group_id(0) + state[2];
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    if (atomic_inc(&state[0]) == get_num_groups(0) - 1) {
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        for (size_t group = 0; group < get_num_groups(0); group++)
            state[1] += partial[group];
    }
}

typedef struct { uchar tag; uchar spare[7]; long big; } Inner;
typedef struct Outer Outer;
struct Outer { float3 at; Inner inner[2]; int rest[100]; };

__kernel void sixteen(__global long *out, char a, uchar b, short c, unsigned short d, int e, unsigned f, long g,
                      unsigned long h, float i, double j, const int2 k, double16 l, Outer m,
                      __constant Inner *n, __global Outer *restrict o)
{
    long values[] = {a, b, c, d, e, f, g, h, i, j, k.y, l.sf, m.inner[1].big, n[1].big};
    for (int index = 0; index < 14; index++)
        out[index] = values[index];
    m.rest[99]++;
    o[0] = m;
    o[1] = o[0];
}

/* Its variables leave the cache a single way. */
__kernel void crowded(__global uint *out, __global const uint *in)
{
    __local uint ballast[42000];
    uint own[40];
    for (int i = 0; i < 40; i++)
        own[i] = in[get_global_id(0) + i];
    for (size_t i = get_local_id(0); i < 42000; i += get_local_size(0))
        ballast[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = own[get_global_id(0) % 40] + ballast[41999 - get_global_id(0)];
}

__kernel void speak(long number)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    printf("%u: %ld 100%%ld %.1f\n", (uint)get_global_id(0), number, 2.5f);
}

__kernel void mistake(__global int *data, int which, __local int *room)
{
    int id = get_global_id(0);
    if (which == 0)
        data[0] = data[id == 5 ? 5000 : 1]; /* load */
    if (which == 1)
        data[-100 * id] = 1; /* store */
    if (which == 2)
        atomic_inc(data + 5000); /* atomic */
    if (which == 3)
        async_work_group_copy(room, data + 57, 8, 0); /* copy */
    if (which == 4 && id != 3)
        barrier(CLK_LOCAL_MEM_FENCE); /* unreached */
    if (which == 5 && id % 2 == 0)
        barrier(CLK_LOCAL_MEM_FENCE);
    if (which == 5 && id % 2 == 1)
        barrier(CLK_LOCAL_MEM_FENCE); /* different */
    if (which == 6)
        data[0] = 7 / data[1]; /* division */
    if (which == 7)
        data[0] = descend(100000);
}

__kernel void stray(__global int *data)
{
    data[get_global_id(0) == 21 ? 64 : 0] = 1; /* stray */
}
