/* Emulates loads and stores of mapped problem-state registers. Their pages allow no access, so each one faults. */
#include "shim.h"

#include <errno.h>

enum { STORE = 1, SIGNED = 2, UPDATE = 4 };

/* An instruction is identified by its primary opcode, and for 31, 58 and 62 by its extended opcode too. */
static const struct form { uint16_t primary, extended, size, flags; } forms[] = {
    {32, 0, 4, 0},      {33, 0, 4, UPDATE},          {31, 23, 4, 0},        {31, 55, 4, UPDATE},          /* lwz */
    {36, 0, 4, STORE},  {37, 0, 4, STORE | UPDATE},  {31, 151, 4, STORE},   {31, 183, 4, STORE | UPDATE}, /* stw */
    {58, 0, 8, 0},      {58, 1, 8, UPDATE},          {31, 21, 8, 0},        {31, 53, 8, UPDATE},          /* ld */
    {62, 0, 8, STORE},  {62, 1, 8, STORE | UPDATE},  {31, 149, 8, STORE},   {31, 181, 8, STORE | UPDATE}, /* std */
    {34, 0, 1, 0},      {35, 0, 1, UPDATE},          {31, 87, 1, 0},        {31, 119, 1, UPDATE},         /* lbz */
    {40, 0, 2, 0},      {41, 0, 2, UPDATE},          {31, 279, 2, 0},       {31, 311, 2, UPDATE},         /* lhz */
    {58, 2, 4, SIGNED}, {31, 341, 4, SIGNED},        {31, 373, 4, SIGNED | UPDATE},                       /* lwa */
};

static const struct form *decode(uint32_t word) {
    unsigned primary = word >> 26;
    unsigned extended = primary == 31 ? word >> 1 & 1023 : primary == 58 || primary == 62 ? word & 3 : 0;
    for (const struct form *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
        if (form->primary == primary && form->extended == extended)
            return form;
    }
    return 0;
}

/* It is computed here because QEMU 7.2 gives no address with SIGBUS. */
static uintptr_t effective_address(ucontext_t *context, uint32_t word) {
    unsigned primary = word >> 26, base = word >> 16 & 31;
    intptr_t displacement = (int16_t)(primary == 58 || primary == 62 ? word & ~3 : word);
    uintptr_t index = primary == 31 ? REGISTERS(context)[word >> 11 & 31] : (uintptr_t)displacement;
    return (base ? REGISTERS(context)[base] : 0) + index;
}

int emulate_register_access(ucontext_t *context) {
    if (!table)
        return 0;
    uint32_t word = *(uint32_t *)NEXT_INSTRUCTION(context);
    const struct form *form = decode(word);
    if (!form)
        return 0;
    __typeof__(&REGISTERS(context)[0]) operand = &REGISTERS(context)[word >> 21 & 31];
    uintptr_t address = effective_address(context, word);
    errno = 0;
    uint64_t value = form->flags & STORE ? FORWARD(store_register, address, form->size, *operand)
                                         : FORWARD(load_register, address, form->size);
    if (errno)
        return 0;
    if (!(form->flags & STORE))
        *operand = form->flags & SIGNED ? (uint64_t)(int32_t)value : value;
    if (form->flags & UPDATE)
        REGISTERS(context)[word >> 16 & 31] = address;
    NEXT_INSTRUCTION(context) += 4;
    return 1;
}
