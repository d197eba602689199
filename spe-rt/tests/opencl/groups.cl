/* Kernels whose work-items share their data, as they would be written for a GPU. */

#define TILE 16

__kernel __attribute__((reqd_work_group_size(TILE, TILE, 1)))
void matmul(__global float *c, __global const float *a, __global const float *b, int n)
{
    __local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int k = 0; k < TILE; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

/* Blelloch's exclusive scan of two numbers for each work-item, with each group's total. */
__kernel void scan(__global uint *out, __global uint *totals, __global const uint *in, __local uint *tree)
{
    uint id = get_local_id(0), count = 2 * get_local_size(0), step_size = 1;
    vstore2(vload2(get_global_id(0), in), id, tree);
    for (uint active = count / 2; active > 0; active /= 2, step_size *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < active)
            tree[step_size * (2 * id + 2) - 1] += tree[step_size * (2 * id + 1) - 1];
    }
    if (id == 0) {
        totals[get_group_id(0)] = tree[count - 1];
        tree[count - 1] = 0;
    }
    for (uint active = 1; active < count; active *= 2) {
        step_size /= 2;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < active) {
            uint left = step_size * (2 * id + 1) - 1, right = left + step_size, moved = tree[left];
            tree[left] = tree[right];
            tree[right] += moved;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[2 * get_global_id(0)] = tree[2 * id];
    out[2 * get_global_id(0) + 1] = tree[2 * id + 1];
}

__kernel void histogram(__global uint *bins, __global const uchar *bytes, uint per_item)
{
    __local uint own[256];
    size_t id = get_local_id(0), items = get_local_size(0);
    for (size_t bin = id; bin < 256; bin += items)
        own[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = 0; i < per_item; i++)
        atomic_inc(&own[bytes[(get_group_id(0) * per_item + i) * items + id]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t bin = id; bin < 256; bin += items)
        atomic_add(&bins[bin], own[bin]);
}

__kernel void reduce(__global int *total, __global const int *in, __local int *partial)
{
    size_t id = get_local_id(0);
    partial[id] = in[get_global_id(0)];
    for (size_t active = get_local_size(0) / 2; active > 0; active /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < active)
            partial[id] += partial[id + active];
    }
    if (id == 0)
        atomic_add(total, partial[0]);
}

__kernel void transpose(__global uint *out, __global const uint *in, int n)
{
    __local uint tile[TILE][TILE + 1];
    int x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = in[get_global_id(1) * n + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(get_group_id(0) * TILE + y) * n + get_group_id(1) * TILE + x] = tile[x][y];
}

/* The fourth lane of a body is its mass. */
__kernel void nbody(__global float4 *pull, __global const float4 *bodies, __local float4 *near)
{
    float3 self = bodies[get_global_id(0)].xyz, sum = (float3)(0.0f);
    for (size_t start = 0; start < get_global_size(0); start += get_local_size(0)) {
        event_t copied = async_work_group_copy(near, bodies + start, get_local_size(0), 0);
        wait_group_events(1, &copied);
        for (size_t other = 0; other < get_local_size(0); other++) {
            float3 towards = near[other].xyz - self;
            float inverse = rsqrt(dot(towards, towards) + 0.01f);
            sum += towards * (near[other].w * inverse * inverse * inverse);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    pull[get_global_id(0)] = (float4)(sum / (float)get_global_size(0), 0.0f);
}

/* A sparse matrix in compressed rows, times a vector. */
__kernel void spmv(__global float *out, __global const uint *starts, __global const uint *columns,
                   __global const float *values, __global const float *x)
{
    size_t row = get_global_id(0);
    float sum = 0;
    for (uint at = starts[row]; at < starts[row + 1]; at++)
        sum += values[at] * x[columns[at]];
    out[row] = sum;
}

__kernel void by_rows(__global float *c, __global const float *a, __global const float *b, int n)
{
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

/* The same for matrices that are stored by column. */
__kernel void by_columns(__global float *c, __global const float *a, __global const float *b, int n)
{
    int column = get_global_id(0), row = get_global_id(1);
    if (row >= n || column >= n)
        return;
    c[column * n + row] = 0;
    for (int k = 0; k < n; k++)
        c[column * n + row] += a[k * n + row] * b[column * n + k];
}
