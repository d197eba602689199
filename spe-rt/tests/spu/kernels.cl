// The kernels that the suite launches.
// spu-image: kernels.elf

typedef struct {
    uchar tag;
    float3 position;
    long ids[2];
} Body;

__kernel void nothing(void) {}

__kernel void add(__global int *values, int addend) { values[get_global_id(0)] += addend; }

// Counts the visits of each item, and notes where it found itself.
__kernel void survey(__global uint *visits, __global uint16 *places)
{
    __global uint *place = (__global uint *)&places[get_global_linear_id()];
    visits[get_global_linear_id()] += 1;
    for (uint axis = 0; axis < 3; axis++) {
        place[axis] = get_global_id(axis);
        place[3 + axis] = get_group_id(axis);
        place[6 + axis] = get_local_id(axis);
        place[9 + axis] = get_local_size(axis);
    }
    place[12] = get_work_dim();
}

__kernel void sixteen(__global double *out, char a, uchar b, short c, ushort d, int e, uint f, long g, ulong h,
                      float i, double j, int4 k, double16 l, Body m, __constant short *n, __local int *o)
{
    o[1] = n[2];
    out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f, out[6] = g, out[7] = h;
    out[8] = i, out[9] = j, out[10] = k[3], out[11] = l[15];
    out[12] = m.tag, out[13] = m.position[2], out[14] = m.ids[1], out[15] = o[1];
}

__kernel void age(__global Body *bodies) { bodies[get_global_id(0)].ids[1] += bodies[get_global_id(0)].tag; }

__kernel void is_null(__global int *answer, __global const void *pointer) { *answer = pointer == 0; }

__kernel void reverse_groups(__global int *values, __local int *scratch)
{
    scratch[get_local_id(0)] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[get_global_id(0)] = scratch[get_local_size(0) - 1 - get_local_id(0)];
}

/* The same, but each work-item keeps an array across the barrier, which limits the size of a group. */
__kernel void reverse_with_arrays(__global int *values, __local int *scratch)
{
    volatile int kept[64];
    kept[get_local_id(0) % 64] = get_local_size(0) - 1 - get_local_id(0);
    scratch[get_local_id(0)] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[get_global_id(0)] = scratch[kept[get_local_id(0) % 64]];
}

__kernel __attribute__((reqd_work_group_size(4, 2, 1))) void fixed_groups(__global uint *size)
{
    if (get_global_linear_id() == 0)
        *size = get_local_size(0) * 10 + get_local_size(1);
}

__kernel void divide(__global int *values)
{
    values[get_global_id(0)] = 1000 / values[get_global_id(0)]; // The dividing line.
}

__kernel void store_at(__global int *values, int index)
{
    values[get_global_id(0) + index] = 1; // The storing line.
}

__kernel void skip_barrier(void)
{
    if (get_local_id(0) != 1)
        barrier(CLK_LOCAL_MEM_FENCE); // The waiting line.
}

// The first item waits until the counter, to which each of the others adds 1, has reached `goal`.
__kernel void await_count(__global uint *counter, uint goal)
{
    if (get_global_id(0) != 0)
        atomic_inc(counter);
    else
        while (atomic_add(counter, 0) < goal) {
        }
}

// A bug that only the checker notices: channel 16 can only be written.
__kernel void misuse_channel(void) { spu_readch(MFC_LSA); }
