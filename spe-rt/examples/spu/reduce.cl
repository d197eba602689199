// Each work-group adds up its elements in local memory, halving their number between barriers.
// spu-image: reduce.elf

__kernel void reduce(__global const ulong *values, __global ulong *sums, __local ulong *partial)
{
    const uint me = get_local_id(0);
    partial[me] = values[get_global_id(0)];
    // The last group may be smaller than the others, and of any size.
    for (uint left = get_local_size(0); left > 1; left = (left + 1) / 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < left / 2)
            partial[me] += partial[me + (left + 1) / 2];
    }
    if (me == 0)
        sums[get_group_id(0)] = partial[0];
}
