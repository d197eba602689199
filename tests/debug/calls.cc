// Functions for the debugger to call.
#include <spu_mfcio.h>
#include <stdio.h>

struct First { int first; };
struct Second { int second; int get() { return second; } };
struct Both : First, Second {};

int number = 7;
Both both;

int doubled(const int &value) { return 2 * value; }
void clear(int &value) { value = 0; }
int &chosen() { return both.first; }
int by_pointer(Second *it) { return it->second; }
int by_reference(Second &it) { return it.second; }
int by_value(Second it) { return it.second; }

namespace pick {
int which(double) { return 1; }
int which(int) { return 2; }
int which(const char *) { return 3; }
int which(int, int) { return 4; }
template <class T> T twice(T value) { return value + value; }
}

void set_mask() { mfc_write_tag_mask(32); }
int endless(int depth) { return endless(depth + 1) + 1; }

int main() {
    both.first = 1;
    both.second = pick::twice(1);
    mfc_write_tag_mask(1);
    printf("chosen %d, ", chosen());
    printf("mask %u\n", mfc_read_tag_mask());
    return both.get();
}
