/* An unrepaired GCC takes these two stores for the same register, and so puts a 3 in both halves of `wide`. */
#include <stdio.h>

int narrow;
long long wide;
volatile int condition = 1;

__attribute__((noipa)) static void store(void)
{
    narrow = 3;
    if (condition)
        wide = 3;
}

int main(void)
{
    store();
    printf("%x %llx\n", narrow, wide);
    return 0;
}
