/* Reaches variables that stay in the image, through relocations and the software cache. */
#include <stdio.h>

__ea int table[1000] = {[0] = 5, [999] = 7};
__ea int *volatile last = &table[999];

int main(void)
{
    table[500] = table[0] * *last;
    printf("%d\n", table[500]);
    return 0;
}
