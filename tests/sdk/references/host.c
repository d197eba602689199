/* Checks what the linker made of spu.c's references. */
#define _GNU_SOURCE
#include <assert.h>
#include <endian.h>
#include <stdint.h>
#include <string.h>

extern struct {
    unsigned int size;
    char *image;
    uint64_t *toe;
} program;
extern unsigned int program_answer;

int table[4], counter;

int main(void)
{
    const char *marker = program.image;
    uint64_t wide[2];
    uint32_t narrow;

    assert(program.size == sizeof program && program_answer == 0x1230);
    assert((uintptr_t)program.image % 128 == 0 && memcmp(program.image, "\177ELF", 4) == 0);
    assert(program.toe[0] == (uintptr_t)table && program.toe[2] == (uintptr_t)program.image);

    while (memcmp(marker, "<references>", 12) != 0)
        marker++;
    memcpy(wide, marker + 16, sizeof wide);
    memcpy(&narrow, marker + 32, sizeof narrow);
    assert(be64toh(wide[0]) == (uintptr_t)&counter && be64toh(wide[1]) == (uintptr_t)&table[2]);
    assert(be32toh(narrow) == (uintptr_t)&counter);
    return 0;
}
