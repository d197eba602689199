/* Refers to its host in every way that an embedding tool has to resolve. */

__asm__(".section .toe, \"a\", @nobits\n"
        ".globl _EAR_, _EAR_table\n"
        "_EAR_table: .space 16\n"
        "_EAR_: .space 16\n"
        ".data\n"
        ".balign 16\n"
        ".ascii \"<references>\\0\\0\\0\\0\"\n"
        ".globl _EAR_counter\n"
        "_EAR_counter: .quad 0\n"
        ".quad table@ppu + 8\n"
        ".long counter@ppu\n"
        ".globl _SPUEAR_answer\n"
        "_SPUEAR_answer = 0x1230\n"
        ".text");

int main(void)
{
    return 0;
}
