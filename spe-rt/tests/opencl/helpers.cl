/* A barrier in another file than its kernel's. */

int from_neighbour(__local int *exchange, int mine)
{
    exchange[get_local_id(0)] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    int theirs = exchange[(get_local_id(0) + 1) % get_local_size(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    return theirs;
}
