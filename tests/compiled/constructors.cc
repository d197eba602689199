// Constructors run before `main` by priority and then in order, and destructors after it in reverse.
#include <stdio.h>

struct Announcer {
    const char *name;
    explicit Announcer(const char *name) : name(name) { printf("+%s ", name); }
    ~Announcer() { printf("-%s ", name); }
};

static Announcer second("b"), third("c");
static Announcer first __attribute__((init_priority(200))) ("a");

int main()
{
    printf("main ");
    return 0;
}
