/* Frames of every shape: large, variable, recursive, behind a switch and a pointer, and in overlays. */
#define CALLED __attribute__((noipa))

volatile int seen;

CALLED int leaf(int value) { return seen = value + 1; }

static inline int scaled(int value)
{
    return leaf(value * 3) + 1;
}

CALLED int large(int index)
{
    volatile char bytes[40000];
    bytes[index] = 1;
    return scaled(index) + bytes[index];
}

CALLED int variable(int size)
{
    char *bytes = 0;
    if (size > 2)
        bytes = __builtin_alloca(size * 16);
    return leaf((int) bytes) + size;
}

CALLED int choose(int which)
{
    switch (which) {
    case 0: return leaf(1) + which;
    case 1: return large(2) * 3;
    case 2: return variable(3) - variable(1);
    case 3: return leaf(leaf(4));
    case 4: return scaled(which) ^ 9;
    case 5: return 77;
    default: return leaf(which);
    }
}

CALLED int recurse(int depth) { return depth < 0 ? 0 : choose(depth) * recurse(depth - 1) + leaf(depth); }

CALLED static int pointed_to(int value) { return recurse(value) + leaf(value); }
int (*volatile pointer)(int);

CALLED __attribute__((section(".second"))) int second(int count)
{
    return leaf(count) + count;
}

CALLED int between(int count) { return second(count + 1) + count; }

CALLED __attribute__((section(".first"))) int first(int start)
{
    return between(start + 1) + second(start) + start;
}

int main(void)
{
    seen = first(3);
    pointer = pointed_to;
    seen = pointer(6);
    return 0;
}
