/* MASSV takes any length and alignment, works in place, and writes nothing else. Each result must be what the same
   function gives for that element alone. */
#include <assert.h>
#include <massv.h>

enum { SIZE = 160 };
static const int lengths[] = {-1, 0, 1, 3, 8, 13, 64, 75};

#define CHECK(Element, prefix)                                                                            \
    static void check_##Element(int length, int from, int to) {                                           \
        static _Alignas(16) Element x[SIZE], y[SIZE], powers[SIZE], sines[SIZE], cosines[SIZE], pairs[SIZE]; \
        int one = 1;                                                                                      \
        for (int i = 0; i < SIZE; i++) {                                                                  \
            x[i] = 1 + i / 8.0;                                                                           \
            y[i] = powers[i] = sines[i] = cosines[i] = pairs[i] = 2 + i / 64.0;                           \
        }                                                                                                 \
        prefix##pow(powers + to, x + from, powers + to, &length);                                         \
        prefix##sincos(sines + to, cosines + to, x + from, &length);                                      \
        prefix##cosisin((void *)pairs, x + from, &length);                                                \
        for (int i = 0; i < SIZE; i++) {                                                                  \
            Element power = y[i], sine = y[i], cosine = y[i];                                             \
            if (i >= to && i < to + length) {                                                             \
                prefix##pow(&power, x + from + i - to, y + i, &one);                                      \
                prefix##sin(&sine, x + from + i - to, &one);                                              \
                prefix##cos(&cosine, x + from + i - to, &one);                                            \
                assert(pairs[2 * (i - to)] == cosine && pairs[2 * (i - to) + 1] == sine);                 \
            }                                                                                             \
            assert(powers[i] == power && sines[i] == sine && cosines[i] == cosine);                       \
            assert(i < 2 * length || pairs[i] == y[i]);                                                   \
        }                                                                                                 \
    }
CHECK(float, vs)
CHECK(double, v)

int main(void) {
    for (unsigned i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        for (int offsets = 0; offsets < 4; offsets++) {
            check_float(lengths[i], offsets % 2, offsets / 2 * 3);
            check_double(lengths[i], offsets % 2, offsets / 2 * 3);
        }
    }
    unsigned words[] = {7, ~0u, 1, 0x80000001};
    unsigned long long doublewords[] = {~0ull, 3, 1};
    assert(vpopcnt4(words, &(int){3}) == 36 && vpopcnt8(doublewords, &(int){2}) == 66);
    return 0;
}
