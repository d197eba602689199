/* The syntax and the built-in functions, for comparison with PoCL. Each work-item fills a row of results. */
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define ROW 128
#define PUT(value) (*out++ = (value))
#define START size_t id = get_global_id(0); out += id * ROW

#define MATHS(x, y)                                                                                       \
    PUT(sin(x)), PUT(cos(x)), PUT(tan(x / 8)), PUT(asin(x / 8)), PUT(acos(x / 8)), PUT(atan(x));          \
    PUT(sinh(x)), PUT(cosh(x)), PUT(tanh(x)), PUT(asinh(x)), PUT(acosh(y + 1)), PUT(atanh(x / 9));        \
    PUT(exp(x)), PUT(exp2(x)), PUT(exp10(x / 2)), PUT(expm1(x)), PUT(log(y)), PUT(log2(y));               \
    PUT(log10(y)), PUT(log1p(y)), PUT(sqrt(y)), PUT(rsqrt(y)), PUT(cbrt(x)), PUT(pow(y, x / 2));          \
    PUT(pown(x, 3)), PUT(hypot(x, y)), PUT(atan2(x, y - 2)), PUT(erf(x)), PUT(erfc(x)), PUT(tgamma(y));   \
    PUT(lgamma(y)), PUT(fabs(x)), PUT(floor(x)), PUT(ceil(x)), PUT(trunc(x)), PUT(round(x));              \
    PUT(rint(x)), PUT(fmod(x, y)), PUT(remainder(x, y)), PUT(copysign(y, x)), PUT(fdim(x, y));            \
    PUT(fmin(x, y)), PUT(fmax(x, y)), PUT(fma(x, y, x)), PUT(ldexp(x, 3)), PUT(x / y), PUT(sign(x));      \
    PUT(clamp(x, -y, y)), PUT(mix(x, y, y / 8)), PUT(step(y, x)), PUT(smoothstep(-y, y, x));              \
    PUT(degrees(x)), PUT(radians(x)), PUT(sin(x * 64)), PUT(cos(x * 64))

/* The C library has these names too. */
float sinf(float x) { return sin(x); }
static float expf(float x) { return x + 1; }

/* x is a multiple of 1/16 from -8 to 8, so halves and whole numbers occur. y is positive. */
__kernel void singles(__global float *out)
{
    START;
    float x = ((int)id - 128) / 16.0f, y = (id * 37 % 64 + 1) / 16.0f;
    MATHS(x, y);
    PUT(M_PI_F), PUT(native_divide(x, y)), PUT(floor(x * 1e9f)), PUT(exp(x * 10)), PUT(log(y * 1e-30f));
    PUT(sinf(x)), PUT(expf(x));
}

__kernel void doubles(__global double *out)
{
    START;
    double x = ((int)id - 128) / 16.0 + 1.0 / 1024, y = (id * 37 % 64 + 1) / 16.0;
    MATHS(x, y);
}

#define INTEGERS(type)                                                                                    \
    {                                                                                                     \
        type a = in[id], b = in[id ^ 1] >> id % 64;                                                       \
        PUT(abs(a)), PUT(abs_diff(a, b)), PUT(hadd(a, b)), PUT(rhadd(a, b)), PUT(clz(b)), PUT(popcount(a)); \
        PUT(rotate(a, b)), PUT(add_sat(a, b)), PUT(sub_sat(a, b)), PUT(mul_hi(a, b)), PUT(min(a, b));     \
        PUT(max(a, b)), PUT(bitselect(a, b, (type)id)), PUT(convert_short_sat(b)), PUT(convert_uint_sat(b)); \
        PUT(convert_long_sat(a)), PUT(select(a, b, (type)(id & 2))), PUT(mad_hi(a, b, a));                \
    }

__kernel void integers(__global long *out, __global const long *in)
{
    START;
    INTEGERS(char) INTEGERS(ushort) INTEGERS(int) INTEGERS(uint) INTEGERS(long) INTEGERS(ulong)
    float x = ((int)id - 128) / 4.0f;
    PUT(convert_int(x)), PUT(convert_int_rte(x)), PUT(convert_int_rtp(x)), PUT(convert_long_rtn(x));
    PUT(convert_uchar_sat(x * 16)), PUT(convert_int_sat(x * 0x1p27f)), PUT(convert_char_sat_rte(x * 5));
    PUT(as_int(x + 0.125f)), PUT(sizeof(long)), PUT(sizeof(long int) + sizeof(1L)), PUT(-1L >> 40 == -1);
    PUT(in[id] / 1000003), PUT(in[id] % -77), PUT(mad24((int)id, -3, 5)), PUT(clamp((int)id, 3, 99));
}

