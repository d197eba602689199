// Unsigned integers of more than 128 bits, as `n` words with the most significant first. The result replaces `a`.

API void __spu_wide_add(uint32_t *a, const uint32_t *b, int n) {
    for (uint64_t carry = 0; n--; carry >>= 32) a[n] = carry += (uint64_t)a[n] + b[n];
}

API void __spu_wide_subtract(uint32_t *a, const uint32_t *b, int n) {
    for (int64_t borrow = 0; n--; borrow >>= 32) a[n] = borrow += (int64_t)a[n] - b[n];
}

API int __spu_wide_compare(const uint32_t *a, const uint32_t *b, int n) {
    for (int i = 0; i < n; i++) {
        if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
    }
    return 0;
}

// A word of `a` affects only its own place and those above, so each is used before its place is written.
API void __spu_wide_multiply(uint32_t *a, const uint32_t *b, int n) {
    for (int i = 0; i < n; i++) {
        uint64_t factor = a[i], carry = a[i] = 0;
        for (int j = i; j >= 0; j--, carry >>= 32) a[j] = carry += a[j] + factor * b[n - 1 - (i - j)];
    }
}

static inline uint32_t word_or_zero(const uint32_t *a, int n, uint32_t index) { return index < (uint32_t)n ? a[index] : 0; }

static void shift_words_left(uint32_t *a, int n, uint32_t count) {
    for (int i = 0; i < n; i++) {
        uint64_t pair = (uint64_t)word_or_zero(a, n, i + count / 32) << 32 | word_or_zero(a, n, i + count / 32 + 1);
        a[i] = pair << count % 32 >> 32;
    }
}

API void __spu_wide_shift_left(uint32_t *a, const uint32_t *b, int n) { shift_words_left(a, n, b[n - 1]); }

API void __spu_wide_shift_right(uint32_t *a, const uint32_t *b, int n) {
    for (uint32_t count = b[n - 1], i = n; i--;) {
        a[i] = ((uint64_t)word_or_zero(a, n, i - count / 32 - 1) << 32 | word_or_zero(a, n, i - count / 32)) >> count % 32;
    }
}

// The dividend moves up into the remainder one bit at a time, and the quotient's bits follow it in.
API void __spu_wide_divide(uint32_t *a, const uint32_t *b, int n) {
    uint32_t remainder[n];
    memset(remainder, 0, sizeof remainder);
    for (int bit = 0; bit < 32 * n; bit++) {
        uint32_t has_overflowed = remainder[0] >> 31;
        shift_words_left(remainder, n, 1);
        remainder[n - 1] |= a[0] >> 31;
        shift_words_left(a, n, 1);
        if (has_overflowed || __spu_wide_compare(remainder, b, n) >= 0) {
            __spu_wide_subtract(remainder, b, n);
            a[n - 1] |= 1;
        }
    }
}
