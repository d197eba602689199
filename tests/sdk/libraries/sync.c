#include "sync.h"

int main(unsigned long long id, unsigned long long words, unsigned long long party)
{
    (void)id;
    take_part(words, party);
    return 0;
}
