/* Branches, switches, nested loops and narrow or wide scalars. */
#define CALLED __attribute__((noipa))
#define UNUSED __attribute__((unused))

struct state { int count; unsigned char flags; float sum; };

struct state state = {1, 2, 0.5f};
int grid[4] = {9, 8, 7, 6};

CALLED int sink(int value)
{
    return value ^ 0x55;
}

CALLED int branches(int value)
{
    int sign = 0;
    if (value < 0) {
        sign = -1;
        value = -value;
    } else if (value > 3) {
        sign = 1;
    }
    int result = sink(value);
    result *= sign;
    return result;
}

CALLED int choose(int kind, int operand)
{
    int result = operand + 5;
    switch (kind) {
    case 0: return result + 1;
    case 1: return sink(operand) + 2;
    case 2: return operand * 7;
    case 3: return sink(2) - result;
    case 4: return operand >> 1;
    case 5: return -operand;
    }
    return sink(result) + kind;
}

CALLED void nested(struct state *target, const int *cells, int rows)
{
    for (int row = 0; row < rows; row++) {
        int carry = row + 10;
        for (int column = 0; column < rows; column++) {
            carry += cells[column];
            target->sum += 1.5f;
        }
        sink(carry);
    }
}

CALLED int widths(unsigned char byte, short half, unsigned long long wide)
{
    unsigned char wrapped UNUSED = byte + 200;
    signed char negative UNUSED = -byte;
    short doubled UNUSED = half * 2;
    unsigned long long shifted UNUSED = wide << 9;
    _Bool truth UNUSED = wide > 7;
    int greater UNUSED = half < byte;
    int low UNUSED = wide;
    double ratio UNUSED = half / 4.0;
    sink(byte);
    sink(half);
    return sink((int) (wide >> 32)) + byte + half;
}

CALLED float lanes(__vector float input, float scale)
{
    __vector float scaled = input * scale;
    float first = scaled[0];
    float last = scaled[3];
    scaled[1] = 4.25f;
    sink((int) first);
    return scaled[1] + scaled[2] + last;
}

int main(void)
{
    int sum = branches(-4);
    sum += branches(9);
    for (int kind = 0; kind < 7; kind++)
        sum += choose(kind, 20);
    nested(&state, grid, 3);
    sum += widths(100, -20000, 0x123456789aULL);
    sum += lanes((__vector float) {1, 2, 3, 4}, 2.5f);
    return sum == 0;
}
