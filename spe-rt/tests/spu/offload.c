// The functions and loops that the suite offloads.
// spu-image: offload.elf

#include <stdio.h>

#include "../../spu/spe_offload.h"

struct slots {
    uint64_t address; // A quadword for each worker.
    uint32_t value, worker;
};

static uint32_t runs;
static uint64_t total;

// It does not wait for the transfer: the end of the run does.
static void put_slot(const struct slots *slots, uint32_t first, uint32_t second)
{
    static volatile vec_uint4 slot;
    slot = (vec_uint4){first, second, spe_worker_index(), spe_worker_count()};
    mfc_put(&slot, slots->address + 16 * spe_worker_index(), 16, 5, 0, 0);
}

static void report(const struct slots *slots) { put_slot(slots, slots->value, ++runs); }
SPE_OFFLOAD(report, struct slots);

// Each worker has a line of its own, since the cache writes back whole ones.
static void increment_through_cache(const struct slots *slots)
{
    __ea uint32_t *words = (__ea uint32_t *)(uint32_t)slots->address;
    words[32 * spe_worker_index()] += slots->value;
}
SPE_OFFLOAD(increment_through_cache, struct slots);

// Passes every worker's number on to its neighbour, `value` times.
static void rotate(const struct slots *slots)
{
    static volatile vec_uint4 neighbour;
    uint32_t held = spe_worker_index();
    for (uint32_t round = 0; round < slots->value; round++) {
        put_slot(slots, held, round);
        spe_worker_barrier();
        mfc_get(&neighbour, slots->address + 16 * ((spe_worker_index() + 1) % spe_worker_count()), 16, 0, 0, 0);
        spe_worker_barrier();
        held = neighbour[0];
    }
    put_slot(slots, held, 0);
}
SPE_OFFLOAD(rotate, struct slots);

// A bug: it changes the slot while the transfer may still be reading it.
static void race(const struct slots *slots)
{
    put_slot(slots, 1, 0);
    put_slot(slots, 2, 0);
}
SPE_OFFLOAD(race, struct slots);

enum { HALT, SKIP_BARRIER, SPIN, EXIT };

// One worker goes wrong, while the others wait for it.
static void misbehave(const struct slots *slots)
{
    if (spe_worker_index() != slots->worker)
        spe_worker_barrier();
    else if (slots->value == HALT)
        spu_hcmpeq(slots->value, HALT); // The halting line.
    else if (slots->value == EXIT)
        spu_stop(0x2003);
    else
        while (slots->value == SPIN)
            spu_read_signal1();
}
SPE_OFFLOAD(misbehave, struct slots);

static void greet(const spe_no_params *none)
{
    (void)none;
    putchar('0' + spe_worker_index());
}
SPE_OFFLOAD(greet, spe_no_params);

static void mix(const uint32_t *bias, const spe_tile *tile)
{
    const uint8_t *bytes = tile->data[0];
    uint16_t *halves = tile->data[1];
    uint32_t *words = tile->data[2];
    for (uint32_t i = 0; i < tile->count; i++) {
        halves[i] += bytes[i];
        words[i] = tile->first + i + *bias;
    }
}
SPE_OFFLOAD_LOOP(mix, uint32_t, SPE_IN(uint8_t), SPE_INOUT(uint16_t), SPE_OUT(uint32_t));

static void invert(const spe_no_params *none, const spe_tile *tile)
{
    const vec_uchar16 *from = tile->data[0];
    vec_uchar16 *to = tile->data[1];
    (void)none;
    for (uint32_t i = 0; i < (tile->count + 15) / 16; i++)
        to[i] = ~from[i];
}
SPE_OFFLOAD_LOOP(invert, spe_no_params, SPE_IN(uint8_t), SPE_OUT(uint8_t));

static void add_up(const spe_no_params *none, const spe_tile *tile)
{
    const uint32_t *words = tile->data[0];
    (void)none;
    for (uint32_t i = 0; i < tile->count; i++)
        total += words[i];
}
SPE_OFFLOAD_LOOP(add_up, spe_no_params, SPE_IN(uint32_t));

static void report_total(const struct slots *slots) { put_slot(slots, total >> 32, total); }
SPE_OFFLOAD(report_total, struct slots);

// A tile of these takes more than one transfer, and is no whole number of lines.
typedef uint32_t row[1031];

static void number_rows(const spe_no_params *none, const spe_tile *tile)
{
    row *rows = tile->data[0];
    (void)none;
    for (uint32_t i = 0; i < tile->count; i++)
        rows[i][1030] = rows[i][0] + tile->first + i;
}
SPE_OFFLOAD_LOOP(number_rows, spe_no_params, SPE_INOUT(row));

static void too_large(const spe_no_params *none, const spe_tile *tile) { (void)none, (void)tile; }
SPE_OFFLOAD_LOOP(too_large, spe_no_params, SPE_IN(uint8_t[50000]));
