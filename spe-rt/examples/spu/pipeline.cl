// The two stages of an edge detector.
// spu-image: pipeline.elf

// The difference between each pixel and the one to its left.
__kernel void gradient(__global const int *image, __global int *edges)
{
    size_t x = get_global_id(0), i = get_global_id(1) * get_global_size(0) + x;
    edges[i] = x == 0 ? 0 : image[i] - image[i - 1];
}

__kernel void threshold(__global int *edges, int limit)
{
    size_t i = get_global_id(0);
    edges[i] = edges[i] > limit || edges[i] < -limit;
}
