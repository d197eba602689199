/* Work-item functions, barriers, fences, reductions and copies. */

/* The rows of runtime/state.h. */
enum { GLOBAL_ID, LOCAL_ID, GROUP_ID, LOCAL_SIZE, FIRST_ID, GLOBAL_SIZE, GLOBAL_OFFSET, ENQUEUED_SIZE, GROUP_COUNT, LAUNCH };

PURE uint __cl_query(uint row, uint word);
void __cl_barrier(void);
void __cl_flush_cache(void);
void __cl_copy(const __global void *pointer, uint place, int is_put, uint size, uint count, uint stride, int buffer);

#define ALONG(name, row, beyond) \
    BUILTIN size_t name(uint axis) { return axis == 0 ? __cl_query(row, 0) : axis == 1 ? __cl_query(row, 1) : axis == 2 ? __cl_query(row, 2) : beyond; }
#define DEFINE_get_global_id ALONG(get_global_id, GLOBAL_ID, 0)
#define DEFINE_get_local_id ALONG(get_local_id, LOCAL_ID, 0)
#define DEFINE_get_group_id ALONG(get_group_id, GROUP_ID, 0)
#define DEFINE_get_local_size ALONG(get_local_size, LOCAL_SIZE, 1)
#define DEFINE_get_global_size ALONG(get_global_size, GLOBAL_SIZE, 1)
#define DEFINE_get_global_offset ALONG(get_global_offset, GLOBAL_OFFSET, 0)
#define DEFINE_get_enqueued_local_size ALONG(get_enqueued_local_size, ENQUEUED_SIZE, 1)
#define DEFINE_get_num_groups ALONG(get_num_groups, GROUP_COUNT, 1)
#define DEFINE_get_work_dim BUILTIN uint get_work_dim(void) { return __cl_query(LAUNCH, 0); }

#define LINEAR(ID, sizes) ((ID(2) * __cl_query(sizes, 1) + ID(1)) * __cl_query(sizes, 0) + ID(0))
#define IN_GROUP(axis) __cl_query(LOCAL_ID, axis)
#define IN_RANGE(axis) (__cl_query(GLOBAL_ID, axis) - __cl_query(GLOBAL_OFFSET, axis))
#define DEFINE_get_local_linear_id BUILTIN size_t get_local_linear_id(void) { return LINEAR(IN_GROUP, LOCAL_SIZE); }
#define DEFINE_get_global_linear_id BUILTIN size_t get_global_linear_id(void) { return LINEAR(IN_RANGE, GLOBAL_SIZE); }
#define IS_FIRST ((IN_GROUP(0) | IN_GROUP(1) | IN_GROUP(2)) == 0)

/* A group runs on one SPE, so every barrier orders both __local and __global memory within it. */
#define BARRIER(name) BUILTIN void name(cl_mem_fence_flags fences) { __cl_barrier(); }
#define DEFINE_barrier BARRIER(barrier)
#define DEFINE_work_group_barrier BARRIER(work_group_barrier)

/* Other groups may be watching, so this one does reach main storage. */
#define FENCE(name) BUILTIN void name(cl_mem_fence_flags fences) { if (fences & CLK_GLOBAL_MEM_FENCE) __cl_flush_cache(); }
#define DEFINE_mem_fence FENCE(mem_fence)
#define DEFINE_read_mem_fence FENCE(read_mem_fence)
#define DEFINE_write_mem_fence FENCE(write_mem_fence)

/* The last barrier keeps the next reduction from starting before all have read this one. */
#define REDUCE(N, T, I, U, name, operand, new)                                                                  \
    static __attribute__((overloadable)) T __cl_lanewise_##name(__local T *total, T x) { return *total = new; } \
    BUILTIN T name(T x)                                                                                         \
    {                                                                                                           \
        __local T *total = (__local T *)__cl_query(LAUNCH, 1);                                                  \
        x = operand;                                                                                            \
        if (IS_FIRST)                                                                                           \
            *total = x;                                                                                         \
        __cl_barrier();                                                                                         \
        if (!IS_FIRST)                                                                                          \
            __cl_lanewise_##name(total, x);                                                                     \
        __cl_barrier();                                                                                         \
        x = *total;                                                                                             \
        __cl_barrier();                                                                                         \
        return x;                                                                                               \
    }
#define REDUCTION(name, new) WORDS(SCALAR, REDUCE, name, x, new) LONGS(SCALAR, REDUCE, name, x, new) FLOATS(SCALAR, REDUCE, name, x, new)
#define DEFINE_work_group_reduce_add REDUCTION(work_group_reduce_add, *total + x)
#define DEFINE_work_group_reduce_min REDUCTION(work_group_reduce_min, LESSER(*total, x))
#define DEFINE_work_group_reduce_max REDUCTION(work_group_reduce_max, GREATER(*total, x))
#define DEFINE_work_group_all REDUCE(, int, , , work_group_all, x != 0, *total & x)
#define DEFINE_work_group_any REDUCE(, int, , , work_group_any, x != 0, *total | x)

/* The first work-item makes the whole copy, so waiting for it is a barrier. */
#define COPY(N, T, I, U, name, stride, ...)                                                                                   \
    BUILTIN event_t name(__local T##N *to, const __global T##N *from, size_t count, __VA_ARGS__)                              \
    {                                                                                                                         \
        if (IS_FIRST)                                                                                                         \
            __cl_copy(from, (uint)to, 0, sizeof *to, count, stride, -1);                                                      \
        return event;                                                                                                         \
    }                                                                                                                         \
    BUILTIN event_t name(__global T##N *to, const __local T##N *from, size_t count, __VA_ARGS__)                              \
    {                                                                                                                         \
        if (IS_FIRST)                                                                                                         \
            __cl_copy(to, (uint)from, 1, sizeof *to, count, stride, -1);                                                      \
        return event;                                                                                                         \
    }
#define DEFINE_async_work_group_copy NUMBERS(SIZES, COPY, async_work_group_copy, 1, event_t event)
#define DEFINE_async_work_group_strided_copy NUMBERS(SIZES, COPY, async_work_group_strided_copy, stride, size_t stride, event_t event)
#define DEFINE_wait_group_events BUILTIN void wait_group_events(int count, event_t *events) { __cl_barrier(); }

/* Staging and the cache fetch ahead by themselves. */
#define PREFETCH(N, T, I, U, _) BUILTIN void prefetch(const __global T##N *pointer, size_t count) {}
#define DEFINE_prefetch NUMBERS(SIZES, PREFETCH, )
