// What GCC 4.1 accepted and today's does not, by default.
#include <iostream>

signed char pattern[] = {0x80};

template <class T> int twice(T x) throw(int) { return 2 * declared_later(x); }
int declared_later(int x) { return x; }

int main()
{
    std::auto_ptr<int> number(new int(abs(strlen("") - atoi("3"))));
    uint32_t length = strlen(typeid(int).name());
    printf("%d\n", twice(*number) + (std::find(pattern, pattern + length, SCHAR_MIN) == pattern));
}
