#include <stdio.h>

unsigned long long describe(signed char small, unsigned long long wide, float single, double twice, unsigned (*callback)(unsigned)) {
    printf("%d %llx %g %g\n", small, wide, single, twice);
    return wide + callback(5);
}
