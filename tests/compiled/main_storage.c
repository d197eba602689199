/* Reaches variables that stay in the image, through relocations and the software cache. */
#include <stdio.h>

__ea int table[1000] = {[0] = 5, [999] = 7};
__ea int sized_by_values[] = {1, 2, 3};
__ea int *volatile last = &table[999];

int main(void)
{
    volatile int index = 0;
    table[500] = table[0] * *last * sized_by_values[index];
    printf("%d\n", table[500]);
    return 0;
}
