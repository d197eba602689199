/* Maths, integer, geometric and relational functions, for scalars and for vectors lane by lane. */

#define __CL_MIN(a, b) ((b) < (a) ? (b) : (a))
#define __CL_MAX(a, b) ((a) < (b) ? (b) : (a))

/* Two ways to keep an argument. The first promotes a scalar that is narrower than `int`, but mentions the
   argument only once, so the text of nested calls does not grow exponentially. */
#define __CL_PROMOTED(name, x) __auto_type name = (x)*1
#define __CL_EXACT(name, x) __CL_VALUE_TYPE(x) name = (x)

/* A `type` whose lanes are `value`, in which __cl_a, __cl_b and __cl_c are the lanes of the arguments.
   A scalar argument serves every lane. */
#define __CL_MAP(keep, type, a, b, c, value)                                           \
    ({                                                                                 \
        keep(__cl_as, a);                                                              \
        keep(__cl_bs, b);                                                              \
        keep(__cl_cs, c);                                                              \
        __CL_BUILD(type, ({                                                            \
                       __CL_LANE_TYPE(__cl_as) __cl_a = __CL_LANE(__cl_as, __cl_lane); \
                       __CL_LANE_TYPE(__cl_bs) __cl_b = __CL_LANE(__cl_bs, __cl_lane); \
                       __CL_LANE_TYPE(__cl_cs) __cl_c = __CL_LANE(__cl_cs, __cl_lane); \
                       (void)__cl_a, (void)__cl_b, (void)__cl_c, value;                \
                   }));                                                                \
    })

/* An expression with the type of whichever is a vector, or else with that of their sum. */
#define __CL_COMMON(a, b)     \
    __builtin_choose_expr(    \
        __CL_IS_VECTOR(a), a, \
        __builtin_choose_expr(__CL_IS_VECTOR(b), b, __CL_UNLESS_VECTOR(a, 0) + __CL_UNLESS_VECTOR(b, 0)))
#define __CL_MAP1(a, value) __CL_MAP(__CL_PROMOTED, __typeof__(__cl_as), a, 0, 0, value)
#define __CL_MAP2(a, b, value) \
    __CL_MAP(__CL_PROMOTED, __typeof__(__CL_COMMON(__cl_as, __cl_bs)), a, b, 0, value)
#define __CL_MAP3(a, b, c, value) \
    __CL_MAP(__CL_PROMOTED, __typeof__(__CL_COMMON(__CL_COMMON(__cl_as, __cl_bs), __cl_cs)), a, b, c, value)
/* For results that have exactly the type of the first argument. */
#define __CL_MAP_EXACT(a, b, value) __CL_MAP(__CL_EXACT, __typeof__(__cl_as), a, b, 0, value)

/* Floating point. Whatever is not defined here is newlib's, under a name that kernels cannot clash with. */

