/* Treating scalars and vectors alike: lanes, literals, components, conversions, loads and stores.
   The source pass generates types.h, with the type names and the functions that are named after them. */

/* A cast drops `const` and the address space, which `__typeof__` alone would keep. */
#define __CL_VALUE_TYPE(x) __typeof__((__typeof__(x))(x))
#define __CL_IS_VECTOR(x) (__builtin_classify_type(x) == -1)
/* The types of three lanes are those of four, with an attribute that does nothing and makes no new type. */
#define __CL_HAS_THREE_LANES(x) __builtin_has_attribute(__typeof__(x), warn_if_not_aligned)

/* Both sides of a choice must compile, so each is given a stand-in when it is not the one chosen. */
extern int16 __cl_some_vector;
#define __CL_IF_VECTOR(x) __builtin_choose_expr(__CL_IS_VECTOR(x), (x), __cl_some_vector)
#define __CL_UNLESS_VECTOR(x, stand_in) __builtin_choose_expr(__CL_IS_VECTOR(x), stand_in, (x))

/* Lane `index` of a vector, or a scalar itself. Either can be assigned to. */
#define __CL_LANE(x, index) __builtin_choose_expr(__CL_IS_VECTOR(x), __CL_IF_VECTOR(x)[index], (x))
#define __CL_LANE_TYPE(x) __CL_VALUE_TYPE(__CL_LANE(x, 0))
#define __CL_LANES(x) ((int)(sizeof(x) / sizeof __CL_LANE(x, 0)))
#define vec_step(x)                                    \
    ({                                                 \
        __CL_VALUE_TYPE((__typeof__(x)){0}) __cl_step; \
        __CL_LANES(__cl_step);                         \
    })

/* Runs `statement` with __cl_lane set to each lane's number. The first four are constants, so that a quadword
   can stay in its register. */
#define __CL_ONE_LANE(lane, count, statement)            \
    if (lane < (count)) {                                \
        const int __cl_lane = lane < (count) ? lane : 0; \
        statement;                                       \
    }
#define __CL_EACH_LANE(count, statement)                          \
    ({                                                            \
        __CL_ONE_LANE(0, count, statement)                        \
        __CL_ONE_LANE(1, count, statement)                        \
        __CL_ONE_LANE(2, count, statement)                        \
        __CL_ONE_LANE(3, count, statement)                        \
        for (int __cl_lane = 4; __cl_lane < (count); __cl_lane++) \
            statement;                                            \
    })

/* A `type` whose every lane is `value`. */
#define __CL_BUILD(type, value)                                                               \
    ({                                                                                        \
        type __cl_result = {0};                                                               \
        __CL_EACH_LANE(__CL_LANES(__cl_result), __CL_LANE(__cl_result, __cl_lane) = (value)); \
        __cl_result;                                                                          \
    })

/* `(type)(x)` in OpenCL's sense: a scalar is converted and fills every lane. */
#define __CL_SPLAT(type, lane_type, x) \
    ((type)(__builtin_choose_expr(__CL_IS_VECTOR(x), (x), (lane_type)__CL_UNLESS_VECTOR(x, 0)) - (type){0}))

