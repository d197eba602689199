// Six host threads meet at the C library's barrier, which is a futex, in each round.
#include <pthread.h>
#include <stdlib.h>

enum { THREADS = 6 };

static pthread_barrier_t barrier;

static void *meet(void *rounds) {
    for (long left = atol(rounds); left--;) pthread_barrier_wait(&barrier);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    if (argc != 2 || pthread_barrier_init(&barrier, NULL, THREADS)) return 1;
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, meet, argv[1])) return 1;
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    return 0;
}
