/* The memory that an SPU maps or allocates in its host. */
#include "agent.h"

#include <fcntl.h>

enum { PUT_COMMAND = 0x20, MMAP = 11, MUNMAP = 14, FREE = 2, REALLOC = 4 };

void shared_mappings_of_a_file_see_each_other_and_its_writes(void)
{
    int fd = open("file", O_RDWR | O_CREAT, 0600);
    struct agent *agent = new_agent();
    uint64_t mapped[2];
    char text[49] = "";
    CHECK(ftruncate(fd, 4096) == 0);
    start_agent(agent, COMMANDS);
    for (int i = 0; i < 2; i++)
        mapped[i] = LIBRARY_CALL(POSIX, MMAP, 0, WORD(4096), WORD(PROT_READ | PROT_WRITE), WORD(MAP_SHARED), WORD(fd), 0);
    for (int i = 0; i < 2; i++) {
        memset(agent->store + DATA, 'a' + i, 16);
        mfc(agent, PUT_COMMAND, DATA, mapped[i] + 16 * i, 16);
    }
    CHECK(pwrite(fd, "cccccccccccccccc", 16, 32) == 16 && pread(fd, text, 48, 0) == 48);
    CHECK(!strcmp(text, "aaaaaaaaaaaaaaaabbbbbbbbbbbbbbbbcccccccccccccccc"));
    for (int i = 0; i < 2; i++)
        CHECK(!strcmp((char *)(uintptr_t)mapped[i], text) && LIBRARY_CALL(POSIX, MUNMAP, mapped[i], WORD(4096)) == 0);
}

void a_growing_block_keeps_its_bytes_and_is_seldom_moved(void)
{
    enum { STEP = 4096, STEPS = 1000, MALLOC = 3 };
    uint64_t block = 0, moved = 0;
    for (uint64_t step = 0; step < STEPS; step++) {
        uint64_t grown = LIBRARY_CALL(LIBEA, REALLOC, block, (step + 1) * STEP);
        CHECK(grown && grown % 16 == 0);
        moved += grown == block ? 0 : step * STEP;
        block = grown;
        /* Other blocks are allocated meanwhile, so that it cannot always grow in place. */
        CHECK(step % 10 || LIBRARY_CALL(LIBEA, MALLOC, STEP));
        ((uint64_t *)(uintptr_t)block)[step * STEP / 8] = step;
    }
    CHECK(moved < 8 * STEP * STEPS && LIBRARY_CALL(LIBEA, REALLOC, block, 1ull << 33) == 0 && errno == ENOMEM);
    for (uint64_t step = 0; step < STEPS; step++)
        CHECK(((uint64_t *)(uintptr_t)block)[step * STEP / 8] == step);
    block = LIBRARY_CALL(LIBEA, REALLOC, block, STEP + 8);
    CHECK(block && ((uint64_t *)(uintptr_t)block)[STEP / 8] == 1);
    LIBRARY_CALL(LIBEA, FREE, block);
}
