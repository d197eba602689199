/* The host's own mathematics. */
#include "support.h"

#include <dlfcn.h>
#include <fenv.h>
#include <math.h>
#include <sys/syscall.h>

/* Blocks SIGILL with a raw system call, which the library cannot intercept. Any instruction that has to be emulated
   then ends the program. */
static void forbid_emulation(void)
{
    unsigned long set[2] = {1 << (SIGILL - 1)};
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, set, NULL, 8) == 0);
}

static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};
static const double samples[] = {0.5, -0.75, 2.5, 7, 100.25, 1e-9, 1e22, 0, INFINITY, NAN};
#define COUNT(array) (sizeof array / sizeof *array)

#ifdef __powerpc__
/* The arguments are names and versions in turn. PowerPC passes integers and floats in different registers, so
   one prototype serves for every function: pointers find room for a result, and floats are the sample. */
void call_functions(char **arguments)
{
    static long double room[80];
    forbid_emulation();
    for (; *arguments; arguments += 2) {
        typedef void function(void *, void *, void *, void *, void *, double, double, double, double, double, double);
        function *called = dlvsym(RTLD_DEFAULT, arguments[0], arguments[1]);
        CHECK(called);
        const char *name = arguments[0];
        /* The order of a Bessel function must be small, and so must a set of exceptions to raise or enable. */
        int takes_number = strstr(name, "jn") || strstr(name, "yn") || strstr(name, "raise") || strstr(name, "enable");
        for (size_t i = 0; i < COUNT(samples) * COUNT(modes); i++) {
            double x = samples[i / COUNT(modes)];
            memset(room, 0, sizeof room);
            CHECK(fesetenv(FE_DFL_ENV) == 0 && fesetround(modes[i % COUNT(modes)]) == 0);
            called(takes_number ? (void *)2 : room, room + 16, room + 32, room + 48, room + 64, x, 0, x, 0, x, 0);
        }
    }
}
#endif

/* Prints what functions give in each rounding mode, for comparison between hosts. */
void print_values(char **names)
{
    forbid_emulation();
    for (; *names; names++) {
        char single[32];
        sprintf(single, "%sf", *names);
        double (*wide)(double, double) = dlsym(RTLD_DEFAULT, *names);
        float (*narrow)(float, float) = dlsym(RTLD_DEFAULT, single);
        CHECK(wide && narrow);
        for (size_t i = 0; i < COUNT(samples) * COUNT(modes); i++) {
            double x = samples[i / COUNT(modes)];
            float narrowed = x;
            int mode = modes[i % COUNT(modes)];
            CHECK(fesetround(mode) == 0);
            double results[] = {wide(x, 1.5), narrow(narrowed, 1.5)};
            CHECK(fegetround() == mode && fesetround(FE_TONEAREST) == 0);
            printf("%s(%g) in mode %zu: %.17g %.17g\n", *names, x, i % COUNT(modes), results[0], results[1]);
        }
    }
}

void rounding_modes_and_exception_flags_govern_arithmetic_printf_and_strtod(void)
{
    static const char *const printed[] = {"0.2 -0.2", "0.2 -0.2", "0.3 -0.2", "0.2 -0.3"};
    static const double tenths[] = {0x1.999999999999ap-4, 0x1.9999999999999p-4, 0x1.999999999999ap-4, 0x1.9999999999999p-4};
    static const long rounded[] = {2, 2, 3, 2};
    volatile double one = 1, zero = 0, result;
    char text[32];
    fenv_t saved;
    forbid_emulation();
    for (size_t i = 0; i < COUNT(modes); i++) {
        CHECK(fesetround(modes[i]) == 0 && fabs(sin(one / 2) - 0.479425538604203) < 1e-15 && fegetround() == modes[i]);
        result = one / 10;
        sprintf(text, "%.1f %.1f", one / 4, -one / 4);
        CHECK(result == tenths[i] && strtod("0.1", NULL) == tenths[i] && !strcmp(text, printed[i]) && lrint(one * 2.5) == rounded[i]);
    }
    CHECK(feclearexcept(FE_ALL_EXCEPT) == 0);
    result = one / zero;
    CHECK(feholdexcept(&saved) == 0 && !fetestexcept(FE_ALL_EXCEPT) && fesetround(FE_TONEAREST) == 0);
    result = cos(one);
    CHECK(feupdateenv(&saved) == 0 && fetestexcept(FE_ALL_EXCEPT) == (FE_DIVBYZERO | FE_INEXACT) && fegetround() == FE_DOWNWARD);
}
