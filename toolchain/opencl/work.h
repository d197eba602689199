/* Work-item functions, barriers, reductions, atomics and asynchronous copies. */

#define __CL_QUERY(name, beyond, value) \
    __CL_INLINE size_t name(uint axis) { return axis < 3 ? (value) : (beyond); }

__CL_QUERY(get_global_size, 1, __cl_range.size[axis].value)
__CL_QUERY(get_global_offset, 0, __cl_range.offset[axis].value)
__CL_QUERY(get_enqueued_local_size, 1, __cl_range.enqueued_local_size[axis].value)
__CL_QUERY(get_num_groups, 1, __cl_range.groups[axis].value)
__CL_QUERY(get_group_id, 0, __cl_group.id[axis].value)
__CL_QUERY(get_local_size, 1, __cl_group.size[axis].value)
__CL_QUERY(get_local_id, 0, __cl_item->id[axis].value)
__CL_QUERY(get_global_id, 0, __cl_group.first_global_id[axis].value + __cl_item->id[axis].value)

__CL_INLINE uint get_work_dim(void) { return __cl_range.dimensions.value; }
__CL_INLINE size_t get_local_linear_id(void) { return __cl_item->linear_id.value; }

__CL_INLINE size_t get_global_linear_id(void)
{
    size_t row = (get_global_id(2) - get_global_offset(2)) * get_global_size(1) + get_global_id(1) -
                 get_global_offset(1);
    return row * get_global_size(0) + get_global_id(0) - get_global_offset(0);
}

/* A group runs on one SPE, through one cache, and its work-items take turns in order. So every barrier orders
   both __local and __global memory within the group, whichever fences it names. */
#define barrier(fences)                                        \
    ({                                                         \
        (void)(fences);                                        \
        __CL_SWITCH(__CL_PLACE_CODE(__CL_PLACE(__COUNTER__))); \
    })
#define __CL_PLACE(number) (number % 255 + 1)
#define work_group_barrier(fences) barrier(fences)

/* Other groups may be watching, so this one does reach main storage. */
#define mem_fence(fences) ((fences)&2 ? __cl_flush_cache() : (void)0)
#define read_mem_fence(fences) mem_fence(fences)
#define write_mem_fence(fences) mem_fence(fences)

#define __CL_IS_FIRST (get_local_linear_id() == 0)

/* The first work-item may start the next sum before the others have read this one, so it moves it aside. */
#define __CL_REDUCE(x, combine)                                                      \
    ({                                                                               \
        __CL_VALUE_TYPE(x) __cl_mine = (x);                                          \
        static __typeof__(__cl_mine) __cl_partial, __cl_total;                       \
        __cl_partial = __CL_IS_FIRST ? __cl_mine : combine(__cl_partial, __cl_mine); \
        barrier(0);                                                                  \
        if (__CL_IS_FIRST)                                                           \
            __cl_total = __cl_partial;                                               \
        __cl_total;                                                                  \
    })
#define __CL_ADD(a, b) ((a) + (b))
#define work_group_reduce_add(x) __CL_REDUCE(x, __CL_ADD)
#define work_group_reduce_min(x) __CL_REDUCE(x, __CL_MIN)
#define work_group_reduce_max(x) __CL_REDUCE(x, __CL_MAX)
#define work_group_all(x) work_group_reduce_min((x) != 0)
#define work_group_any(x) work_group_reduce_max((x) != 0)

#define __CL_IS_GLOBAL(pointer) \
    __builtin_types_compatible_p(__typeof__(&*(pointer)), __ea __typeof__(*(pointer)) *)

/* Replaces *pointer by `new`, in which __cl_old and __cl_operand may appear, and gives the old value.
   Work-items switch only at barriers, so an ordinary update of __local memory is atomic. */
