/* Interval arithmetic, for the bounds of a window. A range's first two words are the least and the greatest value
   of a signed word. Where a bound would overflow, or nothing is known, the result is the full range. */

typedef int4 range;

enum { LEAST = -0x7fffffff - 1, GREATEST = 0x7fffffff };
/* A loop's variable, limit and step must be under this, so that the variable cannot wrap. */
enum { MODERATE = 1 << 30 };

#define OPERATION(name) NOINLINE range __cl_range_##name(range a, __attribute__((unused)) range b)

INLINE range between(int low, int high) { return (range){low, high, low, high}; }
INLINE range full_unless(int holds, range result) { return spu_sel(between(LEAST, GREATEST), result, (uint4)-!!holds); }
INLINE range lesser(range a, range b) { return spu_sel(a, b, spu_cmpgt(a, b)); }
INLINE range greater(range a, range b) { return spu_sel(b, a, spu_cmpgt(a, b)); }
INLINE int is_natural(range a) { return a.x >= 0; }
INLINE int is_point(range a) { return a.x == a.y; }

/* The least and the greatest of four numbers. */
INLINE range hull(int4 corners)
{
    range low = lesser(corners, corners.zwxy), high = greater(corners, corners.zwxy);
    return between(lesser(low, low.yxwz).x, greater(high, high.yxwz).x);
}

INLINE range sum(range a, range b)
{
    range total = (range)((uint4)a + (uint4)b), overflows = (total ^ a) & (total ^ b);
    return full_unless((overflows.x | overflows.y) >= 0, total);
}

INLINE range product(range a, range b)
{
    vec_float4 estimates = spu_mul(spu_convtf(a.xxyy, 0), spu_convtf(b.xyxy, 0));
    return full_unless(!is_any_set(spu_cmpabsgt(estimates, spu_splats(0x1.fffp30f))), hull((int4)((uint4)a.xxyy * (uint4)b.xyxy)));
}

range __cl_range_add(range a, range b) { return sum(a, b); }
OPERATION(multiply) { return product(a, b); }
range __cl_range_min(range a, range b) { return lesser(a, b); }
range __cl_range_max(range a, range b) { return greater(a, b); }

/* Two empty ranges come only from code that does not run, where any point will do. */
range __cl_range_union(range a, range b) { return between(lesser(a, b).x, greater(greater(a, b).yyyy, lesser(a, b)).x); }

/* One side of a choice, or else a range that adds nothing to a union. */
INLINE range empty_unless(int holds, range side) { return holds ? side : between(GREATEST, LEAST); }
range __cl_range_if_equal(range a, range b, range side) { return empty_unless((a.x <= b.y) & (b.x <= a.y), side); }
range __cl_range_if_unequal(range a, range b, range side) { return empty_unless(((a.x ^ b.y) | (b.x ^ a.y)) != 0, side); }
range __cl_range_if_at_most(range a, range b, range side) { return empty_unless(a.x <= b.y, side); }

/* These narrow `a` by a comparison with `b`. If nothing is left, any point will do, and that next to `b` is likeliest
   to lie in the buffer. */
range __cl_range_at_most(range a, range b) { return lesser(a, b.yyyy); }
range __cl_range_at_least(range a, range b) { return greater(a, b.xxxx); }
OPERATION(equal_to) { return greater(lesser(a, b.yyyy), b.xxxx); }
OPERATION(unsigned_at_most) { return is_natural(b) ? lesser(greater(a, 0), b.yyyy) : a; }
OPERATION(unsigned_at_least) { return is_natural(a) && is_natural(b) ? greater(a, b.xxxx) : a; }

OPERATION(other_than)
{
    if (!is_point(b) || b.x == LEAST || b.x == GREATEST)
        return a;
    return a.x == b.x && (a.y > b.x || b.x <= 0) ? greater(a, b.x + 1) : a.y == b.x ? lesser(a, b.x - 1) : a;
}