typedef float4 colour;
typedef struct { float x, y; float3 normal; } point;
__constant const float4 corners[] = {(float4)(1, 2, 3, 4), (float4)(0.5f)};
__constant float3 up = (float3)(0, 1, 0), half_way = (float3)(0.5f);

float total(float4 v) { return v.x + 2 * v.y + 3 * v.z + 4 * v.w; }
inline float3 lifted(float3 v) { return v + 1.0f; }

kernel void vectors(global float *out, global float4 *in)
{
    START;
    float4 a = in[id], b = (colour)(id * 0.25f), c = (float4)(a.wz, 1.0f, b.x);
    float3 u = a.xyz, v = (float3)(a.w, -a.x, 2);
    point p = {.x = a.y, .y = 2, .normal = v};
    constant float weights[] = {0.25f, 0.75f};
    in[id].z = p.x + p.normal.y;
    (&c)->w += 1;
    PUT(total(b)), PUT(total(c)), PUT(total(corners[id % 2])), PUT(weights[id % 2]), PUT(total((float4)2.0f));
    PUT(dot(a, c)), PUT(dot(u + 1.0f, v * 2.0f)), PUT(length(lifted(u) - v)), PUT(distance(u, v));
    PUT(length(normalize(-(u + v)) + 1.0f)), PUT(dot(cross(u, v), fabs(v) + 1.0f)), PUT(length(a.x - 2));
    PUT(dot(a * length(u), c)), PUT(dot(a.xy, c.s32)), PUT(any(u + 1.0f < 1.5f)), PUT(all(a > 0.25f));
    PUT(all(u + v * 0.0f > 0.25f)), PUT(total(sqrt(a))), PUT(total(fmax(a, 0.5f))), PUT(total(mix(a, b, 0.25f)));
    PUT(total(clamp(a, 0.25f, 0.75f))), PUT(total(select(a, b, a < 0.5f))), PUT(total(pow(a + 1.0f, c)));

    int4 whole = convert_int4(a * 200.0f - 100.0f);
    uchar4 bytes = convert_uchar4_sat(whole * 4);
    PUT(total(convert_float4(bytes))), PUT(total(convert_float4(abs(whole)))), PUT(min(whole, 7).y);
    PUT(total(as_float4(as_int4(a) & ~0xfff))), PUT((whole.xyz / (int3)(2, 3, 4)).z), PUT(vec_step(float3));

    float8 wide = (float8)(a, c);
    float16 widest = (float16)(wide, wide * 2.0f);
    long2 pair = (long2)(1L << 40, id) * 3L;
    PUT(wide.s6), PUT(widest.sF), PUT(total(widest.s159d)), PUT(sqrt(wide).s5), PUT(pair.x + pair.y * 0x100000);
    PUT(total(wide.lo)), PUT(total(widest.hi.odd)), PUT(a.even.y), PUT(c.hi.lo), PUT(u.lo.y);

    const float4 halves = 1 / 2.0f, ones = 1;
    PUT(total(halves + ones)), PUT((float4)(a.x, 2, 3, 4).wx.y), PUT((float4)(a.y).z), PUT(length((float2){3, 4}));

    float3 sides[] = {u + up, id % 2 ? v : v * half_way};
    point q = {1, 2, u - v};
    PUT(length(sides[0])), PUT(length(sides[1])), PUT(length(q.normal)), PUT(length((float3)(a.x)));

    float own[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    vstore3(v, 1, own);
    PUT(total(vload4(0, own + id % 4)));
    vstore4(a, 0, out + id % 4);
    out[8] = total(vload4(0, out + id % 3));
}

typedef struct { uchar red, green, blue; } pixel;
typedef struct { int x, y; } place;

__attribute__((noinline)) int brightness(pixel p) { return p.red + 2 * p.green + 3 * p.blue; }
__attribute__((noinline)) place mirrored(place p) { return (place){p.y, p.x}; }
__attribute__((noinline)) int sum_at(__global const place *p) { return p->x + p->y; }

/* Values that are wider than their alignment, in __global memory. */
__kernel void unaligned(__global int *out, __global uchar *bytes)
{
    START;
    bytes += id * ROW;
    __global const uchar *word = bytes + id % 16;
    PUT((uint)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3]);
    __global pixel *pixels = (__global pixel *)(bytes + 1);
    for (int i = 0; i < 20; i++)
        pixels[i] = (pixel){i, id, 7};
    __global place *places = (__global place *)out;
    for (int i = 0; i < 20; i++)
        places[i] = (place){i, brightness(pixels[i])};
    places[20] = mirrored(mirrored(places[id % 20]));
    places[21].x = sum_at(places + id % 20);
}