#define __CL_ATOMIC(pointer, operand, new)                                                 \
    ({                                                                                     \
        _Static_assert(sizeof *(pointer) == 4, "atomic functions work on 32-bit numbers"); \
        uint __cl_address = (uint)(pointer);                                               \
        __CL_VALUE_TYPE(*(pointer)) __cl_operand = (operand), __cl_old;                    \
        if (__CL_IS_GLOBAL(pointer)) {                                                     \
            do                                                                             \
                __cl_old = __CL_AS(__typeof__(__cl_old), __cl_reserve(__cl_address));      \
            while (!__cl_commit(__cl_address, as_uint(new)));                              \
        } else {                                                                           \
            __cl_old = *(__typeof__(__cl_old) *)(void *)__cl_address;                      \
            *(__typeof__(__cl_old) *)(void *)__cl_address = (new);                         \
        }                                                                                  \
        __cl_old;                                                                          \
    })
#define atomic_add(pointer, x) __CL_ATOMIC(pointer, x, (uint)__cl_old + (__cl_operand | 0))
#define atomic_sub(pointer, x) __CL_ATOMIC(pointer, x, (uint)__cl_old - (__cl_operand | 0))
#define atomic_inc(pointer) atomic_add(pointer, 1)
#define atomic_dec(pointer) atomic_sub(pointer, 1)
#define atomic_and(pointer, x) __CL_ATOMIC(pointer, x, __cl_old &__cl_operand)
#define atomic_or(pointer, x) __CL_ATOMIC(pointer, x, __cl_old | __cl_operand)
#define atomic_xor(pointer, x) __CL_ATOMIC(pointer, x, __cl_old ^ __cl_operand)
#define atomic_min(pointer, x) __CL_ATOMIC(pointer, x, __CL_MIN(__cl_old, __cl_operand))
#define atomic_max(pointer, x) __CL_ATOMIC(pointer, x, __CL_MAX(__cl_old, __cl_operand))
#define atomic_xchg(pointer, x) __CL_ATOMIC(pointer, x, __cl_operand)
#define atomic_cmpxchg(pointer, expected, x)                                          \
    ({                                                                                \
        __CL_VALUE_TYPE(*(pointer)) __cl_expected = (expected);                       \
        __CL_ATOMIC(pointer, x, __cl_old == __cl_expected ? __cl_operand : __cl_old); \
    })
#define atom_add atomic_add
#define atom_sub atomic_sub
#define atom_inc atomic_inc
#define atom_dec atomic_dec
#define atom_and atomic_and
#define atom_or atomic_or
#define atom_xor atomic_xor
#define atom_min atomic_min
#define atom_max atomic_max
#define atom_xchg atomic_xchg
#define atom_cmpxchg atomic_cmpxchg

/* A DMA tag. Only the first work-item's is real: it starts the copies, and is the first to leave a barrier.
 */
typedef uint event_t;

#define async_work_group_strided_copy(to, from, count, stride, event)                                      \
    ({                                                                                                     \
        _Static_assert(__CL_IS_GLOBAL(to) != __CL_IS_GLOBAL(from),                                         \
                       "one side must be __global, the other __local");                                    \
        _Static_assert(sizeof *(to) == sizeof *(from), "both sides must have elements of one size");       \
        uint __cl_to = (uint)(to), __cl_from = (uint)(from), __cl_count = (count), __cl_stride = (stride); \
        event_t __cl_event = (event);                                                                      \
        const int __cl_is_put = __CL_IS_GLOBAL(to);                                                        \
        if (__builtin_expect(__CL_IS_FIRST, 0))                                                            \
            __cl_event =                                                                                   \
                __cl_copy((void *)(__cl_is_put ? __cl_from : __cl_to), __cl_is_put ? __cl_to : __cl_from,  \
                          __cl_is_put, sizeof *(to), __cl_count, __cl_stride, __cl_event);                 \
        __cl_event;                                                                                        \
    })
#define async_work_group_copy(to, from, count, event) async_work_group_strided_copy(to, from, count, 1, event)

#define wait_group_events(count, events)                  \
    ({                                                    \
        uint __cl_events = (count);                       \
        const event_t *__cl_list = (events);              \
        barrier(0);                                       \
        if (__builtin_expect(__CL_IS_FIRST, 0))           \
            __cl_wait_for_copies(__cl_events, __cl_list); \
    })

/* A miss already fetches the lines around it. */
#define prefetch(pointer, count) ((void)(pointer), (void)(count))
