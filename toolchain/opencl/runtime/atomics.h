/* What reaches main storage past the cache: atomic functions, and async_work_group_copy. */

typedef __attribute__((address_space(1))) void *global_pointer;

/* As in builtins/atomics.h. The compiler makes DEFERRED_ADD of ADD, in a kernel that cannot tell when it happens. */
enum { ADD, EXCHANGE, COMPARE_EXCHANGE, MIN, MAX, UNSIGNED_MIN, UNSIGNED_MAX, AND, OR, XOR, DEFERRED_ADD };

INLINE uint updated(uint operation, uint old, uint operand, uint expected)
{
    int is_less = (int)operand < (int)old;
    if (!UNLIKELY(operation != ADD))
        return old + operand;
    uint results[] = {0, operand, old == expected ? operand : old, is_less ? operand : old, is_less ? old : operand,
                      smaller(old, operand), larger(old, operand), old & operand, old | operand, old ^ operand};
    return results[operation];
}

/* Makes the updates of all the lanes that fall in one line at once. Each lane's old value replaces its operand. */
static NOINLINE void update_lanes(const uint *addresses, uint operation, uint *values, const uint *expected, uint lanes, int buffer, uint pc)
{
    while (lanes) {
        uint first = __builtin_clz(lanes), line = addresses[first] & -LINE, count = 0, changes;
        const struct argument *own = check_bounds(addresses[first], 4, buffer, pc, first);
        /* For each, its lane, its word in the line, and its old value. */
        uint4 updates[33];
        for (uint rest = lanes, lane; rest; rest ^= 0x80000000u >> lane) {
            lane = __builtin_clz(rest);
            uint is_here = (addresses[lane] - line < LINE) & lies_in(own, addresses[lane], 4);
            updates[count] = (uint4){lane, addresses[lane] % LINE / 4, 0, 0};
            count += is_here, lanes ^= is_here << (31 - lane);
        }
        if (!is_cache_empty)
            evict(line);
        do {
            lock_line(GETLLAR, line);
            changes = 0;
            for (uint4 *update = updates; update < updates + count; update++) {
                uint *word = &reserved_line.words[update->y], old = update->z = *word;
                changes |= old ^ (*word = updated(operation, old, values[update->x], expected[update->x]));
            }
        } while (changes && UNLIKELY(lock_line(PUTLLC, line)));
        while (count--)
            values[updates[count].x] = updates[count].z;
    }
}

INLINE void add_to_sums(uint address, uint operand, int buffer, uint pc, uint lane)
{
    uint set, way;
    check_bounds(address, 4, buffer, pc, lane);
    while (set = set_number(address), UNLIKELY((way = way_tagged(set, (address & -LINE) + SUMS)) == WAYS))
        begin_sums(address & -LINE);
    *(uint *)(line_at(set, way) + address % LINE) += operand;
}

NOINLINE void __cl_atomic_lanes(const uint *addresses, uint operation, uint *values, const uint *expected, uint lanes, int buffer)
{
    if (operation != DEFERRED_ADD)
        return update_lanes(addresses, operation, values, expected, lanes, buffer, CALLER);
    for (uint lane; lanes; lanes ^= 0x80000000u >> lane) {
        lane = __builtin_clz(lanes);
        add_to_sums(addresses[lane], values[lane], buffer, CALLER, lane);
    }
}

/* Gives the old value. */
NOINLINE uint __cl_atomic(global_pointer pointer, uint operation, uint operand, uint expected, int buffer)
{
    if (operation == DEFERRED_ADD)
        return add_to_sums((uint)pointer, operand, buffer, CALLER, 0), 0;
    update_lanes(&(uint){(uint)pointer}, operation, &operand, &expected, 0x80000000u, buffer, CALLER);
    return operand;
}

/* Copies `count` elements of `size` bytes, which are `stride` elements apart in __global memory. It returns only
   when they have arrived, since lanes that are masked off may rewrite __local memory near their neighbours'. */
NOINLINE void __cl_copy(global_pointer pointer, uint local, int is_put, uint size, uint count, uint stride, int buffer)
{
    if (!count)
        return;
    /* A span that does not fit in 32 bits is outside every buffer too. */
    unsigned long long elements = (unsigned long long)(count - 1) * stride + 1;
    uint address = (uint)pointer, span = elements >> 32 || elements * size >> 32 ? -1u : elements * size;
    const struct argument *own = check_bounds(address, span, buffer, CALLER, 0);
    if (stride != 1) {
        for (; count--; local += size, address += stride * size)
            move_bytes((char *)local, address, size, own, is_put);
        return;
    }
    uint head = (local - address) % 16 ? span : smaller(-address % 16, span), body = (span - head) & -16;
    move_bytes((char *)local, address, head, own, is_put);
    move_bytes((char *)local + head + body, address + head + body, span - head - body, own, is_put);
    local += head, address += head;
    for (uint line = address & -LINE; !is_cache_empty && body && line < address + body; line += LINE)
        evict(line);
    start_transfer(is_put ? PUT : GET, local, address, body, RUNTIME_TAG);
    wait_for_tag(RUNTIME_TAG);
}
