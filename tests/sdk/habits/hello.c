#include <stdio.h>

int main(int count, char **arguments)
{
    return puts(count == 2 ? arguments[1] : "hello") < 0;
}