/* Numbers from 0 up to the lower top of those two that have no sign. */
INLINE range below_either(range a, range b)
{
    return full_unless(is_natural(a) || is_natural(b), between(0, smaller(is_natural(a) ? a.y : GREATEST, is_natural(b) ? b.y : GREATEST)));
}

OPERATION(unsigned_min) { return is_natural(a) && is_natural(b) ? lesser(a, b) : below_either(a, b); }
OPERATION(unsigned_max) { return full_unless(is_natural(a) && is_natural(b), greater(a, b)); }
OPERATION(saturated_difference) { return full_unless(is_natural(a) && is_natural(b), greater(a - b.yxwz, 0)); }

/* The lowest bits, among which the bounds of a range differ. */
INLINE int changing_bits(range a) { return is_point(a) ? 0 : -1u >> __builtin_clz(a.x ^ a.y); }

OPERATION(and)
{
    int changing = changing_bits(a) | changing_bits(b), fixed = a.x & b.x & ~changing;
    if (is_point(b) && b.x < 0 && (-(uint)b.x & ~b.x) == 0)
        return a & b.x;
    return changing < 0 ? below_either(a, b) : between(fixed, fixed | (changing & (is_point(b) ? b.x : -1)));
}

OPERATION(or)
{
    int changing = changing_bits(a) | changing_bits(b), fixed = (a.x | b.x) & ~changing;
    return full_unless(changing >= 0, between(fixed, fixed | changing));
}

OPERATION(xor)
{
    int changing = changing_bits(a) | changing_bits(b), fixed = (a.x ^ b.x) & ~changing;
    return full_unless(changing >= 0, between(fixed, fixed | changing));
}

OPERATION(power) { return full_unless(is_natural(a) && a.y < 31, 1 << (a & 31)); }
OPERATION(shift) { return full_unless(is_natural(b) && b.y < 32, hull(a.xxyy >> (b.xyxy & 31))); }

OPERATION(unsigned_shift)
{
    return is_natural(a) ? __cl_range_shift(a, b) : full_unless(b.x > 0 && b.y < 32, between(0, -1u >> (b.x & 31)));
}

OPERATION(divide) { return full_unless(b.x > 0, hull(a.xxyy / greater(b.xyxy, 1))); }
OPERATION(unsigned_divide) { return full_unless(is_natural(a), __cl_range_divide(a, b)); }

OPERATION(remainder)
{
    if (b.x <= 0)
        return between(LEAST, GREATEST);
    range quotients = __cl_range_divide(a, b);
    if (is_natural(a) && is_point(b) && is_point(quotients))
        return a - quotients.x * b.x;
    return between(is_natural(a) ? 0 : 1 - b.y, b.y - 1);
}

OPERATION(unsigned_remainder) { return __cl_range_remainder(is_natural(a) ? a : between(0, GREATEST), b); }

/* The counter of a loop that goes on while `start` plus the steps so far falls short of `limit`. `distance` is the
   gap between them at first, in the direction of `step`. */
NOINLINE range __cl_range_passes(range distance, range step, range start, range limit)
{
    range all = __cl_range_union(__cl_range_union(start, limit), __cl_range_union(distance, step));
    int holds = step.x > 0 && all.x > -MODERATE && all.y < MODERATE;
    return full_unless(holds, between(0, distance.y <= 0 || !holds ? 0 : step.x == 1 ? distance.y : (distance.y + step.x - 1) / step.x));
}

range __cl_range_unsigned_passes(range distance, range step, range start, range limit)
{
    return full_unless(is_natural(start) && is_natural(limit), __cl_range_passes(distance, step, start, limit));
}

/* The loop ends only when the two are equal. */
range __cl_range_exact_passes(range distance, range step, range start, range limit)
{
    return full_unless(is_natural(distance), __cl_range_passes(distance, step, start, limit));
}
