// The SPU's half of spe_rt::Workers: functions and tiled loops that stay loaded and are run by name.
//
//     struct scale { float factor; };
//
//     static void saxpy(const struct scale *params, const spe_tile *tile)
//     {
//         const float *x = tile->data[0];
//         float *y = tile->data[1];
//         for (uint32_t i = 0; i < tile->count; i++)
//             y[i] += params->factor * x[i];
//     }
//     SPE_OFFLOAD_LOOP(saxpy, struct scale, SPE_IN(float), SPE_INOUT(float));
//
// This header provides `main`. It uses the mailboxes and the DMA tags 29 to 31.

#ifndef SPE_OFFLOAD_H
#define SPE_OFFLOAD_H

#include <spu_mfcio.h>
#include <stdint.h>

// The local store that the loops of one file share for their tiles. Define it first to change it.
#ifndef SPE_OFFLOAD_TILE_BYTES
#define SPE_OFFLOAD_TILE_BYTES (96 * 1024)
#endif

enum { SPE_OFFLOAD_MAX_STREAMS = 8 };

// The parameters of a function that has none. The host passes `&()`.
typedef struct {
} spe_no_params;

// The elements of a loop that are in local store now.
typedef struct {
    // One array for each stream. It is aligned and padded to 128 bytes, so vector code may round `count` up.
    void *data[SPE_OFFLOAD_MAX_STREAMS];
    uint32_t first; // The index of the first element in the whole buffer.
    uint32_t count;
} spe_tile;

// The streams of a loop, each with its element type. The body must write every element of an SPE_OUT.
#define SPE_IN(type) {sizeof(type), SPE__READ}
#define SPE_OUT(type) {sizeof(type), SPE__WRITTEN}
#define SPE_INOUT(type) {sizeof(type), SPE__READ | SPE__WRITTEN}

// Lets the host run `void function(const params_type *)`, once on every worker.
#define SPE_OFFLOAD(function, params_type)                                                                    \
    static void spe__run_##function(const void *spe__params) { function((const params_type *)spe__params); }  \
    SPE__ENTRY(function, params_type, 0, {0, 0})

// Lets the host run `void function(const params_type *, const spe_tile *)` over buffers, one for each stream.
#define SPE_OFFLOAD_LOOP(function, params_type, ...)                                                          \
    static void spe__run_##function(const void *spe__params)                                                  \
    {                                                                                                         \
        static const struct spe__stream spe__streams[] = {__VA_ARGS__};                                       \
        enum { spe__count = sizeof spe__streams / sizeof *spe__streams };                                     \
        typedef char at_most_8_streams[spe__count <= 8 ? 1 : -1] __attribute__((unused));                     \
        struct spe__loop spe__state = spe__begin_loop(spe__streams, spe__count);                              \
        for (spe_tile spe__tile; spe__next_tile(&spe__state, &spe__tile);)                                    \
            function((const params_type *)spe__params, &spe__tile);                                           \
    }                                                                                                         \
    SPE__ENTRY(function, params_type, SPE_OFFLOAD_TILE_BYTES, __VA_ARGS__)

// This worker's number, from 0, and how many there are.
static inline uint32_t spe_worker_index(void);
static inline uint32_t spe_worker_count(void);

// Waits until every worker is here, and all that they have written by DMA or through __ea is in main storage.
// If one of them has returned instead, the run fails.
static inline void spe_worker_barrier(void);

// Names with two underscores after `spe` are private. The host's side of these layouts is src/offload.

enum { SPE__VERSION = 1, SPE__READ = 1, SPE__WRITTEN = 2 };
enum { SPE__TILE_TAG = 29, SPE__CONTROL_TAG = 31 };
enum { SPE__LINE = 128, SPE__UNMATCHED_BARRIER = 87 };

struct spe__stream {
    uint32_t element_bytes, access;
};

// What the host finds at the symbol spe_offload_NAME.
struct spe__entry {
    uint32_t version, params_bytes, tile_bytes;
    void (*run)(const void *);
    void *params;
    struct spe__stream streams[SPE_OFFLOAD_MAX_STREAMS];
};

#define SPE__ENTRY(function, params_type, tile_bytes, ...)                                                    \
    static char spe__params_##function[(sizeof(params_type) + 15) & -16] __attribute__((aligned(SPE__LINE))); \
    extern const struct spe__entry spe__entry_##function __asm__("spe_offload_" #function);                   \
    const struct spe__entry spe__entry_##function = {                                                         \
        SPE__VERSION, sizeof(params_type), tile_bytes, spe__run_##function, spe__params_##function, {__VA_ARGS__}}

