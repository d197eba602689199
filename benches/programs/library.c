// Spends its time in libc and libm: parses a table of places from text into allocated records, sorts and
// searches them, and measures a tour along great circles.
// spu-image: library.elf -g0 ../kernels/main.c -lm
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "../kernels/kernel.h"

enum { PLACES = 200 };

typedef struct {
    char *name;
    double latitude, longitude;
    long people;
} Place;

static char *append_random(char *end, const char *alphabet, int count, const char *suffix) {
    while (count--) *end++ = alphabet[random_word() % strlen(alphabet)];
    return strcpy(end, suffix) + strlen(suffix);
}

// A line is like `Kemosa,41.207,73.552,30914`. The last letters of a name make it unique.
static void write_table(char *end) {
    for (int i = 0; i < PLACES; i++) {
        char unique[] = {'a' + i / 16, 'a' + i % 16, ',', 0};
        end = append_random(end, "aeiouKLMNPRST", 3 + random_word() % 8, unique);
        for (int field = 0; field < 2; field++)
            end = append_random(append_random(end, "01234567", 2, "."), "0123456789", 3, ",");
        end = append_random(end, "123456789", 2 + random_word() % 5, "\n");
    }
}

static Place *parse(char *table) {
    Place *places = NULL;
    int count = 0;
    for (char *line = strtok(table, "\n"); line; line = strtok(NULL, "\n")) {
        if (count % 16 == 0) places = realloc(places, (count + 16) * sizeof *places);
        Place *place = &places[count++];
        size_t length = strcspn(line, ",");
        place->name = strncpy(calloc(length + 1, 1), line, length);
        for (char *letter = place->name; *letter; letter++) *letter = tolower((unsigned char)*letter);
        place->latitude = strtod(line + length + 1, &line) * (M_PI / 180);
        place->longitude = strtod(line + 1, &line) * (M_PI / 180);
        place->people = strtol(line + 1, NULL, 10);
    }
    return places;
}

static int by_name(const void *a, const void *b) { return strcmp(((const Place *)a)->name, ((const Place *)b)->name); }

static double kilometres(const Place *a, const Place *b) {
    double north = sin((b->latitude - a->latitude) / 2), east = sin((b->longitude - a->longitude) / 2);
    double square = north * north + cos(a->latitude) * cos(b->latitude) * east * east;
    return 2 * 6371 * atan2(sqrt(square), sqrt(1 - square));
}

// Only whole numbers enter the result, so the last bits of two libraries may differ.
uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    static char table[PLACES * 40];
    uint32_t sum = 0;
    round_doubles_to_nearest();
    while (rounds--) {
        write_table(table);
        Place *places = parse(table);
        qsort(places, PLACES, sizeof *places, by_name);
        double tour = 0, traffic = 0;
        for (Place *from = places; from < places + PLACES; from++) {
            Place *to = bsearch(&places[random_word() % PLACES], places, PLACES, sizeof *places, by_name);
            double distance = kilometres(from, to);
            tour += distance;
            traffic += pow(from->people, 0.7) * log(to->people) * exp(-distance / 5000);
            sum = mix(sum, strstr(to->name, "ka") != NULL);
        }
        sum = mix(mix(sum, tour), traffic);
        for (int i = 0; i < PLACES; i++) free(places[i].name);
        free(places);
    }
    return sum;
}
