// A compressor like gzip's: hash chains with lazy matching, then Huffman codes. Each round packs a text,
// unpacks it and compares.
// spu-image: compressor.elf -g0 ../kernels/main.c
#include "../kernels/kernel.h"

enum { TEXT = 32768, WINDOW = 8192, HASHES = 4096, SHORTEST = 3, LONGEST = 258, PATIENCE = 32, MOST_BITS = 24 };
// Symbols are the bytes, the end, and classes of lengths. Distances have classes and a code of their own.
enum { END = 256, CLASSES = 16, SYMBOLS = END + 1 + CLASSES };

typedef struct {
    uint16_t value, distance; // A byte and 0, or a match's length and distance.
} Token;

typedef struct {
    uint32_t frequency[2 * SYMBOLS], bits[SYMBOLS];
    uint16_t sorted[SYMBOLS], count[MOST_BITS + 1];
    uint8_t length[SYMBOLS];
} Code;

typedef struct {
    uint8_t *next;
    uint32_t held;
    int count;
} Stream;

static uint8_t text[TEXT + LONGEST], packed[TEXT], unpacked[TEXT];
static uint16_t head[HASHES], chain[WINDOW];
static Token tokens[TEXT / 2];
static Code symbols, distances;

// Words from a dictionary, of which the first are the commonest.
static void write_text(void) {
    static char words[512][12];
    for (size_t i = 0; i < LENGTH(words); i++)
        for (int j = 2 + random_word() % 9; j--;) words[i][j] = "eeettaaooinnsshrdlucmfwypvbgkqjx"[random_word() % 32];
    for (int at = 0; at < TEXT;) {
        uint32_t choice = random_word();
        for (const char *letter = words[choice % 512 >> (choice >> 9) % 8]; *letter;) text[at++] = *letter++;
        text[at++] = choice >> 28 ? ' ' : '\n';
    }
}

// Enters a position in its chain, and gives the one before it, or 0.
static int insert(int at) {
    int hash = (text[at] << 8 ^ text[at + 1] << 4 ^ text[at + 2]) % HASHES, before = head[hash];
    chain[at % WINDOW] = before;
    head[hash] = at;
    return before;
}

static Token longest_match(int at, int candidate) {
    Token best = {SHORTEST - 1, 0};
    int limit = TEXT - at < LONGEST ? TEXT - at : LONGEST;
    for (int tries = PATIENCE; candidate && at - candidate < WINDOW && tries--; candidate = chain[candidate % WINDOW]) {
        if (text[candidate + best.value] != text[at + best.value]) continue;
        int length = 0;
        while (length < limit && text[candidate + length] == text[at + length]) length++;
        if (length > best.value) best = (Token){length, at - candidate};
        if (length == limit) break;
    }
    return best;
}

// A match is put off if the next position has a longer one.
static int tokenise(void) {
    int count = 0;
    memset(head, 0, sizeof head);
    Token held = longest_match(0, insert(0));
    for (int at = 0; at < TEXT;) {
        Token next = longest_match(at + 1, insert(at + 1));
        if (held.distance && held.value >= next.value) {
            tokens[count++] = held;
            for (int i = 2; i < held.value; i++) insert(at + i);
            at += held.value;
            held = longest_match(at, insert(at));
        } else {
            tokens[count++] = (Token){text[at++], 0};
            held = next;
        }
    }
    return count;
}

// A number above 0 is sent as the position of its highest bit, and then the bits below that.
static int class_of(uint32_t number) { return 31 - __builtin_clz(number); }

static void sift_down(uint16_t *heap, int size, int at, const uint32_t *weight) {
    uint16_t node = heap[at];
    for (int child; (child = 2 * at + 1) < size; at = child) {
        if (child + 1 < size && weight[heap[child + 1]] < weight[heap[child]]) child++;
        if (weight[node] <= weight[heap[child]]) break;
        heap[at] = heap[child];
    }
    heap[at] = node;
}

