/* Repeats the first line of its input for ever. With empty input, it sleeps for a day. */
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    char line[80];
    puts("ready");
    if (!fgets(line, sizeof line, stdin))
        return (int)sleep(24 * 60 * 60);
    for (;;)
        fputs(line, stdout);
}
