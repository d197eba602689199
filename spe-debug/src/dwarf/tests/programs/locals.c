/* Local and global variables in memory, pointers to them, loops and inlined calls. */
#define CALLED __attribute__((noipa))

struct point { int x, y, z; };

int total = 3;
short table[4] = {5, 6, 7, 8};
struct point origin = {1, 2, 3};

CALLED int sink(int value)
{
    return value ^ 0x55;
}

CALLED int peek(const int *value)
{
    sink(*value);
    sink(0);
    return 4;
}

CALLED void bump(int *value)
{
    *value += 1000;
}

CALLED int pointers(int index)
{
    int words[4] = {10, 20, 30, 40};
    int *second = words + 1;
    int *chosen = words + index;
    int sum = peek(second);
    sum += peek(chosen);
    for (int *each = words; each != words + 3; each++)
        sum += peek(each);
    return sum;
}

CALLED int in_memory(int seed)
{
    int counter = seed + 1;
    struct point point = {seed, 2 * seed, 7};
    bump(&counter);
    counter += 5;
    point.x = counter;
    point.y = 9;
    counter *= 2;
    bump(&point.z);
    bump(&counter);
    return counter + point.x;
}

CALLED void globals(int seed)
{
    total = seed * seed;
    table[1] = seed;
    origin.x = 50;
    origin.y = seed + 60;
    total += 2;
    sink(seed);
    table[2]++;
    origin.z = total;
}

CALLED void loops(int count)
{
    int product = 1;
    for (int i = 0; i < count; i++) {
        product *= 3;
        total += product;
        product += 1;
    }
    sink(product);
}

static inline int scaled(struct point point, int factor)
{
    int length = point.x + point.y;
    length *= factor;
    length += sink(point.z);
    return length;
}

CALLED int inlining(int seed)
{
    struct point point = {seed, seed + 1, seed + 2};
    int first = scaled(point, 3);
    point.x = first;
    int second = scaled(point, seed);
    return first - second;
}

CALLED int steps(int value)
{
    int step = 1;
    step = 2;
    value += step;
    step = value * 3;
    value -= 9;
    return value + step;
}

CALLED int sized(int count)
{
    int fixed[2] = {count, 8};
    int *last = &fixed[1];
    char *bytes = __builtin_alloca(count);
    bytes[1] = 2;
    bump(last);
    return sink(bytes[count - 4]) + peek(last);
}

int main(void)
{
    int sum = pointers(2);
    sum += in_memory(11);
    globals(13);
    loops(5);
    sum += inlining(17);
    sum += steps(19);
    sum += sized(5);
    return sum == 0;
}
