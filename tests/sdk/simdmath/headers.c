/* Every way to name a header works in old C and C++, beside macros that programs often define. */
#define N 1
#define K 2
#define min(a, b) 3
#include <math.h>
#include <massv.h>
#include <simdmath/powf4.h>
#include <simdmath/divi4.h>
#include <expf4.h>
#include <mass/qdrtf4.h>
#include <mass_simd.h>

int main(void) {
    union {
        __vector float all;
        float lane[4];
    } x = {{1, 2, 3, 4}};
    x.all = _qdrtf4(powf4(x.all, _expf4(_logf4(x.all))));
    return x.lane[3] < 3.99f || x.lane[3] > 4.01f || SM_PI != 2 * SM_PI_2;
}