#define __CL_BY_PRECISION(name, x) _Generic((x), double : __cl_##name, default : __cl_##name##f)
#define __CL_FLOATING_ONLY(name) \
    ({ _Static_assert(__CL_IS_FLOATING(__cl_a), #name " needs float or double: cast its argument"); })
#define __CL_MATH1(name, a) __CL_MAP1(a, (__CL_FLOATING_ONLY(name), __CL_BY_PRECISION(name, __cl_a)(__cl_a)))
#define __CL_MATH2(name, a, b) \
    __CL_MAP2(a, b, (__CL_FLOATING_ONLY(name), __CL_BY_PRECISION(name, __cl_a + __cl_b)(__cl_a, __cl_b)))

#define __CL_NEWLIB1(name)                                                       \
    __CL_INLINE float __cl_##name##f(float x) { return __builtin_##name##f(x); } \
    __CL_INLINE double __cl_##name(double x) { return __builtin_##name(x); }
#define __CL_NEWLIB2(name)                                                                   \
    __CL_INLINE float __cl_##name##f(float x, float y) { return __builtin_##name##f(x, y); } \
    __CL_INLINE double __cl_##name(double x, double y) { return __builtin_##name(x, y); }

__CL_NEWLIB1(acos)
__CL_NEWLIB1(acosh)
__CL_NEWLIB1(asin)
__CL_NEWLIB1(asinh)
__CL_NEWLIB1(atan)
__CL_NEWLIB1(atanh)
__CL_NEWLIB1(cbrt)
__CL_NEWLIB1(cos)
__CL_NEWLIB1(cosh)
__CL_NEWLIB1(erf)
__CL_NEWLIB1(erfc)
__CL_NEWLIB1(exp)
__CL_NEWLIB1(exp2)
__CL_NEWLIB1(expm1)
__CL_NEWLIB1(fabs)
__CL_NEWLIB1(lgamma)
__CL_NEWLIB1(log)
__CL_NEWLIB1(log10)
__CL_NEWLIB1(log1p)
__CL_NEWLIB1(log2)
__CL_NEWLIB1(sin)
__CL_NEWLIB1(sinh)
__CL_NEWLIB1(sqrt)
__CL_NEWLIB1(tan)
__CL_NEWLIB1(tanh)
__CL_NEWLIB1(tgamma)
__CL_NEWLIB2(atan2)
__CL_NEWLIB2(copysign)
__CL_NEWLIB2(fdim)
__CL_NEWLIB2(fmod)
__CL_NEWLIB2(hypot)
__CL_NEWLIB2(pow)
__CL_NEWLIB2(remainder)

/* From 2^23 up every single is whole already. */
__CL_INLINE float __cl_truncf(float x) { return __builtin_fabsf(x) < 0x1p23f ? (float)(int)x : x; }
__CL_INLINE float __cl_floorf(float x) { return __cl_truncf(x) - (__cl_truncf(x) > x ? 1.0f : 0.0f); }
__CL_INLINE float __cl_ceilf(float x) { return __cl_truncf(x) + (__cl_truncf(x) < x ? 1.0f : 0.0f); }

/* Rounds to nearest, and takes a half away from zero only if `at_half`. */
__CL_INLINE float __cl_nearest(float x, int at_half)
{
    float whole = __cl_truncf(x), rest = __builtin_fabsf(x - whole);
    return rest > 0.5f || (rest == 0.5f && at_half) ? whole + (x < 0 ? -1.0f : 1.0f) : whole;
}

__CL_INLINE float __cl_roundf(float x) { return __cl_nearest(x, 1); }
__CL_INLINE float __cl_rintf(float x) { return __cl_nearest(x, (int)x & 1); }
__CL_INLINE double __cl_trunc(double x) { return __builtin_trunc(x); }
__CL_INLINE double __cl_floor(double x) { return __builtin_floor(x); }
__CL_INLINE double __cl_ceil(double x) { return __builtin_ceil(x); }
__CL_INLINE double __cl_round(double x) { return __builtin_round(x); }
__CL_INLINE double __cl_rint(double x) { return __builtin_rint(x); }

/* The SPU's estimate has 12 bits, and one step of Newton's method doubles that. */
__CL_INLINE float __cl_rsqrtf(float x)
{
    float estimate = spu_extract(spu_rsqrte(spu_promote(x, 0)), 0);
    return estimate + 0.5f * estimate * (0x1.000002p0f - x * estimate * estimate);
}

__CL_INLINE double __cl_rsqrt(double x) { return 1 / __builtin_sqrt(x); }
__CL_INLINE float __cl_exp10f(float x) { return __builtin_powf(10, x); }
__CL_INLINE double __cl_exp10(double x) { return __builtin_pow(10, x); }

#define acos(x) __CL_MATH1(acos, x)
#define acosh(x) __CL_MATH1(acosh, x)
#define asin(x) __CL_MATH1(asin, x)
#define asinh(x) __CL_MATH1(asinh, x)
#define atan(x) __CL_MATH1(atan, x)
#define atanh(x) __CL_MATH1(atanh, x)
#define cbrt(x) __CL_MATH1(cbrt, x)
#define ceil(x) __CL_MATH1(ceil, x)
#define cos(x) __CL_MATH1(cos, x)
#define cosh(x) __CL_MATH1(cosh, x)
#define erf(x) __CL_MATH1(erf, x)
#define erfc(x) __CL_MATH1(erfc, x)
#define exp(x) __CL_MATH1(exp, x)
#define exp10(x) __CL_MATH1(exp10, x)
#define exp2(x) __CL_MATH1(exp2, x)
#define expm1(x) __CL_MATH1(expm1, x)
#define fabs(x) __CL_MATH1(fabs, x)
#define floor(x) __CL_MATH1(floor, x)
#define lgamma(x) __CL_MATH1(lgamma, x)
#define log(x) __CL_MATH1(log, x)
#define log10(x) __CL_MATH1(log10, x)
#define log1p(x) __CL_MATH1(log1p, x)
#define log2(x) __CL_MATH1(log2, x)
#define rint(x) __CL_MATH1(rint, x)
#define round(x) __CL_MATH1(round, x)
#define rsqrt(x) __CL_MATH1(rsqrt, x)
#define sin(x) __CL_MATH1(sin, x)
#define sinh(x) __CL_MATH1(sinh, x)
#define sqrt(x) __CL_MATH1(sqrt, x)
#define tan(x) __CL_MATH1(tan, x)
#define tanh(x) __CL_MATH1(tanh, x)
#define tgamma(x) __CL_MATH1(tgamma, x)
#define trunc(x) __CL_MATH1(trunc, x)
#define atan2(x, y) __CL_MATH2(atan2, x, y)
#define copysign(x, y) __CL_MATH2(copysign, x, y)
#define fdim(x, y) __CL_MATH2(fdim, x, y)
#define fmod(x, y) __CL_MATH2(fmod, x, y)
#define hypot(x, y) __CL_MATH2(hypot, x, y)
#define pow(x, y) __CL_MATH2(pow, x, y)
#define remainder(x, y) __CL_MATH2(remainder, x, y)
#define powr(x, y) pow(x, y)
#define pown(x, n) __CL_MAP_EXACT(x, n, __CL_BY_PRECISION(pow, __cl_a)(__cl_a, __cl_b))
#define ldexp(x, n)                                                  \
    __CL_MAP_EXACT(x, n,                                             \
                   _Generic(__cl_a, double                           \
                            : __builtin_ldexp(__cl_a, __cl_b), float \
                            : __builtin_ldexpf(__cl_a, __cl_b)))
#define fmin(a, b) min(a, b)
#define fmax(a, b) max(a, b)
/* GCC fuses these, and they stay in vector registers. */
#define mad(a, b, c) ((a) * (b) + (c))
#define fma(a, b, c) mad(a, b, c)
#define mix(x, y, share)                         \
    ({                                           \
        __CL_PROMOTED(__cl_start, x);            \
        __cl_start + ((y)-__cl_start) * (share); \
    })

#define native_cos cos
#define native_exp exp
#define native_exp2 exp2
#define native_exp10 exp10
#define native_log log
#define native_log2 log2
#define native_log10 log10
#define native_powr powr
#define native_rsqrt rsqrt
#define native_sin sin
#define native_sqrt sqrt
#define native_tan tan
#define native_divide(x, y) ((x) / (y))
#define native_recip(x) (1.0f / (x))
#define half_cos cos
#define half_exp exp
#define half_exp2 exp2
#define half_exp10 exp10
#define half_log log
#define half_log2 log2
#define half_log10 log10
#define half_powr powr
#define half_rsqrt rsqrt
#define half_sin sin
#define half_sqrt sqrt
#define half_tan tan
#define half_divide(x, y) ((x) / (y))
#define half_recip(x) (1.0f / (x))

#define min(a, b) __CL_MAP2(a, b, __CL_MIN(__cl_a, __cl_b))
#define max(a, b) __CL_MAP2(a, b, __CL_MAX(__cl_a, __cl_b))
#define clamp(x, low, high) __CL_MAP3(x, low, high, __CL_MIN(__CL_MAX(__cl_a, __cl_b), __cl_c))
#define sign(x) __CL_MAP1(x, (__cl_a > 0) - (__cl_a < 0))
#define step(edge, x) __CL_MAP2(edge, x, __cl_b >= __cl_a)
#define smoothstep(low, high, x)                                              \
    __CL_MAP3(low, high, x, ({                                                \
                  __auto_type __cl_t = (__cl_c - __cl_a) / (__cl_b - __cl_a); \
                  __cl_t = __CL_MIN(__CL_MAX(__cl_t, 0), 1);                  \
                  __cl_t *__cl_t *(3 - 2 * __cl_t);                           \
              }))
#define degrees(x) __CL_MAP1(x, __cl_a *(__typeof__(__cl_a))57.29577951308232)
#define radians(x) __CL_MAP1(x, __cl_a *(__typeof__(__cl_a))0.017453292519943295)

/* Integers. */

#define __CL_BITS(x) (8 * (int)sizeof(x))
#define __CL_UNSIGNED(x)                                   \
    __builtin_choose_expr(                                 \
        sizeof(x) == 1, (uchar)(x),                        \
        __builtin_choose_expr(sizeof(x) == 2, (ushort)(x), \
                              __builtin_choose_expr(sizeof(x) == 4, (uint)(x), (ulong)(x))))
/* The scalar or vector type with the lanes of `x`, but unsigned. */
#define __CL_UNSIGNED_TYPE(x)                                                                    \
    __typeof__(__builtin_choose_expr(                                                            \
        __CL_IS_VECTOR(x),                                                                       \
        (__typeof__(__CL_UNSIGNED(__CL_LANE(x, 0))) __attribute__((vector_size(sizeof(x))))){0}, \
        __CL_UNSIGNED(__CL_LANE(x, 0))))
#define __CL_INTEGER(x) ((x) | 0)
#define __CL_DIFFERENCE(a, b) \
    (a < b ? __CL_UNSIGNED(b) - __CL_UNSIGNED(a) : __CL_UNSIGNED(a) - __CL_UNSIGNED(b))

#define abs(x)                                                 \
    __CL_MAP(__CL_EXACT, __CL_UNSIGNED_TYPE(__cl_as), x, 0, 0, \
             __CL_INTEGER(__cl_a) < 0 ? -__CL_UNSIGNED(__cl_a) : __CL_UNSIGNED(__cl_a))
#define abs_diff(a, b) \
    __CL_MAP(__CL_EXACT, __CL_UNSIGNED_TYPE(__cl_as), a, b, 0, __CL_DIFFERENCE(__cl_a, __cl_b))
#define hadd(a, b) __CL_MAP2(a, b, (__cl_a >> 1) + (__cl_b >> 1) + (__cl_a & __cl_b & 1))
#define rhadd(a, b) __CL_MAP2(a, b, (__cl_a >> 1) + (__cl_b >> 1) + ((__cl_a | __cl_b) & 1))
#define mul24(a, b) ((a) * (b))
#define mad24(a, b, c) ((a) * (b) + (c))
#define popcount(x) \
    __CL_MAP_EXACT( \
        x, 0, sizeof __cl_a == 8 ? __builtin_popcountll(__cl_a) : __builtin_popcount(__CL_UNSIGNED(__cl_a)))
#define clz(x)                                                    \
    __CL_MAP_EXACT(x, 0,                                          \
                   !__cl_a              ? __CL_BITS(__cl_a)       \
                   : sizeof __cl_a == 8 ? __builtin_clzll(__cl_a) \
                                        : __builtin_clz(__CL_UNSIGNED(__cl_a)) - 32 + __CL_BITS(__cl_a))
#define rotate(x, count)                                                         \
    __CL_MAP_EXACT(x, count,                                                     \
                   __CL_UNSIGNED(__cl_a) << (__cl_b & (__CL_BITS(__cl_a) - 1)) | \
                       __CL_UNSIGNED(__cl_a) >> (-__cl_b & (__CL_BITS(__cl_a) - 1)))

/* A saturated result is the limit on the side to which the true one went. */
#define __CL_IS_SIGNED(x) ((__typeof__(x))-1 < 0)
#define __CL_SATURATED(operation, a, b, is_upward)                                          \
    ({                                                                                      \
        __typeof__(a) __cl_exact;                                                           \
        __typeof__(a) __cl_highest = __CL_UNSIGNED((__typeof__(a))-1) >> __CL_IS_SIGNED(a); \
        !__builtin_##operation##_overflow(a, b, &__cl_exact) ? __cl_exact                   \
        : is_upward                                          ? __cl_highest                 \
                                                             : ~__cl_highest;                                                        \
    })
#define add_sat(a, b) __CL_MAP_EXACT(a, b, __CL_SATURATED(add, __cl_a, __cl_b, __cl_b > 0))
#define sub_sat(a, b) __CL_MAP_EXACT(a, b, __CL_SATURATED(sub, __cl_a, __cl_b, __cl_b < 0))
#define mul_hi(a, b)                                                                                    \
    __CL_MAP_EXACT(                                                                                     \
        a, b,                                                                                           \
        __builtin_choose_expr(                                                                          \
            sizeof __cl_a == 8,                                                                         \
            __builtin_choose_expr(__CL_IS_SIGNED(__cl_a), (__int128)__cl_a, (unsigned __int128)__cl_a), \
            __builtin_choose_expr(__CL_IS_SIGNED(__cl_a), (__cl_long)__cl_a, (ulong)__cl_a)) *          \
                __cl_b >>                                                                               \
            __CL_BITS(__cl_a))
#define mad_hi(a, b, c)                           \
    ({                                            \
        __auto_type __cl_high = mul_hi(a, b);     \
        (__typeof__(__cl_high))(__cl_high + (c)); \
    })

/* Relations. A scalar condition is true if it is not zero, and a lane of a vector if its top bit is set. */

#define __CL_TOP_BIT(x) (__CL_UNSIGNED(x) >> (__CL_BITS(x) - 1))
#define select(a, b, condition)                                                         \
    __CL_MAP(__CL_PROMOTED, __typeof__(__CL_COMMON(__cl_as, __cl_bs)), a, b, condition, \
             (__CL_IS_VECTOR(__cl_cs) ? __CL_TOP_BIT(__cl_c) != 0 : __cl_c != 0) ? __cl_b : __cl_a)
#define bitselect(a, b, mask)                       \
    ({                                              \
        __CL_VALUE_TYPE(a) __cl_clear = (a);        \
        __cl_clear ^ ((__cl_clear ^ (b)) & (mask)); \
    })
#define isequal(a, b) ((a) == (b))
#define isnotequal(a, b) ((a) != (b))
#define isgreater(a, b) ((a) > (b))
#define isgreaterequal(a, b) ((a) >= (b))
#define isless(a, b) ((a) < (b))
#define islessequal(a, b) ((a) <= (b))

/* Functions across the lanes. The source pass adds the first argument, which says that there are three. */

#define __CL_FOLD(has_three_lanes, x, start, step)                        \
    ({                                                                    \
        __CL_PROMOTED(__cl_all, x);                                       \
        __auto_type __cl_folded = (start);                                \
        __CL_EACH_LANE(__CL_WIDTH(has_three_lanes, __cl_all),             \
                       __cl_folded step(__CL_LANE(__cl_all, __cl_lane))); \
        __cl_folded;                                                      \
    })
#define any(three, x) __CL_FOLD(three, x, 0, |= __CL_TOP_BIT)
#define all(three, x) __CL_FOLD(three, x, 1, &= __CL_TOP_BIT)
#define dot(three, a, b) __CL_FOLD(three, (a) * (b), (__CL_LANE_TYPE(__cl_all))0, +=)
#define length(three, x)                        \
    ({                                          \
        __CL_PROMOTED(__cl_side, x);            \
        sqrt(dot(three, __cl_side, __cl_side)); \
    })
#define distance(three, a, b) length(three, (a) - (b))
#define normalize(three, x)                                                   \
    ({                                                                        \
        __CL_PROMOTED(__cl_direction, x);                                     \
        __auto_type __cl_length = length(three, __cl_direction);              \
        __cl_length > 0 ? __cl_direction *(1 / __cl_length) : __cl_direction; \
    })
#define fast_length length
#define fast_distance distance
#define fast_normalize normalize
#define cross(a, b)                                                             \
    ({                                                                          \
        __CL_PROMOTED(__cl_u, a);                                               \
        __CL_PROMOTED(__cl_v, b);                                               \
        (__typeof__(__cl_u)){__cl_u[1] * __cl_v[2] - __cl_u[2] * __cl_v[1],     \
                             __cl_u[2] * __cl_v[0] - __cl_u[0] * __cl_v[2],     \
                             __cl_u[0] * __cl_v[1] - __cl_u[1] * __cl_v[0], 0}; \
    })
