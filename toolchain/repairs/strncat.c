/* newlib's strncat for the SPU writes a second null byte after the end of a short string.
   Part of cell-spe: MIT OR Apache-2.0. */
#include <string.h>

char *strncat(char *restrict destination, const char *restrict source, size_t most)
{
    char *end = destination + strlen(destination);
    size_t length = strnlen(source, most);
    memcpy(end, source, length);
    end[length] = 0;
    return destination;
}
