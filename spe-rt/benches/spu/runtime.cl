// A kernel that is all overhead, and one that has none.
// spu-image: runtime.elf

__kernel void empty(void) {}

__kernel void churn(__global uint *states, uint rounds)
{
    uint state = states[get_global_id(0)];
    while (rounds-- > 0) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    states[get_global_id(0)] = state;
}
