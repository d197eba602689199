/* Calls that longjmp ends. */
#include <setjmp.h>

static jmp_buf handler;

static int fail(int code)
{
    int kept = code;
    longjmp(handler, kept);
}

static int attempt(int code)
{
    return fail(code) + 1;
}

int main(void)
{
    volatile int tries = 0;
    if (setjmp(handler) != 0)
        tries++;
    if (tries < 2)
        attempt(7);
    return tries - 2;
}
