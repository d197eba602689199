// spu-image: particles-O0.elf -O0
// spu-image: particles-O2.elf
/* Structs, vectors, recursion and an inlined function, for the debugger to look at. */
#include <spu_intrinsics.h>
#include <stdio.h>

enum kind { DUST, SPARK };

struct particle {
    vec_float4 position;
    int mass;
    enum kind kind;
    struct particle *next;
};

struct particle cloud[3] = {
    { { 1, 2, 3, 4 }, 3, DUST, &cloud[1] },
    { { 0.5, 0, 0, 1 }, 4, SPARK, &cloud[2] },
    { { -1, -2, -3, 1 }, 5, DUST, 0 },
};
char title[16] = "cloud";
short steps[8] = { 1, -2, 3, -4, 5, -6, 7, -8 };
double gravity = 9.81;
volatile int total;

static inline int square(int n)
{
    return n * n;
}

__attribute__((noipa)) vec_float4 move(struct particle *p, vec_float4 by)
{
    p->position = spu_add(p->position, by);
    return p->position;
}

__attribute__((noipa)) int weigh(struct particle *p)
{
    if (!p)
        return 0;
    int rest = weigh(p->next);
    total = rest;
    return rest + square(p->mass);
}

int main(void)
{
    vec_float4 wind = { 0.25, 0, 0, 0 };
    for (int i = 0; i < 3; i++)
        move(&cloud[i], wind);
    int weight = weigh(cloud);
    printf("%s weighs %d\n", title, weight);
    return weight == 50 ? 0 : 9;
}
