// Sends words to eight partners in turn and blocks for each answer, then prints the mean time of a round trip.
// The partners are SPEs that run IMAGE, or without it threads that wait on semaphores.
#include <libspe2.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PARTNERS = 8 };

typedef struct {
    pthread_t thread;
    spe_context_ptr_t spe;
    sem_t asked, answered;
    unsigned word;
} Partner;

static void *serve(void *argument) {
    Partner *partner = argument;
    unsigned entry = SPE_DEFAULT_ENTRY;
    if (partner->spe) {
        if (spe_context_run(partner->spe, &entry, 0, NULL, NULL, NULL)) exit(1);
    } else {
        while (!sem_wait(&partner->asked) && partner->word) sem_post(&partner->answered);
    }
    return NULL;
}

static void ask(Partner *partner, unsigned word) {
    partner->word = word;
    if (partner->spe) spe_in_mbox_write(partner->spe, &word, 1, SPE_MBOX_ALL_BLOCKING);
    else sem_post(&partner->asked);
}

static void round_trip(Partner *partner, unsigned word) {
    ask(partner, word);
    if (partner->spe) spe_out_intr_mbox_read(partner->spe, &partner->word, 1, SPE_MBOX_ALL_BLOCKING);
    else sem_wait(&partner->answered);
    if (partner->word != word) exit(1);
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(int argc, char **argv) {
    static Partner partners[PARTNERS];
    if (argc < 2) {
        fprintf(stderr, "usage: %s TRIPS [IMAGE]\n", argv[0]);
        return 2;
    }
    for (Partner *partner = partners; partner < partners + PARTNERS; partner++) {
        sem_init(&partner->asked, 0, 0);
        sem_init(&partner->answered, 0, 0);
        if (argc > 2) {
            spe_program_handle_t *image = spe_image_open(argv[2]);
            partner->spe = spe_context_create(0, NULL);
            if (!image || !partner->spe || spe_program_load(partner->spe, image)) return 1;
        }
        if (pthread_create(&partner->thread, NULL, serve, partner)) return 1;
        round_trip(partner, 1);
    }
    int trips = atoi(argv[1]);
    double start = microseconds();
    for (int i = 0; i < trips; i++) round_trip(&partners[i % PARTNERS], i + 1);
    printf("Each took %f microseconds\n", (microseconds() - start) / trips);
    for (Partner *partner = partners; partner < partners + PARTNERS; partner++) {
        ask(partner, 0);
        pthread_join(partner->thread, NULL);
    }
    return 0;
}
