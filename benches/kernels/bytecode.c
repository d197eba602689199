// A stack machine that dispatches through a switch, running a program that counts Collatz steps.
// spu-image: bytecode.elf -g0 main.c
#include "kernel.h"

enum { PUSH, LOAD, STORE, ADD, SUBTRACT, MULTIPLY, AND, SHIFT_RIGHT, LESS, JUMP, JUMP_IF_ZERO, RETURN };
enum { START, LEFT, NUMBER, STEPS, VARIABLES };
enum { NEXT_NUMBER = 0, NEXT_STEP = 18, EVEN = 51, DONE = 60 };

static const uint8_t collatz[] = {
    [NEXT_NUMBER] = LOAD, LEFT, JUMP_IF_ZERO, DONE,
    LOAD, START, LOAD, LEFT, ADD, STORE, NUMBER,
    LOAD, LEFT, PUSH, 1, SUBTRACT, STORE, LEFT,
    [NEXT_STEP] = PUSH, 1, LOAD, NUMBER, LESS, JUMP_IF_ZERO, NEXT_NUMBER,
    LOAD, STEPS, PUSH, 1, ADD, STORE, STEPS,
    LOAD, NUMBER, PUSH, 1, AND, JUMP_IF_ZERO, EVEN,
    LOAD, NUMBER, PUSH, 3, MULTIPLY, PUSH, 1, ADD, STORE, NUMBER, JUMP, NEXT_STEP,
    [EVEN] = LOAD, NUMBER, PUSH, 1, SHIFT_RIGHT, STORE, NUMBER, JUMP, NEXT_STEP,
    [DONE] = LOAD, STEPS, RETURN,
};

uint32_t interpret(const uint8_t *code, uint32_t *variables) {
    uint32_t stack[16], *top = stack;
    for (const uint8_t *next = code;;) {
        switch (*next++) {
        case PUSH: *++top = *next++; break;
        case LOAD: *++top = variables[*next++]; break;
        case STORE: variables[*next++] = *top--; break;
        case ADD: top--, top[0] += top[1]; break;
        case SUBTRACT: top--, top[0] -= top[1]; break;
        case MULTIPLY: top--, top[0] *= top[1]; break;
        case AND: top--, top[0] &= top[1]; break;
        case SHIFT_RIGHT: top--, top[0] >>= top[1] & 31; break;
        case LESS: top--, top[0] = top[0] < top[1]; break;
        case JUMP: next = code + *next; break;
        case JUMP_IF_ZERO: next = *top-- ? next + 1 : code + *next; break;
        default: return *top;
        }
    }
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    uint32_t sum = 0;
    while (rounds--) {
        // No sequence that starts this low leaves 32 bits.
        uint32_t variables[VARIABLES] = {[START] = random_word() % 65536, [LEFT] = 16};
        sum = mix(sum, interpret(collatz, variables));
    }
    return sum;
}
