/* Prints a string of its host's, found through .toe, and tries the stand-ins for libmisc and profile.h. */
#include <libmisc.h>
#include <profile.h>
#include <spu_mfcio.h>
#include <stdio.h>

#ifndef WHO
#define WHO "first"
#endif

__asm__(".section .toe, \"a\", @nobits\n.globl _EAR_greeting\n_EAR_greeting: .space 16\n.text");
extern const unsigned long long _EAR_greeting;

int main(void)
{
    char *text = calloc_align(4, 4, 7);

    prof_start();
    mfc_get(text, _EAR_greeting, 16, 0, 0, 0);
    mfc_write_tag_mask(1);
    mfc_read_tag_status_all();
    text = realloc_align(text, 100, 10);
    if ((unsigned long)text % 1024 != 0 || malloc_align((size_t)-8, 4) || calloc_align(1 << 20, 1 << 20, 4))
        return 1;
    printf("%s from the %s\n", text, WHO);
    free_align(text);
    return 0;
}
