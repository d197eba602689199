// spu-image: slices-O0.elf -O0
// spu-image: slices-O2.elf
/* Each SPE fills 16 bytes of the buffer, twice. With a job of 1 they take turns, through a counter after the slices. */
#include <spu_mfcio.h>
#include <string.h>

struct pair { short low; double high; };

unsigned char slice[16] __attribute__((aligned(16)));
volatile unsigned line[32] __attribute__((aligned(128)));
volatile unsigned table[256], calls;

__attribute__((noipa)) void send(unsigned long long to, int value)
{
    memset(slice, value, sizeof slice);
    mfc_put(slice, to, sizeof slice, 3, 0, 0);
    mfc_write_tag_mask(1 << 3);
    mfc_read_tag_status_all();
}

__attribute__((noipa)) void await_turn(unsigned long long counter, unsigned turn)
{
    do {
        mfc_getllar(line, counter, 0, 0);
        mfc_read_atomic_status();
    } while (line[0] != turn);
}

__attribute__((noipa)) void pass_turn(unsigned long long counter)
{
    line[0]++;
    mfc_putlluc(line, counter, 0, 0);
    mfc_read_atomic_status();
}

__attribute__((noipa)) int twice(signed char n) { return calls++, 2 * n; }
__attribute__((noipa)) struct pair swap(struct pair p, float more) { return (struct pair){p.high, p.low + more}; }
__attribute__((noipa)) int length(const char *text) { return strlen(text); }
__attribute__((noipa)) void halt(void) { spu_hcmpeq(0, 0); }
__attribute__((noipa)) void done(void) { calls = twice(calls); }

int main(unsigned long long speid, unsigned long long argp)
{
    unsigned job = spu_read_in_mbox(), id = speid, seed = 1;
    if (job == 1)
        await_turn(argp + 128, id);
    send(argp + 16 * id, 10 + id);
    send(argp + 16 * id, 20 + id);
    for (unsigned i = 0; i < job; i++) { seed = seed * 69069 + 1; table[seed >> 24] += seed; }
    done();
    if (job == 1)
        pass_turn(argp + 128);
    return 0;
}

struct pair sample = {3, 4.5};
