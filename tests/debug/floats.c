/* Prints the bits of what the SPU computes, for the debugger to compute the same. */
#include <stdio.h>

float third = 1.0f / 3, tenth = 0.1f, seven = 7, tiny = 1e-30f, huge = 3e38f;
double exact = 0.1;
int odd = 0x7fffffbf;

static void show(const char *text, float value)
{
    union { float value; unsigned bits; } same = {value};
    printf("%s => %#010x\n", text, same.bits);
}

#define SHOW(expression) show(#expression, expression)

int main(void)
{
    SHOW(third + tenth);
    SHOW(tenth - seven);
    SHOW(third * tenth);
    SHOW(seven / third);
    SHOW(tenth / seven);
    SHOW(tiny * tiny * huge + tiny);
    SHOW(huge * seven);
    SHOW((float) exact);
    SHOW((float) 0.1);
    SHOW(-0.1f * seven);
    SHOW((float) odd);
    SHOW((float) (int) huge);
    SHOW((float) (tenth == 0.1f));
    return 0;
}
