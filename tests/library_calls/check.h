/* Ends the program with a message on standard error when a condition is false. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s (errno %d)\n", __LINE__, #condition, errno), exit(1)))
