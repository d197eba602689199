// One stage of a pipeline: takes blocks from the stage before, changes them, and puts them straight into
// the local store of the next. The first stage reads main storage, and the last writes it.
// spu-image: pipeline.elf

#include <spu_mfcio.h>
#include <stdint.h>

enum { WORDS = 1024, TAG = 0 };

// The host fills this in. The first stage has no `room_signal`, and the last no `data_signal`.
volatile struct {
    uint64_t source;      // The input, for the first stage.
    uint64_t target;      // The next stage's `inbox`, or the output.
    uint64_t data_signal; // The next stage's signal 1: its inbox is full.
    uint64_t room_signal; // The previous stage's signal 2: this inbox is free.
    uint32_t blocks;
    uint32_t factor;
} stage;

volatile uint32_t inbox[WORDS] __attribute__((aligned(128)));
static volatile uint32_t outbox[WORDS] __attribute__((aligned(128)));

// The fence keeps the signal behind the data that it announces.
static void send_signal(uint64_t signal)
{
    static const vector unsigned int one = {0, 0, 0, 1};
    mfc_sndsigf((char *)&one + 12, signal, TAG, 0, 0);
}

int main(void)
{
    mfc_write_tag_mask(1 << TAG);
    for (uint32_t block = 0; block < stage.blocks; block++) {
        uint64_t offset = block * sizeof inbox;
        if (stage.room_signal)
            spu_read_signal1();
        else
            mfc_get(inbox, stage.source + offset, sizeof inbox, TAG, 0, 0);
        mfc_read_tag_status_all();

        for (int i = 0; i < WORDS; i++)
            outbox[i] = inbox[i] * stage.factor + 1;
        if (stage.room_signal)
            send_signal(stage.room_signal);

        if (stage.data_signal) {
            if (block > 0)
                spu_read_signal2();
            mfc_put(outbox, stage.target, sizeof outbox, TAG, 0, 0);
            send_signal(stage.data_signal);
        } else {
            mfc_put(outbox, stage.target + offset, sizeof outbox, TAG, 0, 0);
        }
    }
    // A signal can be sent to a stopped SPE, but a real one may have to be scheduled again to take it.
    if (stage.data_signal && stage.blocks > 0)
        spu_read_signal2();
    mfc_read_tag_status_all();
    return 0;
}