// The first line of the host's block, which is only changed atomically.
struct spe__sync {
    uint32_t completed_runs, returned, barriers_passed, at_barrier;
} __attribute__((aligned(SPE__LINE)));

// Its second line. The parameters follow.
struct spe__order {
    uint32_t workers;
    uint32_t length, slice, tile; // The elements of the loop, of one worker's part, and of a tile.
    uint32_t addresses[SPE_OFFLOAD_MAX_STREAMS];
} __attribute__((aligned(SPE__LINE)));

// Weak, as `main` is, so that any number of files can include this one.
struct spe__worker {
    volatile struct spe__sync sync;
    struct spe__order order;
    uint32_t block, index;
} spe__worker __attribute__((weak));

// These are linked only if the program uses __ea pointers, or library calls.
extern void spe__flush_cache(void) __asm__("__cache_flush") __attribute__((weak));
extern int spe__call_host(unsigned code, unsigned opcode, void *data) __asm__("__send_to_ppe") __attribute__((weak));

// The compiler does not know that DMA reads and writes local store.
#define SPE__FENCE_COMPILER() __asm__ volatile("" ::: "memory")

static inline uint32_t spe_worker_index(void) { return spe__worker.index; }
static inline uint32_t spe_worker_count(void) { return spe__worker.order.workers; }

static inline void spe__wait(uint32_t tag_mask)
{
    mfc_write_tag_mask(tag_mask);
    mfc_read_tag_status_all();
    SPE__FENCE_COMPILER();
}

// Moves exactly `bytes` between two aligned places, in the sizes that the MFC allows.
static inline void spe__move(char *local, uint32_t address, uint32_t bytes, uint32_t tag, uint32_t command)
{
    while (bytes != 0) {
        uint32_t piece = bytes < MFC_MAX_DMA_SIZE ? bytes & -16 : MFC_MAX_DMA_SIZE;
        if (__builtin_expect(piece == 0, 0))
            piece = 0x80000000u >> __builtin_clz(bytes);
        spu_mfcdma32(local, address, piece, tag, command);
        local += piece, address += piece, bytes -= piece;
    }
}

// One worker's progress through its slice. While the body has the tile on one side, the other side's results
// go out and its next elements come in.
struct spe__loop {
    const struct spe__stream *streams;
    uint32_t stream_count, side;
    uint32_t first, count; // The tile that the body had last.
    uint32_t end;
};

// Each side has one array for each stream, in order.
static inline char *spe__side(uint32_t side)
{
    static char tiles[2][SPE_OFFLOAD_TILE_BYTES / 2 & -SPE__LINE] __attribute__((aligned(SPE__LINE)));
    return tiles[side];
}

static inline uint32_t spe__array_bytes(struct spe__stream stream)
{
    return (spe__worker.order.tile * stream.element_bytes + SPE__LINE - 1) & -SPE__LINE;
}

static inline uint32_t spe__count_from(const struct spe__loop *loop, uint32_t first)
{
    return loop->end - first < spe__worker.order.tile ? loop->end - first : spe__worker.order.tile;
}

// Starts to fetch the tile at `first` for the streams that are read, or to store it for those that are written.
static inline void spe__move_tile(const struct spe__loop *loop, uint32_t side, uint32_t first, uint32_t access)
{
    const uint32_t count = spe__count_from(loop, first);
    char *local = spe__side(side);
    SPE__FENCE_COMPILER();
#pragma GCC unroll 8
    for (uint32_t i = 0; i < loop->stream_count; i++) {
        const struct spe__stream stream = loop->streams[i];
        // The fence keeps a get behind the put that is emptying the same array.
        const uint32_t get = stream.access & SPE__WRITTEN ? MFC_GETF_CMD : MFC_GET_CMD;
        if (stream.access & access)
            spe__move(local, spe__worker.order.addresses[i] + first * stream.element_bytes,
                      count * stream.element_bytes, SPE__TILE_TAG + side, access == SPE__READ ? get : MFC_PUT_CMD);
        local += spe__array_bytes(stream);
    }
}

