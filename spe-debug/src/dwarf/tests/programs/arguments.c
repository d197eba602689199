/* Arguments of every kind, which are read, changed, passed on and left unused. */
#include <stdarg.h>

#define CALLED __attribute__((noipa))
#define UNUSED __attribute__((unused))

struct one { char a; };
struct two { char a, b; };
struct three { char a, b, c; };
struct point { int x, y; };
struct mixed { char letter; short half; float real; long long wide; };
struct large { int words[6]; double real; };

CALLED int sink(int value)
{
    return value ^ 0x55;
}

CALLED void bump(int *value)
{
    *value += 1000;
}

CALLED int scalars(signed char tiny, unsigned short half, long long wide, float real, double exact)
{
    int first = sink(tiny);
    long long doubled = wide * 2;
    float squared UNUSED = real * real + 0.1f;
    short negated UNUSED = -half;
    tiny -= 3;
    first += sink(half);
    wide = -7;
    first += sink((int) exact);
    return first + tiny + (int) (doubled >> 33);
}

CALLED int small(struct one one, struct two two, struct three three, struct point point)
{
    int sum = sink(one.a);
    two.b = 77;
    sum += sink(two.a + three.c);
    point.y += sum;
    return sum + two.b + point.x + point.y;
}

CALLED int records(struct mixed mixed, struct large large, __vector int lanes, struct point unused UNUSED)
{
    int sum = sink(large.words[1]);
    large.words[2] += 5;
    lanes = lanes + lanes;
    sum += sink(mixed.half);
    mixed.letter = 'z';
    return sum + large.words[2] + lanes[3] + mixed.letter;
}

CALLED int escaping(struct large large, int count, int other)
{
    int before = count + 1;
    bump(&large.words[3]);
    bump(&count);
    before += sink(other);
    count += 2;
    bump(&count);
    return before + count + large.words[3];
}

CALLED int variadic(int count, ...)
{
    int sum = 100;
    int kept[2] = {count, 9};
    int *last = &kept[1];
    va_list list;
    va_start(list, count);
    sum += va_arg(list, int);
    bump(last);
    va_end(list);
    return sum + kept[1];
}

CALLED int odd(int depth);

CALLED int even(int depth, int label)
{
    sink(label);
    if (depth <= 0)
        return sink(1) + 1;
    return odd(depth - 1);
}

CALLED int odd(int depth)
{
    sink(depth);
    return even(depth - 1, 40 + depth);
}

int main(void)
{
    int sum = scalars(-5, 60000, -5000000000, 1.7f, 2.25);
    sum += small((struct one) {1}, (struct two) {2, 3}, (struct three) {4, 5, 6}, (struct point) {70, 80});
    struct large large = {{11, 12, 13, 14, 15, 16}, 0.5};
    struct mixed mixed = {'m', -300, 3.5f, 1LL << 40};
    sum += records(mixed, large, (__vector int) {21, 22, 23, 24}, (struct point) {31, 32});
    sum += escaping(large, 41, 42);
    sum += variadic(2, 51, 52);
    sum += even(4, 61);
    return sum == 0;
}
