/* The types of cases.h, and its helpers that work on local store alone. None has padding that a case copies. */

typedef unsigned char u8;
typedef unsigned long long u64;
typedef int row[5];
typedef int lanes2 __attribute__((vector_size(8)));
typedef int lanes4 __attribute__((vector_size(16)));
typedef int lanes8 __attribute__((vector_size(32)));
typedef int loose_int __attribute__((aligned(1)));

struct three { u8 a, b, c; };
struct pair { int a, b; };
struct five { int a, b, c, d, e; };
struct large { short values[301]; };
struct quads { lanes4 first, second[20]; };
struct named { char name[12]; int id; };
struct matrix { int id; int cells[3][5]; struct pair corners[2]; };
union word { unsigned whole; unsigned short halves[2]; u8 bytes[4]; float real; };

struct bits {
    unsigned low : 3, middle : 9;
    int negative : 19;
    _Bool flag : 1;
    long long wide : 47;
    unsigned octet : 8;
    u64 rest : 9;
};

struct __attribute__((packed)) tight {
    u8 lead[13];
    int number;
    short half;
    long long wide;
    double real;
    float single;
    lanes4 lanes;
    struct five five;
    _Complex float both;
    unsigned few : 5;
    long long many : 63;
    int last : 4;
};

struct __attribute__((scalar_storage_order("little-endian"))) little {
    int number;
    short halves[2];
    long long wide;
    unsigned low : 5;
    int high : 27;
    float single;
};

#define OPAQUE static __attribute__((noipa, unused))

OPAQUE u64 digest(const void *object, unsigned size)
{
    u64 sum = 0;
    for (const u8 *byte = object; size--;)
        sum = sum * 33 + *byte++;
    return sum;
}
#define DIGEST(variable) digest(&(variable), sizeof(variable))

OPAQUE u64 take_three(struct three value) { return DIGEST(value); }
OPAQUE u64 take_pairs(struct pair first, int between, struct pair second) { return DIGEST(first) * between + DIGEST(second); }
OPAQUE u64 take_five(struct five value) { return DIGEST(value); }
OPAQUE u64 take_large(struct large value) { return DIGEST(value); }
OPAQUE struct pair give_pair(int n) { return (struct pair){n, -n}; }
OPAQUE struct five give_five(int n) { return (struct five){n, 2, 3 * n, 4, -n}; }

OPAQUE struct large give_large(int n)
{
    struct large result;
    for (int at = 0; at < 301; at++)
        result.values[at] = at * n;
    return result;
}

OPAQUE u64 take_any(int count, ...)
{
    va_list list;
    va_start(list, count);
    u64 sum = va_arg(list, u64);
    while (count--)
        sum = sum * 3 + take_five(va_arg(list, struct five));
    va_end(list);
    return sum;
}