static void build_code(Code *code, int used) {
    uint16_t heap[SYMBOLS], parent[2 * SYMBOLS];
    int size = 0, nodes = used;
    for (int i = 0; i < used; i++)
        if (code->frequency[i]) heap[size++] = i;
    for (int i = size / 2; i--;) sift_down(heap, size, i, code->frequency);
    for (; size > 1; nodes++) {
        int lightest = heap[0];
        heap[0] = heap[--size];
        sift_down(heap, size, 0, code->frequency);
        code->frequency[nodes] = code->frequency[lightest] + code->frequency[heap[0]];
        parent[lightest] = parent[heap[0]] = nodes;
        heap[0] = nodes;
        sift_down(heap, size, 0, code->frequency);
    }
    for (int i = 0; i < used; i++)
        for (int node = i; code->frequency[i] && node != nodes - 1; node = parent[node]) code->length[i]++;
    for (int length = 1, bits = 0, rank = 0; length <= MOST_BITS; length++, bits *= 2)
        for (int i = 0; i < used; i++)
            if (code->length[i] == length) code->bits[i] = bits++, code->sorted[rank++] = i, code->count[length]++;
}

static void put_bits(Stream *out, uint32_t bits, int count) {
    out->held = out->held << count | bits;
    for (out->count += count; out->count >= 8;) *out->next++ = out->held >> (out->count -= 8);
}

static void put_symbol(Stream *out, const Code *code, int symbol) {
    put_bits(out, code->bits[symbol], code->length[symbol]);
}

static void put_number(Stream *out, const Code *code, int first_class, uint32_t number) {
    int class = class_of(number);
    put_symbol(out, code, first_class + class);
    put_bits(out, number - (1 << class), class);
}

static int pack(void) {
    int count = tokenise();
    memset(&symbols, 0, sizeof symbols);
    memset(&distances, 0, sizeof distances);
    symbols.frequency[END]++;
    for (Token *token = tokens; token < tokens + count; token++) {
        symbols.frequency[token->distance ? END + 1 + class_of(token->value) : token->value]++;
        if (token->distance) distances.frequency[class_of(token->distance)]++;
    }
    build_code(&symbols, SYMBOLS);
    build_code(&distances, CLASSES);
    Stream out = {packed, 0, 0};
    for (Token *token = tokens; token < tokens + count; token++) {
        if (token->distance) {
            put_number(&out, &symbols, END + 1, token->value);
            put_number(&out, &distances, 0, token->distance);
        } else {
            put_symbol(&out, &symbols, token->value);
        }
    }
    put_symbol(&out, &symbols, END);
    put_bits(&out, 0, 7);
    return out.next - packed;
}

static uint32_t get_bits(Stream *in, int count) {
    for (; in->count < count; in->count += 8) in->held = in->held << 8 | *in->next++;
    return in->held >> (in->count -= count) & ((1 << count) - 1);
}

static int get_symbol(Stream *in, const Code *code) {
    for (int length = 1, offset = 0, rank = 0;; length++) {
        offset = 2 * offset + get_bits(in, 1);
        if (offset < code->count[length]) return code->sorted[rank + offset];
        offset -= code->count[length];
        rank += code->count[length];
    }
}

static int get_number(Stream *in, int class) { return (1 << class) + get_bits(in, class); }

static int unpack(void) {
    Stream in = {packed, 0, 0};
    uint8_t *out = unpacked;
    for (int symbol; (symbol = get_symbol(&in, &symbols)) != END;) {
        if (symbol < END) {
            *out++ = symbol;
            continue;
        }
        int length = get_number(&in, symbol - END - 1), distance = get_number(&in, get_symbol(&in, &distances));
        for (; length--; out++) *out = out[-distance];
    }
    return out - unpacked;
}

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    uint32_t sum = 0;
    write_text();
    while (rounds--) {
        text[random_word() % TEXT] ^= ' ';
        int size = pack();
        if (unpack() != TEXT || memcmp(text, unpacked, TEXT)) __builtin_trap();
        sum = mix(mix(sum, size), packed[random_word() % size]);
    }
    return sum;
}
