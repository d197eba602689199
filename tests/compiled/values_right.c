/* A right program that moves, and loads beside, a great many bytes that nothing wrote. */
#include <alloca.h>
#include <malloc.h>
#include <setjmp.h>
#include <spu_mfcio.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) if (!(condition)) printf("line %d\n", __LINE__)
#define PART(name, ...) static __attribute__((noipa)) void name(__VA_ARGS__)

static __ea char far[1024] __attribute__((aligned(128)));

static __attribute__((noipa)) void *opaque(void *pointer) { return pointer; }

PART(move, void *local, unsigned size, unsigned command) {
    spu_mfcdma32(local, (unsigned)far, size, 0, command);
    mfc_write_tag_mask(1);
    mfc_read_tag_status_all();
}

struct padded {
    char tag;
    double weight;
    unsigned count : 7, flag : 1;
    short id;
    int reserved[3];
} __attribute__((aligned(16)));

static __attribute__((noipa)) struct padded make(int id)
{
    struct padded made;
    made.tag = 'a', made.weight = id, made.count = 1, made.flag = 0, made.id = id;
    return made;
}

static int by_id(const void *a, const void *b) { return ((struct padded *)a)->id - ((struct padded *)b)->id; }

PART(padding) {
    struct padded *all = memalign(128, 8 * sizeof *all), copies[8];
    for (int i = 0; i < 8; i++)
        all[i] = make(i * 5 % 8), opaque(all), all[i].count += i, all[i].flag ^= 1, all[i].weight *= 2;
    qsort(all, 8, sizeof *all, by_id);
    move(memcpy(copies, all, sizeof copies), sizeof copies, MFC_PUT_CMD);
    CHECK(copies[5].id == 5 && copies[5].flag && copies[5].count == 2 && copies[5].weight == 10);
}

PART(scalar) {
    static int total __attribute__((aligned(16)));
    int parts[4];
    parts[0] = 1;
    total = *(int *)opaque(parts) + 2;
    move(&total, 16, MFC_PUT_CMD);
}

PART(got) {
    int buffer[64] __attribute__((aligned(16)));
    move(buffer, 16, MFC_GET_CMD);
    CHECK(buffer[0] == 3);
}

/* Every alignment and length leaves other bytes around the terminator unwritten. */
PART(strings, int offset, size_t length) {
    char one[80], other[112], *a = opaque(one + offset), *b = opaque(other + (offset * 7 + length) % 16);
    char *bytes = opaque(malloc(length + 1));
    for (size_t i = 0; i < length; i++)
        a[i] = bytes[i] = 'a' + i % 26;
    a[length] = 0;
    CHECK(strlen(a) == length && strnlen(bytes, length) == length);
    CHECK(!strcmp(strcpy(b, a), a) && !strncmp(a, b, 70) && !strncmp(a, bytes, length) && !memcmp(a, bytes, length));
    CHECK(!strchr(a, '!') && !strrchr(a, '!') && !memchr(bytes, '!', length) && strchr(a, 0) == a + length);
    CHECK(length == 0 || (strchr(a, 'a') == a && strrchr(a, a[length - 1]) == a + length - 1));
    CHECK(strcspn(a, "!?") == length && !strpbrk(a, "!?") && !strstr(a, "zz") && strspn(a, b) == length);
    CHECK(strlen(strcat(b, a)) == 2 * length && strcmp(a, b) <= 0 && strcasecmp(b, a) >= 0);
    CHECK(strlen(strncat(b, bytes, length / 4)) == 2 * length + length / 4);
    CHECK(!memcmp(memmove(strncpy(b, bytes, length) + 1, b, length), a, length));
    CHECK(strxfrm(b, a, 50) == length && strlen(strncpy(b, a, 50)) == length);
    CHECK(stpcpy(b, a) == b + length && memchr(a, 0, 60) == a + length && !strncmp(a, "a!", 1) == !!length);
    free(bytes);
    free(opaque(strdup(a)));
}

PART(heap) {
    int *numbers = NULL, *zeroes = opaque(calloc(1000, sizeof(int)));
    for (int count = 1; count < 300; count++) {
        numbers = opaque(realloc(numbers, count * sizeof(int)));
        numbers[count - 1] = count;
        CHECK(numbers[count / 2] == count / 2 + 1 && zeroes[3 * count] == 0);
        if (count % 16 == 0)
            opaque(malloc(count));
    }
}

static jmp_buf escape;

PART(frames, int depth) {
    int *numbers = opaque(alloca(4 * depth + 4)), sized[depth + 1];
    numbers[depth] = sized[depth] = depth;
    opaque(sized);
    if (depth == 0)
        longjmp(escape, 1);
    if (depth != 2 || !setjmp(escape))
        frames(depth - 1);
    CHECK(numbers[depth] == sized[depth]);
}

PART(library) {
    char text[64];
    long long wide;
    float real;
    snprintf(text, sizeof text, "%lld %g", 1ll << 40, 2.5);
    CHECK(sscanf(text, "%lld %f", &wide, &real) == 2 && wide / 1000 == 1099511627 && real == 2.5f);
    clearerr(stdin);
    CHECK(strtod(text, NULL) == wide);
}

int main(void)
{
    padding(), scalar(), got(), heap(), frames(5), library();
    for (int offset = 0; offset < 16; offset++)
        for (int length = offset % 3; length < 36; length += 3)
            strings(offset, length);
    return 0;
}
