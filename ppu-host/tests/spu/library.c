// Uses the C library, a variable in main storage and a host callback, as `argp` chooses.
// spu-image: library.elf

#include <spu_cache.h>
#include <stdio.h>
#include <sys/syscall.h>

enum { FORMAT, GREET, READ_FILE, COUNT_RUN, CALL_HOST };

char text[64];
__ea volatile int runs;

static int read_line(FILE *stream)
{
    return stream == NULL || fgets(text, sizeof text, stream) == NULL;
}

int main(unsigned long long speid, unsigned long long argp, unsigned long long envp)
{
    (void)speid;
    switch (argp) {
    case FORMAT:
        return snprintf(text, sizeof text, "%llu %.2f", envp, 0.5);
    case GREET:
        if (read_line(stdin))
            return 1;
        printf("hello, %s", text);
        fputs("done", stderr);
        return 0;
    case READ_FILE:
        return read_line(fopen(text, "r"));
    case COUNT_RUN: {
        int count = ++runs;
        __cache_flush();
        return count;
    }
    case CALL_HOST: {
        static vector int argument = {20};
        return __send_to_ppe(0x2110, 7, &argument);
    }
    default:
        return 255;
    }
}
