/* Kernels that run through their arrays once, as they would be written for a GPU. */

__kernel void saxpy(__global float *y, __global const float *x, float a)
{
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}

/* Launched with an offset, over the inner points. */
__kernel void stencil(__global float *out, __global const float *in, int width)
{
    int at = get_global_id(1) * width + get_global_id(0);
    out[at] = 0.5f * in[at] + 0.125f * (in[at - 1] + in[at + 1] + in[at - width] + in[at + width]);
}

/* A logistic curve stands in for the normal distribution. */
float cumulative(float x) { return 1 / (1 + exp(-1.702f * x)); }

__kernel void options(__global float *price, __global const float *spot, __global const float *years, float rate)
{
    size_t i = get_global_id(0);
    float spread = 0.3f * sqrt(years[i] + 0.25f), ratio = spot[i] + 0.5f;
    float d = (log(ratio) + rate * years[i]) / spread + spread / 2;
    price[i] = ratio * cumulative(d) - exp(-rate * years[i]) * cumulative(d - spread);
}

__kernel void fir(__global float *out, __global const float *in, __constant float *taps, int count)
{
    float sum = 0;
    for (int tap = 0; tap < count; tap++)
        sum = mad(taps[tap], in[get_global_id(0) + tap], sum);
    out[get_global_id(0)] = sum;
}

__kernel void hash64(__global ulong *values, ulong seed)
{
    unsigned long mixed = values[get_global_id(0)] + seed + (1L << 40);
    for (int pass = 0; pass < 4; pass++)
        mixed = (mixed ^ mixed >> 31) * 0x9e3779b97f4a7c15UL;
    values[get_global_id(0)] = mixed;
}

__kernel void triad(__global float *out, __global const float *x, __global const float *y, float a, int count)
{
    int i = get_global_id(0);
    if (i < count)
        out[i] = x[i] + a * y[i];
}

/* Launched over the whole picture. */
__kernel void blur(__global float *out, __global const float *in, int width, int height)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x > 0 && y > 0 && x < width - 1 && y < height - 1) {
        float sum = 0;
        for (int dy = -1; dy <= 1; dy++)
            for (int dx = -1; dx <= 1; dx++)
                sum += in[(y + dy) * width + x + dx];
        out[y * width + x] = sum * (1.0f / 9);
    }
}

/* A structure of arrays, whose stride is a power of two. */
__kernel void fields(__global float *out, __global const float *in, int stride, int count)
{
    float sum = 0;
    for (int field = 0; field < count; field++)
        sum += in[field * stride + get_global_id(0)];
    out[get_global_id(0)] = sum;
}

/* One chain of dependent multiply-adds for each work-item, as in tests of a device's peak. */
__kernel void peak(__global float *out, float start)
{
    float x = start, c = get_local_id(0) * 0x1p-11f;
    for (int pass = 0; pass < 128; pass++) {
#pragma unroll
        for (int step = 0; step < 16; step++)
            x = x * x + c;
    }
    out[get_global_id(0)] = x;
}
