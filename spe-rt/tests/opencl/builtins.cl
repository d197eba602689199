/* More of the built-in functions and the syntax, for comparison with PoCL. Each work-item fills a row of results. */

#define ROW 128
#define PUT(value) (*out++ = (value))
#define START size_t id = get_global_id(0); out += id * ROW

#define PAIRS(T)                                                                                                 \
    START;                                                                                                       \
    T x = ((int)id - 128) / (T)16, y = (id * 37 % 64 + 1) / (T)16, second;                                       \
    T##4 seconds;                                                                                                \
    int whole;                                                                                                   \
    PUT(sincos(x, &second)), PUT(second), PUT(fract(x, &second)), PUT(second), PUT(modf(x, &second)), PUT(second); \
    PUT(frexp(x, &whole)), PUT(whole), PUT(remquo(x, y, &whole)), PUT(whole % 8), PUT(ilogb(y));                 \
    PUT(lgamma_r(x + 0.01f, &whole)), PUT(whole), PUT(nextafter(y, x) > y), PUT(minmag(x, y));                   \
    PUT(sincos((T##4)(x, y, 1, 2), &seconds).y), PUT(seconds.x), PUT(ldexp((T##2)(x, y), (int2)(1, -2)).y);      \
    PUT(isnan(x)), PUT(isnan((T)NAN + (T)0 * 0)), PUT(isinf((T)INFINITY)), PUT(isfinite(x)), PUT(isnormal(x)), PUT(signbit(x)); \
    PUT(isordered(x, y)), PUT(isunordered(x, y)), PUT(islessgreater(x, y)), PUT(isnotequal(x, y));               \
    PUT(isgreater((T##3)(x), (T##3)(y)).z), PUT(signbit((T##2)(y, x)).y), PUT(bitselect(x, -y, (T)-0.0f));       \
    PUT(step((T)1, (T##2)(x, y)).y), PUT(smoothstep((T)0, (T)4, (T##2)(x, y)).x), PUT(cross((T##4)(x, y, 1, 2), (T##4)(y)).z)

__kernel void single_pairs(__global float *out)
{
    PAIRS(float);
    PUT(fast_length((float3)(x, y, 1))), PUT(fast_distance(x, y)), PUT(fast_normalize((float2)(x, y)).y), PUT(isnan(nan(5u)));
}

__kernel void double_pairs(__global double *out) { PAIRS(double); }

#define MODES(name, x) PUT(name##_rte(x)), PUT(name##_rtz(x)), PUT(name##_rtp(x)), PUT(name##_rtn(x))
#define AS_WORD(name, x) PUT(as_int(name##_rte(x))), PUT(as_int(name##_rtz(x))), PUT(as_int(name##_rtp(x))), PUT(as_int(name##_rtn(x)))

__kernel void exact(__global long *out, __global const long *in)
{
    START;
    long wide = in[id] >> id % 64;
    int word = wide;
    double real = wide * 0x1p-20;
    AS_WORD(convert_float, word), AS_WORD(convert_float, (ulong)wide), AS_WORD(convert_float, real);
    PUT(as_long(convert_double_rtz(wide))), PUT(as_long(convert_double_rtp(wide))), PUT(as_long(convert_double_rtn((ulong)wide)));
    MODES(convert_long, real), MODES(convert_ushort_sat, real), PUT(convert_ulong_sat(real * 0x1p30)), PUT(convert_int2_sat((double2)(real)).y);
    PUT(convert_char3_sat((long3)(wide)).z), PUT(convert_ulong8_sat((int8)(word)).s5);

    PUT(mad_sat(word, (int)id - 128, word)), PUT(mad_sat((uchar)word, (uchar)id, (uchar)3)), PUT(mad_sat(wide, (long)id - 128, wide));
    PUT(upsample((char)word, (uchar)id)), PUT(upsample((int2)(word), (uint2)(id)).y), PUT(mul24(word >> 9, (int)id));
    PUT(add_sat((short4)(word), (short4)(id * 200)).w), PUT(sub_sat((uchar16)(word), (uchar16)(id)).sb), PUT(abs((char2)(word)).y);
    PUT(rotate((ushort8)(word), (ushort8)(id)).s7), PUT(clz((uchar4)(word)).z), PUT(popcount((long2)(wide)).y), PUT(hadd((char3)(word), (char3)(id)).z);
    PUT(word << id), PUT(wide >> id), PUT(((uchar4)(word) << (uchar4)(id)).y), PUT(min((char)word, (char)id) * (int)sizeof(min((char)1, (char)2)));

    int4 numbers = (int4)(word, id, 3, -word), copies[2] = {1, word};
    numbers.yw = numbers.zx;
    numbers.hi += copies[1].lo;
    PUT(shuffle(numbers, (uint2)(id, id / 4)).y), PUT(shuffle2(numbers, copies[0], (uint8)(id)).s6), PUT((numbers > 3 ? numbers : -numbers).w);
    PUT((!numbers || numbers > 0).z), PUT(select(numbers, copies[1], (uint4)(wide)).x), PUT(numbers[id % 4]), PUT(any(numbers.xyz));

    ushort bits[8] = {word & 0xfbff};
    float single = vload_half(0, (half *)bits) * (1 + (word & 0x700) * 0x1p-18f) * (id % 3 ? 1 : 64);
    PUT(as_int(vload_half(0, (half *)bits)));
    vstore_half(single, 1, (half *)bits), vstore_half_rtz(single, 2, (half *)bits), vstore_half_rtp(single, 3, (half *)bits);
    vstorea_half3_rtn((float3)(single, -single, 0), 1, (half *)bits), vstore_half((double)single, 7, (half *)bits);
    for (int index = 1; index < 8; index++)
        PUT(bits[index]);
    PUT(as_int(vload_half3(1, (half *)bits).z)), PUT(as_int(vloada_half3(1, (half *)bits).z));
}
