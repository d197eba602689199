/* Variables that the optimiser keeps in registers, in pieces, in its head or nowhere. */
#define CALLED __attribute__((noipa))

struct pair { int left; short right; };
struct tiny { char a, b; };
volatile int seen;

CALLED void sink(int value)
{
    seen = value;
}

CALLED int scalars(char letter, short half, long long wide, float real, __vector int lanes, struct tiny tiny)
{
    //? args => letter=113 'q', half=-7, wide=-5000000000, real=1.5, lanes=..., tiny=...
    //? lanes => {1, 2, 3, 4}
    //? &half => Attempt to take address of value not located in memory.
    //? half = -8 => -8
    //? $r4.v8_int16[1] => -8
    return letter + half + wide + real + lanes[2] + tiny.b;
}

CALLED void probe(void)
{
    //? up args => factor=6
    //? up locals => doubled=12
    //? up up args => kept=3, passed=44, lost=<optimized out>
    //? up up pair => {left = 4, right = 9}
    //? up up constant * 2 => 5
    //? up up partial => {left = 3, right = <optimized out>}
    //? up up partial.right + 1 => value has been optimized out
    //? up up constant = 1 => Left operand of assignment is not an lvalue.
    //? up up kept = 30 => 30
    seen = 0;
}

static inline int inlined(int factor)
{
    int doubled = factor * 2;
    probe();
    return doubled + factor;
}

CALLED int outer(int kept, int passed, int lost)
{
    const double constant = 2.5;
    struct pair pair = {kept + 1, 9}, partial = {kept, seen};
    sink(passed + lost);
    int result = inlined(kept * 2);
    sink(pair.left + pair.right + partial.left * 0);
    return result + kept + (int) constant;
}

char label[16] = "old";
char *text = label;

CALLED void late_store(char letter)
{
    label[0] = letter;
    //? label[0] => 110 'n'
    //? text => 0x? <label> "nld"
    sink(letter * 3);
}

int main(void)
{
    late_store('n');
    seen = scalars('q', -7, -5000000000, 1.5f, (__vector int) {1, 2, 3, 4}, (struct tiny) {1, 2});
    sink(outer(3, 44, seen));
    return 0;
}
