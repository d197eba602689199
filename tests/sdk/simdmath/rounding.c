/* The SPU's doubles follow the rounding mode where C says so, and only there. */
#include <assert.h>
#include <fenv.h>
#include <simdmath.h>

static int is(vector double result, double first, double second) { return result[0] == first && result[1] == second; }

int main(void) {
    const vector double halves = {2.5, -3.5};
    /* Both lanes to nearest, towards zero, upwards and downwards. */
    static const double expected[4][2] = {{2, -4}, {2, -3}, {3, -3}, {2, -4}};
    for (unsigned mode = 0; mode < 4; mode++) {
        spu_mtfpscr(((vec_uint4){mode * 0x500, 0, 0, 0}));
        vector double quiet = nearbyintd2(halves);
        assert(!fetestexcept(FE_INEXACT));
        assert(is(quiet, expected[mode][0], expected[mode][1]) && is(rintd2(halves), expected[mode][0], expected[mode][1]));
        assert(fetestexcept(FE_INEXACT));
        assert(llrintd2(halves)[0] == expected[mode][0] && llrintd2(halves)[1] == expected[mode][1]);
        assert(is(roundd2(halves), 3, -4) && is(floord2(halves), 2, -4) && is(ceild2(halves), 3, -3));
        assert(is(fmodd2((vector double){6, 1e22}, (vector double){3, 7}), 0, 4));
    }
    return 0;
}