static inline struct spe__loop spe__begin_loop(const struct spe__stream *streams, uint32_t stream_count)
{
    const uint32_t length = spe__worker.order.length, slice = spe__worker.order.slice;
    const uint32_t first = spe__worker.index * slice < length ? spe__worker.index * slice : length;
    const struct spe__loop loop = {streams, stream_count, 1, first, 0, length - first < slice ? length : first + slice};
    spe__move_tile(&loop, 0, first, SPE__READ);
    return loop;
}

// Sends off the last tile, and waits for the next if there is one.
static inline int spe__next_tile(struct spe__loop *loop, spe_tile *tile)
{
    if (loop->count != 0)
        spe__move_tile(loop, loop->side, loop->first, SPE__WRITTEN);
    loop->first += loop->count;
    loop->count = spe__count_from(loop, loop->first);
    if (loop->count == 0)
        return 0;
    spe__move_tile(loop, loop->side, loop->first + loop->count, SPE__READ);
    loop->side ^= 1;

    char *local = spe__side(loop->side);
#pragma GCC unroll 8
    for (uint32_t i = 0; i < loop->stream_count; i++) {
        tile->data[i] = local;
        local += spe__array_bytes(loop->streams[i]);
    }
    tile->first = loop->first;
    tile->count = loop->count;
    spe__wait(1u << (SPE__TILE_TAG + loop->side));
    return 1;
}

// Waits until all that this worker has written is in main storage, and all that it has printed is out.
static inline void spe__flush(void)
{
    enum { C99_CALL = 0x2100, FFLUSH = 5 };
    if (spe__flush_cache)
        spe__flush_cache();
    spe__wait(~0u);
    // A finished put may not be visible to other processors yet.
    mfc_sync(SPE__CONTROL_TAG);
    spe__wait(1u << SPE__CONTROL_TAG);
    if (spe__call_host) {
        vec_uint4 every_stream = {0, 0, 0, 0};
        spe__call_host(C99_CALL, FFLUSH, &every_stream);
    }
}

static inline volatile struct spe__sync *spe__reserve(void)
{
    mfc_getllar(&spe__worker.sync, spe__worker.block, 0, 0);
    mfc_read_atomic_status();
    return &spe__worker.sync;
}

// Counts this worker in at the end of a run or at a barrier. The last to come clears the count and opens the
// next round. The result is the round that this worker has joined; `spe__worker.sync` has the present one.
static inline uint32_t spe__arrive(volatile uint32_t *arrived, volatile uint32_t *rounds)
{
    uint32_t round;
    spe__flush();
    do {
        spe__reserve();
        round = *rounds;
        *arrived = *arrived + 1;
        if (*arrived == spe_worker_count())
            *arrived = 0, *rounds = round + 1;
        mfc_putllc(&spe__worker.sync, spe__worker.block, 0, 0);
    } while (mfc_read_atomic_status() & MFC_PUTLLC_STATUS);
    return round;
}

static inline void spe_worker_barrier(void)
{
    volatile struct spe__sync *sync = &spe__worker.sync;
    const uint32_t round = spe__arrive(&sync->at_barrier, &sync->barriers_passed);
    const uint32_t event_mask = spu_read_event_mask();
    spu_write_event_mask(MFC_LLR_LOST_EVENT);
    while (spe__reserve()->barriers_passed == round) {
        if (sync->returned != 0)
            spu_stop(0x2000 + SPE__UNMATCHED_BARRIER);
        spu_write_event_ack(spu_read_event_status());
    }
    spu_write_event_mask(event_mask);
    SPE__FENCE_COMPILER();
}

// The host sends the address of an entry for each run, and 0 at the end.
__attribute__((weak)) int main(unsigned long long speid, unsigned long long block, unsigned long long index)
{
    volatile struct spe__sync *sync = &spe__worker.sync;
    const struct spe__entry *entry;
    (void)speid;
    spe__worker.block = block;
    spe__worker.index = index;
    while ((entry = (const struct spe__entry *)spu_read_in_mbox())) {
        spe__move((char *)&spe__worker.order, block + SPE__LINE, SPE__LINE, SPE__CONTROL_TAG, MFC_GET_CMD);
        spe__move((char *)entry->params, block + 2 * SPE__LINE, (entry->params_bytes + 15) & -16, SPE__CONTROL_TAG,
                  MFC_GET_CMD);
        spe__wait(1u << SPE__CONTROL_TAG);
        entry->run(entry->params);
        const uint32_t run = spe__arrive(&sync->returned, &sync->completed_runs);
        if (sync->completed_runs != run)
            spu_write_out_intr_mbox(run);
    }
    return 0;
}

#endif
