/* Stores to a mapped file through the software cache, in `main` and in a destructor, and never flushes it. */
#include <ea.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static __ea char *text;

static __attribute__((destructor)) void finish(void) { text[1] = 'k'; }

int main(int count, char **arguments)
{
    text = mmap_ea(0, 2, PROT_READ | PROT_WRITE, MAP_SHARED, open(arguments[count - 1], O_RDWR), 0);
    text[0] = 'o';
    return 0;
}
