/* printf and scanf through newlib's own stubs and the compiler's own va_list. */
#include <stdarg.h>
#include <unistd.h>
#include <wchar.h>

#include "check.h"

#define TEN(n) n##0, n##1, n##2, n##3, n##4, n##5, n##6, n##7, n##8, n##9
#define NINETY TEN(1), TEN(2), TEN(3), TEN(4), TEN(5), TEN(6), TEN(7), TEN(8), TEN(9)

/* Formats what is left of the arguments once `skip` have been taken. */
static void format_rest(char *text, const char *format, int skip, ...)
{
    va_list arguments;
    va_start(arguments, skip);
    while (skip--)
        va_arg(arguments, int);
    vsprintf(text, format, arguments);
    va_end(arguments);
}

/* Only 72 arguments travel in registers, so ninety reach the caller's frame. */
static void check_many_arguments(void)
{
    char format[200] = "", text[200];
    for (int i = 0; i < 90; i++)
        strcat(format, "%d");
    CHECK(sprintf(text, format, NINETY) == 180);
    for (int i = 0; i < 90; i++) {
        char one[16];
        format_rest(one, "%d", i, NINETY);
        CHECK(atoi(one) == 10 + i && memcmp(text + 2 * i, one, 2) == 0);
    }
}

int main(void)
{
    signed char byte;
    long word;
    long long doubleword;
    float single;
    long double precise;
    wchar_t wide[8];
    char line[16];

    check_many_arguments();
    CHECK(scanf("%hhd %li %llx %f %Lf %7ls ", &byte, &word, &doubleword, &single, &precise, wide) == 6);
    printf("%hhd %ld %#llx %a %.3Lg %ls %zu\n", byte, word, doubleword, single, precise, wide, sizeof word);
    CHECK(write(1, "between\n", 8) == 8);
    CHECK(ungetc('>', stdin) == '>' && fgets(line, sizeof line, stdin) == line && getchar() == EOF);
    fputs(line, stdout);
    errno = ENOENT;
    perror("last");
    return 0;
}
