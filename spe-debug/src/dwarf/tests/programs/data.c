/* Data of every kind of C type, much of which only the debugger reads. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-parameter"
typedef __vector float floats;
typedef struct node node;
typedef char *text;

enum colour { RED, GREEN = 5, BLUE };
enum flags { READ = 1, WRITE = 2 } mode = 11;

struct node {
    int value;
    int low : 3;
    unsigned high : 9;
    union { unsigned bits; float real; };
    enum colour colour;
    const char *const name;
    node *next;
} last = {2}, first = {1, -2, 300, {.real = 1.5f}, BLUE, "one", &last};
node *head = &first;

int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
short zeroes[300];
char buffer[40] = "tab\t\"é\351";
text greeting = "hello";
floats lanes = {1, 2.5, 3, 4};
__vector unsigned char pattern = {65, 66};
unsigned long long huge = -1;
_Bool flag = 1;
_Complex float complex = 1 + 2i;
static double hidden = 0.1;
__ea int far[3] = {10, 20, 30};
__ea int *far_pointer = &far[1];

int discarded(int count) { return count * hidden; }

int inspect(char letter, short half, struct node copy, int count, ...)
{
    static int calls = 41;
    int squares[count];
    for (int index = 0; index < count; index++)
        squares[index] = index * index;
    far[0] = 11;
    {
        int count = 99;
        //? args => letter=113 'q', half=-7, copy=..., count=3
        //? locals => count=99, calls=41, squares={0, 1, 4}
        //? count + copy.value => 100
        //? up total => 5
        //? main::total * 2 => 10
        //? up inspect::calls => 41
        //? 'data.c'::hidden => 0.10000000000000001
        //? index => No symbol "index" in current context.
        //? first => {value = 1, low = -2, high = 300, {bits = 1069547520, real = 1.5}, colour = BLUE, name = 0x? "one", next = 0x? <last>}
        //? head => (node *) 0x? <first>
        //? head->next->value + head.real => 3.5
        //? head->next->next => (node *) 0x0
        //? head->nothing => There is no member named nothing.
        //? *(node *) 0x50000 => Cannot access memory at address 0x50000
        //? ptype head => struct node { int value; int low : 3; unsigned int high : 9; union { unsigned int bits; float real; }; enum colour colour; const char * const name; node *next; } *
        //? whatis *head => node
        //? whatis node => struct node
        //? ptype enum colour => enum colour {RED, GREEN = 5, BLUE}
        //? (enum colour) 7 => 7
        //? GREEN + 1 => 6
        //? mode => (READ | WRITE | unknown: 0x8)
        //? grid => {{1, 2, 3}, {4, 5, 6}}
        //? &grid[1] => (int (*)[3]) 0x? <grid+12>
        //? grid[0][1]@3 => {2, 3, 4}
        //? &grid[1][2] - *grid => 5
        //? /x grid[1] => {0x4, 0x5, 0x6}
        //? sizeof grid / sizeof(int) => 6
        //? zeroes => {0 <repeats 300 times>}
        //? whatis zeroes => short [300]
        //? buffer => "tab\t\"é\351", '\000' <repeats 31 times>
        //? greeting => (text) 0x? "hello"
        //? &buffer[5] => 0x? <buffer+5> "é\351"
        //? lanes * 2 + lanes => {3, 7.5, 9, 12}
        //? (vector unsigned int) lanes == (vec_uint4) lanes => 1
        //? /x (vector unsigned int) lanes => {0x3f800000, 0x40200000, 0x40400000, 0x40800000}
        //? pattern => {65, 66, 0 <repeats 14 times>}
        //? ptype lanes => float __attribute__ ((vector_size(4)))
        //? huge => 18446744073709551615
        //? whatis huge + 1 => unsigned long long
        //? flag => true
        //? complex => 1 + 2i
        //? inspect => {int (char, short, struct node, int, ...)} 0x? <inspect>
        //? handler => (int (*)(void)) 0x? <main>
        //? inspect(1) => Too few arguments in function call.
        //? far => {11, 20, 30}
        //? far_pointer[1] => 30
        //? whatis far_pointer => __ea int *
        //? *far_pointer += 2 => 22
        //? first.high = 511, first.low = 1 => 1
        //? first.high++ => 511
        //? lanes[1] = 7 => 7
        //? grid[0] = {7, 8} => {7, 8, 0}
        //? whatis half = 1 => short
        //? up total = 6 => 6
        //? children head => value=1, low=1, high=0, <anonymous 3>={bits = 1069547520, real = 1.5}
        //? children lanes => [0]=1, [1]=7, [2]=3, [3]=4
        //? complete 1 + head->next->n => name next
        //? complete gr => greeting grid
        calls += count + hidden;
    }
    return far[1] + first.low + first.high + grid[0][1] + half;
}

int main(void);
int (*handler)(void) = main;

int main(void)
{
    int total = 5;
    int result = inspect('q', -7, first, 3);
    //? locals => total=6, result=24
    //? inspect::letter => No frame is currently executing in block inspect.
    return total - result + 18;
}