typedef struct { int tag; place at; } marker;
typedef struct { ulong wide[2]; marker markers[2]; int grid[2][3], row[2]; } sheet;
enum { SEVEN = 7 };
__constant int4 sevens = (int4)(SEVEN);

int corner(__global int grid[][3]) { return grid[1][2]; }

/* Members of structs in __global memory, and divisions of vectors. */
__kernel void members(__global int *out, __global long *longs)
{
    START;
    size_t odd = id % 2;
    __global ulong *wide = (__global ulong *)longs + id * ROW;
    wide[0] /= id + 3;
    wide[1] = wide[2] * wide[3] + wide[4] % (wide[5] >> 40 | 1);

    __global sheet *own = (__global sheet *)out;
    place at = own->markers[odd].at;
    at.x = id;
    own->markers[1 - odd] = (marker){5, at};
    (*(own->grid + odd))[1] = (*own->grid)[2] ^ corner(own->grid);
    own->grid[0][0] = ((__global int *)&own->row)[odd] + sizeof own->grid;

    out += 32;
    int3 some = vload3(0, out), small = (vload3(1, out) & 255) + (int3)(2, 3, 4) - 1;
    vstore3(some / small, 0, out);
    some %= odd ? small * 7 : small;
    vstore3(some, 2, out);
    typedef uchar4 bytes;
    out[3] = (convert_uchar4(vload4(4, out)) / (uchar)(id | 1)).w;
    __attribute__((opencl_unroll_hint(2)))
    for (int i = 0; i < 2; i++)
        out[4 + i] = (const uchar4)(i, 2, 3, 4).x + (bytes)(5, i, 7, 8).y * 2 + sevens.y;
}

/* Every order of these updates gives the same result. */
#define ATOMICS(words)                                                                                    \
    atomic_add(&words[0], mine), atomic_sub(&words[1], mine), atomic_inc(&words[2]), atomic_dec(&words[3]); \
    atomic_min(&words[4], mine), atomic_max(&words[5], mine), atomic_and(&words[6], mine | ~(1 << id % 29)); \
    atomic_or(&words[7], mine & 0x1010 << id % 7), atomic_xor(&words[8], mine);                           \
    atomic_add(&words[9], atomic_xchg(&words[10], 5));                                                    \
    for (int seen = 0, expected = 1; seen != expected; seen = atomic_cmpxchg(&words[11], expected, expected * 3 + 1)) \
        expected = seen;

__kernel void atomics(volatile __global int *words, __global int *by_group, __global const int *in)
{
    __local int own[16];
    size_t id = get_global_id(0), slot = get_local_id(0);
    int mine = in[id];
    ATOMICS(words)
    atomic_max((volatile __global uint *)&words[12], (uint)mine);
    own[slot] = slot;
    barrier(CLK_LOCAL_MEM_FENCE);
    ATOMICS(own)
    barrier(CLK_LOCAL_MEM_FENCE);
    by_group[id] = own[slot];
}

/* Each group copies another length, between other alignments, and reads back through the cache what DMA wrote. */
__kernel void copies(__global uchar *out, __global const uchar *in)
{
    __local uchar4 room[5000], spare[16];
    __local uchar *bytes = (__local uchar *)room + get_group_id(0) % 3 * 4;
    size_t group = get_group_id(0), count = group * 293 + 1, slot = get_local_id(0);
    __global uchar *row = out + group * 20000, *target = row + 200 + group % 5 * 4;
    target[slot] = slot;
    barrier(CLK_GLOBAL_MEM_FENCE);
    event_t events[2];
    events[0] = async_work_group_copy(bytes, in + group % 4 * 4 + group / 60, count, 0);
    events[1] = async_work_group_copy((__local uchar *)spare, target, 16, 0);
    wait_group_events(2, events);
    row[slot] = ((__local uchar *)spare)[slot];
    barrier(CLK_GLOBAL_MEM_FENCE);
    events[0] = async_work_group_copy(target, bytes, count, 0);
    wait_group_events(1, events);
    barrier(CLK_GLOBAL_MEM_FENCE);
    row[16 + slot] = target[slot * 7];
    events[0] = async_work_group_strided_copy(spare, (__global const uchar4 *)in + group, 16, 5, 0);
    wait_group_events(1, events);
    events[0] = async_work_group_strided_copy((__global uchar4 *)(row + 32), spare, 16, 2, 0);
    wait_group_events(1, events);
}
