/* The functions of <ea.h> that allocate, move or unmap memory must see the stores in the software cache. */
#include <ea.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

int main(void)
{
    /* The host's pointer may be wider or narrower than ours, and must not spill into the neighbour. */
    struct {
        __ea void *block;
        int neighbour;
    } result = {0, 5};
    int error = posix_memalign_ea(&result.block, 4096, 64);
    volatile __ea int *block = result.block;
    *block = 7;
    printf("aligned %d %d %d %d\n", error, (int)((size_ea_t)block % 4096), *block, result.neighbour);

    error = posix_memalign_ea(&result.block, 24, 64);
    printf("refused %d %d\n", error == EINVAL, result.block == block);

    *block = 8;
    block = realloc_ea(result.block, 1 << 20);
    printf("moved %d\n", *block);

    block = mmap_ea(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *block = 9;
    block = mremap_ea((__ea void *)block, 4096, 1 << 20, MREMAP_MAYMOVE);
    printf("remapped %d\n", *block);

    /* If this store were still in the cache at the exit, writing it back would fault. */
    *block = 10;
    return munmap_ea((__ea void *)block, 1 << 20);
}
