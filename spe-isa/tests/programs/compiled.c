/* A self-contained program whose assembly uses most of what GCC emits. */

typedef int lanes __attribute__((vector_size(16)));

static char scratch[100];
long long totals[8];
static const char words[][8] = {"one", "two\n", "caf\303\251"};
static float scale = 1.25f;

lanes first(lanes x) { return x + (lanes){1, 2, 3, 0x12345}; }
lanes second(lanes x) { return x ^ (lanes){1, 2, 3, 0x12345}; }

static double choose(int which, double x) {
    switch (which) {
    case 0: return x * 3.5;
    case 1: return x + scale;
    case 2: return (float)words[(int)scratch[3]][1];
    case 3: return -x;
    case 4: totals[2]++; return x * x;
    case 5: return scale *= 1.1f;
    default: return 0;
    }
}

int main(int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) {
        scratch[i % 100] = i / count;
        sum += choose(i, sum);
    }
    return sum != 0;
}
