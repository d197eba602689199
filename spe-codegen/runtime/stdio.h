// Output, which the host formats and writes.

// The host's numbers for its functions and streams.
enum { FFLUSH = 5, FPUTC = 11, FPUTS = 12, FWRITE = 18, PUTS = 25, VFPRINTF = 35, VSNPRINTF = 39, VSPRINTF = 40 };

typedef struct FILE FILE;
#define STANDARD_OUTPUT ((FILE *)2)
API FILE *stdout = STANDARD_OUTPUT, *stderr = (FILE *)3;

#define SLOT(value) ((Words){0} + (uint32_t)(value))
#define CALL(function, ...) __spu_call_c99(function, (Words[]){__VA_ARGS__})

API int fflush(FILE *stream) { return CALL(FFLUSH, SLOT(stream)); }
API int fputc(int letter, FILE *stream) { return CALL(FPUTC, SLOT(letter), SLOT(stream)); }
API int putc(int letter, FILE *stream) { return fputc(letter, stream); }
API int putchar(int letter) { return fputc(letter, STANDARD_OUTPUT); }
API int fputs(const char *text, FILE *stream) { return CALL(FPUTS, SLOT(text), SLOT(stream)); }
API int puts(const char *text) { return CALL(PUTS, SLOT(text)); }

API size_t fwrite(const void *items, size_t size, size_t count, FILE *stream) {
    return CALL(FWRITE, SLOT(items), SLOT(size), SLOT(count), SLOT(stream));
}

// Moves the arguments that `format` asks for to a quadword each, as the host wants them, or only counts them.
static int gather(const char *format, va_list list, Words *slots) {
    int count = 0;
    for (_Bool is_directive = 0, is_wide = 0; *format; format++) {
        char letter = *format;
        if (letter == '%') {
            is_directive = !is_directive, is_wide = 0;
        } else if (!is_directive) {
            continue;
        } else if (letter == 'j' || letter == 'q' || letter == 'L' || (letter == 'l' && format[1] == 'l')) {
            is_wide = 1;
        } else if (letter == '*' || (letter >= 'A' && letter != 'l' && letter != 'h' && letter != 'z' && letter != 't')) {
            // A double lies among the arguments as a 64-bit integer does.
            is_wide |= (letter | 32) == 'a' || ((letter | 32) >= 'e' && (letter | 32) <= 'g');
            if (slots) slots[count] = is_wide ? (Words)((uint128_t)va_arg(list, uint64_t) << 64) : SLOT(va_arg(list, uint32_t));
            count++, is_directive = letter == '*';
        }
    }
    return count;
}

// `arguments` has room for two more, which are the SPU's form of a `va_list`.
static int print(uint32_t function, Words *arguments, int count, const char *format, va_list list) {
    Words slots[gather(format, list, NULL) + 1];
    gather(format, list, slots);
    arguments[count] = SLOT(slots), arguments[count + 1] = SLOT(0);
    return __spu_call_c99(function, arguments);
}

API int vfprintf(FILE *stream, const char *format, va_list list) {
    return print(VFPRINTF, (Words[4]){SLOT(stream), SLOT(format)}, 2, format, list);
}

API int vprintf(const char *format, va_list list) {
    return print(VFPRINTF, (Words[4]){SLOT(STANDARD_OUTPUT), SLOT(format)}, 2, format, list);
}

API int vsprintf(char *text, const char *format, va_list list) {
    return print(VSPRINTF, (Words[4]){SLOT(text), SLOT(format)}, 2, format, list);
}

API int vsnprintf(char *text, size_t size, const char *format, va_list list) {
    return print(VSNPRINTF, (Words[5]){SLOT(text), SLOT(size), SLOT(format)}, 3, format, list);
}

#define WITH_LIST(call)     \
    va_list list;           \
    va_start(list, format); \
    int length = call;      \
    va_end(list);           \
    return length

API int printf(const char *format, ...) { WITH_LIST(vprintf(format, list)); }
API int fprintf(FILE *stream, const char *format, ...) { WITH_LIST(vfprintf(stream, format, list)); }
API int sprintf(char *text, const char *format, ...) { WITH_LIST(vsprintf(text, format, list)); }
API int snprintf(char *text, size_t size, const char *format, ...) { WITH_LIST(vsnprintf(text, size, format, list)); }

// What glibc's `assert` calls.
API void __assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
    fprintf(stderr, "%s:%u: %s: assertion failed: %s\n", file, line, function, condition);
    abort();
}
