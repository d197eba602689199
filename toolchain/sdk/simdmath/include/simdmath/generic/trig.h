/* Sine, cosine and tangent. All write |x| as n pi/2 + r, with |r| at most about pi/4, and r in two parts. */

/* Up to here, three parts of pi/2 are enough. */
#define SM_TRIG_LIMIT SM_BY_PRECISION(65536.0, 1073741824.0)

typedef struct {
    sm_real r, low;
    sm_int n;
} SM(_angle);

/* The reduction of any finite number, one lane at a time: its significand times those 192 bits of 2/pi that
   decide the last two bits of n and the fraction. It is seldom needed, so it is not inlined. */
static __attribute__((__noinline__, __unused__)) SM(_angle) SM(_reduce_large)(sm_real x) {
    static const unsigned bits[] = {SM_TWO_OVER_PI_WORDS};
    enum { words = sizeof(sm_real) / 4, lane_words = SM_BY_PRECISION(1, 2), pieces = 6 };
    union {
        sm_real real;
        sm_int integer;
        unsigned word[words];
    } m, exponent, n, piece[pieces];
    SM(_angle) angle;
    sm_real turns = sm_k(0), low = sm_k(0), unit = sm_k(1), error;
    int lane, i, j;
    m.real = sm_split(x, &exponent.integer);
    exponent.integer = sm_imax(exponent.integer, sm_ik(0));
    for (lane = 0; lane < words; lane += lane_words) {
        /* |x| is this integer times 2^(exponent - 52), or for a float 2^(exponent - 55). Integers are low word first. */
        unsigned significand[2], product[7] = {0};
        int first = 96 - 2 + (int)exponent.word[lane] - SM_BY_PRECISION(55, 52);
        significand[0] = SM_DOUBLE ? m.word[lane + lane_words - 1] : 0;
        significand[1] = (m.word[lane] & ((1 << SM_SHIFT) - 1)) | 1 << SM_SHIFT;
        for (j = 0; j < 2; j++) {
            __extension__ unsigned long long carry = 0;
            for (i = 0; i + j < 6; i++) {
                const unsigned *from = bits + first / 32 + 5 - i;
                unsigned window = from[0] << first % 32 | from[1] >> 1 >> (31 - first % 32);
                carry += __extension__(unsigned long long) window * significand[j] + product[i + j];
                product[i + j] = (unsigned)carry;
                carry >>= 32;
            }
        }
        /* The top two bits are n. The next, taken as a sign, rounds it to nearest. The fraction leaves in 22-bit pieces. */
        for (j = 0; j < lane_words; j++) {
            n.word[lane + j] = (product[5] + (1u << 29)) >> 30;
            for (i = 0; i < pieces; i++) {
                int at = 190 - 22 * (i + 1);
                unsigned field = product[at / 32] >> at % 32 | product[at / 32 + 1] << 1 << (31 - at % 32);
                piece[i].word[lane + j] = (field & 0x3fffff) - (i == 0 ? (field & 0x200000) << 1 : 0);
            }
        }
    }
    for (i = 0; i < SM_BY_PRECISION(4, pieces); i++) {
        unit = sm_mul(unit, sm_k(1.0 / (1 << 22)));
        turns = sm_two_sum(turns, sm_mul(sm_from_int(piece[i].integer), unit), &error);
        low = sm_add(low, error);
    }
    angle.n = n.integer;
    angle.r = sm_mul(turns, sm_constant(HALF_PI_0));
    low = sm_fma(low, sm_constant(HALF_PI_0), sm_mul(turns, sm_constant(HALF_PI_1)));
    angle.low = sm_add(sm_fms(turns, sm_constant(HALF_PI_0), angle.r), low);
    return angle;
}

SM_INLINE sm_int SM(_is_large_angle)(sm_real x) { return ~sm_under(x, SM_TRIG_LIMIT); }

