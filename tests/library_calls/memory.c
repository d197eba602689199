/* libea through newlib: copies the file `input` to `output` in upper case, in effective-address memory. */
#include <ctype.h>
#include <ea.h>
#include <fcntl.h>
#include <spu_mfcio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

enum { SIZE = 32 };

static char text[SIZE] __attribute__((aligned(16)));

static void transfer(unsigned command, __ea void *address)
{
    spu_mfcdma64(text, 0, (size_ea_t)address, SIZE, 0, command);
    mfc_write_tag_mask(1);
    mfc_read_tag_status_all();
}

int main(void)
{
    int input = open("input", O_RDONLY), output = open("output", O_RDWR | O_CREAT, 0666);
    __ea char *block = malloc_ea(SIZE);
    ssize_ea_t len = read_ea(input, block, SIZE);
    CHECK(len > 0 && (block = realloc_ea(block, 1 << 20)) != 0);
    CHECK(write_ea(1, block, len) == len);
    transfer(MFC_GET_CMD, block);
    free_ea(block);

    __ea void *aligned = 0;
    CHECK(posix_memalign_ea(&aligned, 4096, SIZE) == 0 && aligned != 0 && (size_ea_t)aligned % 4096 == 0);
    transfer(MFC_PUT_CMD, aligned);
    CHECK(calloc_ea(1 << 30, 1 << 30) == 0 && errno == ENOMEM);

    for (int i = 0; i < len; i++)
        text[i] = (char)toupper((unsigned char)text[i]);
    CHECK(ftruncate(output, (off_t)len) == 0);
    __ea void *mapped = mmap_ea(0, len, PROT_READ | PROT_WRITE, MAP_SHARED, output, 0);
    CHECK(mapped != MAP_FAILED_EA);
    transfer(MFC_PUT_CMD, mapped);
    return 0;
}
