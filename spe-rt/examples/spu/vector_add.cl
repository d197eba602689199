// Adds two arrays, one element for each work-item.
// spu-image: vector_add.elf

__kernel void vector_add(__global const float *a, __global const float *b, __global float *sum)
{
    size_t i = get_global_id(0);
    sum[i] = a[i] + b[i];
}