SM_INLINE SM(_angle) SM(_reduce_small)(sm_real x) {
    SM(_angle) angle;
    sm_real a = sm_abs(x), whole = sm_nearest(a, sm_constant(TWO_OVER_PI_0), &angle.n);
    sm_real exact = sm_fnms(whole, sm_constant(HALF_PI_0), a), second = sm_mul(whole, sm_constant(HALF_PI_1));
    sm_real third = sm_fma(whole, sm_constant(HALF_PI_2), sm_fms(whole, sm_constant(HALF_PI_1), second));
    angle.r = sm_sub(exact, second);
    angle.low = sm_sub(sm_sub(sm_sub(exact, angle.r), second), third);
    return angle;
}

/* Corrects the lanes that were too large for _reduce_small. The others stay, so no lane's result depends on another. */
SM_INLINE SM(_angle) SM(_correct_large)(SM(_angle) angle, sm_real x) {
    sm_int large = SM(_is_large_angle)(x);
    SM(_angle) corrected = SM(_reduce_large)(x);
    angle.r = sm_select(large, corrected.r, angle.r);
    angle.low = sm_select(large, corrected.low, angle.low);
    angle.n = sm_iselect(large, corrected.n, angle.n);
    return angle;
}

SM_INLINE SM(_angle) SM(_reduce)(sm_real x) {
    SM(_angle) angle = SM(_reduce_small)(x);
    return __builtin_expect(sm_any(SM(_is_large_angle)(x)), 0) ? SM(_correct_large)(angle, x) : angle;
}

/* sin(n pi/2 + r), for the angle's r. */
SM_INLINE sm_real SM(_sin_in_quadrant)(SM(_angle) angle, sm_int n) {
    sm_real r = angle.r, z = sm_mul(r, r);
    sm_real sine = sm_add(r, sm_fma(sm_mul(r, z), sm_polynomial(sin, z), angle.low));
    sm_real cosine = sm_add(sm_k(1), sm_fms(z, sm_polynomial(cos, z), sm_mul(r, angle.low)));
    return sm_xor(sm_select(sm_ieq(n & 1, sm_ik(0)), sine, cosine), sm_from_top(sm_ieq(n & 2, sm_ik(2)) & ~0x7fffffff));
}

/* The functions of an x that has been reduced to the angle. */
SM_INLINE sm_real SM(_sin_reduced)(SM(_angle) angle, sm_real x) {
    return sm_nan_if(sm_is_huge(x), sm_or_tiny(sm_xor(SM(_sin_in_quadrant)(angle, angle.n), sm_sign(x)), x));
}

SM_INLINE sm_real SM(_cos_reduced)(SM(_angle) angle, sm_real x) {
    return sm_nan_if(sm_is_huge(x), SM(_sin_in_quadrant)(angle, angle.n + 1));
}

SM_INLINE sm_real SM(_tan_reduced)(SM(_angle) angle, sm_real x) {
    sm_real ratio = sm_quotient(SM(_sin_in_quadrant)(angle, angle.n), SM(_sin_in_quadrant)(angle, angle.n + 1));
    return sm_nan_if(sm_is_huge(x), sm_or_tiny(sm_xor(ratio, sm_sign(x)), x));
}

SM_INLINE sm_real SM(sin)(sm_real x) { return SM(_sin_reduced)(SM(_reduce)(x), x); }
SM_INLINE sm_real SM(cos)(sm_real x) { return SM(_cos_reduced)(SM(_reduce)(x), x); }
SM_INLINE sm_real SM(tan)(sm_real x) { return SM(_tan_reduced)(SM(_reduce)(x), x); }

SM_INLINE void SM(sincos)(sm_real x, sm_real *sine, sm_real *cosine) {
    SM(_angle) angle = SM(_reduce)(x);
    *sine = SM(_sin_reduced)(angle, x);
    *cosine = SM(_cos_reduced)(angle, x);
}