/* `(type)(a, b)` with vectors among the parts: `parts` is one __CL_APPEND for each, and `lanes` their sum. */
#define __CL_JOIN(type, width, lanes, parts)                                                       \
    ({                                                                                             \
        _Static_assert((lanes) == (width), "the parts of a " #type " must have " #width " lanes"); \
        type __cl_joined = {0};                                                                    \
        int __cl_filled = 0;                                                                       \
        parts __cl_joined;                                                                         \
    })
#define __CL_WIDTH(has_three_lanes, x) ((has_three_lanes) ? 3 : __CL_LANES(x))
#define __CL_APPEND(has_three_lanes, x)                                               \
    {                                                                                 \
        __CL_VALUE_TYPE(x) __cl_part = (x);                                           \
        __CL_EACH_LANE(__CL_WIDTH(has_three_lanes, __cl_part),                        \
                       __cl_joined[__cl_filled++] = __CL_LANE(__cl_part, __cl_lane)); \
    }

/* A zero in the spare lane of three integers would halt. GCC forgets in arithmetic whether the fourth lane is
   spare, so this makes a 1 of any zero there. */
#define __CL_DIVISOR(x)                                                                           \
    __builtin_choose_expr(                                                                        \
        __CL_IS_VECTOR(x), ({                                                                     \
            __CL_PROMOTED(__cl_divisor, x);                                                       \
            if (__CL_LANES(__cl_divisor) == 4 && !__CL_IS_FLOATING(__CL_LAST_LANE(__cl_divisor))) \
                __CL_LAST_LANE(__cl_divisor) += !__CL_LAST_LANE(__cl_divisor);                    \
            __cl_divisor;                                                                         \
        }),                                                                                       \
        (x))
#define __CL_LAST_LANE(x) __CL_LANE(x, __CL_LANES(x) - 1)

/* `x.name`, where the program also has a struct with a member of that name. */
#define __CL_COMPONENT(x, name, index)                                 \
    __builtin_choose_expr(__CL_IS_VECTOR(x), __CL_IF_VECTOR(x)[index], \
                          __CL_UNLESS_VECTOR(x, (struct { int name; }){0}).name)

/* The same after `&`. GCC leaves the address space out of a lane's type. */
#define __CL_ADDRESSED(x, name, index)                                                                 \
    __builtin_choose_expr(__CL_IS_GLOBAL(&__CL_IF_VECTOR(x)),                                          \
                          ((__ea __CL_LANE_TYPE(__CL_IF_VECTOR(x)) *)(uint)&__CL_IF_VECTOR(x))[index], \
                          __CL_COMPONENT(x, name, index))

#define __CL_AS(type, ...)                                            \
    ({                                                                \
        union {                                                       \
            __CL_VALUE_TYPE((__VA_ARGS__)) __cl_from;                 \
            type __cl_to;                                             \
        } __cl_bits = {(__VA_ARGS__)};                                \
        _Static_assert(sizeof __cl_bits.__cl_from == sizeof(type),    \
                       "as_" #type " needs a value of its own size"); \
        __cl_bits.__cl_to;                                            \
    })

#define __CL_IS_FLOATING(x) (__builtin_classify_type(x) == 8)

/* Converts each lane with `rule(lane type, lowest, highest, rounding, lane)`. */
#define __CL_CONVERT(type, lane_type, lowest, highest, rule, rounding, x)                          \
    ({                                                                                             \
        __CL_VALUE_TYPE(x) __cl_source = (x);                                                      \
        _Static_assert(__CL_LANES(__cl_source) == sizeof(type) / sizeof(lane_type),                \
                       "convert_" #type " needs as many lanes as it gives");                       \
        __CL_BUILD(type, ({                                                                        \
                       __CL_LANE_TYPE(__cl_source) __cl_value = __CL_LANE(__cl_source, __cl_lane); \
                       rounding(__cl_value);                                                       \
                       rule(lane_type, lowest, highest, __cl_value);                               \
                   }));                                                                            \
    })
#define __CL_WRAP(type, lowest, highest, x) (type) x
/* Each limit is compared in a type that holds both sides. */
#define __CL_SATURATE(type, lowest, highest, x)                                        \
    (__CL_IS_FLOATING(x) ? (x <= lowest                     ? (type)lowest             \
                            : x >= (highest / 2 + 1) * 2.0f ? (type)highest            \
                                                            : (type)x)                 \
     : x < 0             ? ((__cl_long)x < (__cl_long)lowest ? (type)lowest : (type)x) \
                         : ((ulong)x > (ulong)highest ? (type)highest : (type)x))
#define __CL_ROUND_WITH(function, x) \
    if (__CL_IS_FLOATING(x))         \
    x = __CL_BY_PRECISION(function, x)(x)
#define __CL_ROUND_rtz(x)
#define __CL_ROUND_rte(x) __CL_ROUND_WITH(rint, x)
#define __CL_ROUND_rtp(x) __CL_ROUND_WITH(ceil, x)
#define __CL_ROUND_rtn(x) __CL_ROUND_WITH(floor, x)

/* The vector of `width` lanes of the type of `x`. */
#define __CL_VECTOR_OF(x, width)                        \
    __typeof__(_Generic((x), char                       \
                        : (char##width){0}, signed char \
                        : (char##width){0}, uchar       \
                        : (uchar##width){0}, short      \
                        : (short##width){0}, ushort     \
                        : (ushort##width){0}, int       \
                        : (int##width){0}, uint         \
                        : (uint##width){0}, __cl_long   \
                        : (long##width){0}, ulong       \
                        : (ulong##width){0}, float      \
                        : (float##width){0}, double     \
                        : (double##width){0}))

/* These need only the alignment of a lane, so they take whole vectors only where the address allows. */
#define __CL_IS_ALIGNED(width, pointer) (width != 3 && (uint)pointer % (width * sizeof *pointer) == 0)
#define __CL_WHOLE(type, pointer) \
    (*__builtin_choose_expr(__CL_IS_GLOBAL(pointer), (__ea type *)(uint)pointer, (type *)(uint)pointer))

#define __CL_LOAD(width, offset, pointer)                                          \
    ({                                                                             \
        __auto_type __cl_first = (pointer) + (offset)*width;                       \
        __CL_VECTOR_OF(*__cl_first, width) __cl_loaded = {0};                      \
        if (__CL_IS_ALIGNED(width, __cl_first))                                    \
            __cl_loaded = __CL_WHOLE(__typeof__(__cl_loaded), __cl_first);         \
        else                                                                       \
            __CL_EACH_LANE(width, __cl_loaded[__cl_lane] = __cl_first[__cl_lane]); \
        __cl_loaded;                                                               \
    })
#define __CL_STORE(width, x, offset, pointer)                                       \
    ({                                                                              \
        __auto_type __cl_target = (pointer) + (offset)*width;                       \
        __CL_VECTOR_OF(*__cl_target, width) __cl_stored = (x);                      \
        if (__CL_IS_ALIGNED(width, __cl_target))                                    \
            __CL_WHOLE(__typeof__(__cl_stored), __cl_target) = __cl_stored;         \
        else                                                                        \
            __CL_EACH_LANE(width, __cl_target[__cl_lane] = __cl_stored[__cl_lane]); \
        (void)0;                                                                    \
    })

/* `.lo`, `.hi`, `.even` and `.odd`, read as values. Half of two lanes is a scalar. */
#define __CL_HALF(x, is_upper, first, step)                                                              \
    ({                                                                                                   \
        __CL_VALUE_TYPE(x) __cl_both = (x);                                                              \
        typedef __CL_LANE_TYPE(__cl_both) __cl_half __attribute__((vector_size(sizeof __cl_both / 2)));  \
        __CL_BUILD(                                                                                      \
            __typeof__(__builtin_choose_expr(__CL_LANES(__cl_both) == 2, __cl_both[0], (__cl_half){0})), \
            __cl_both[is_upper * __CL_LANES(__cl_both) / 2 + first + step * __cl_lane]);                 \
    })

/* A swizzle, read as a value. There is a __CL_PICK for each of its lanes. */
#define __CL_SWIZZLE(x, width, ...)                          \
    ({                                                       \
        __CL_VALUE_TYPE(x) __cl_whole = (x);                 \
        (__CL_VECTOR_OF(__cl_whole[0], width)){__VA_ARGS__}; \
    })
#define __CL_PICK(index)                                                                          \
    __cl_whole[sizeof(struct {                                                                    \
                   _Static_assert(index < __CL_LANES(__cl_whole), "the vector has no such lane"); \
               }) +                                                                               \
               index]
