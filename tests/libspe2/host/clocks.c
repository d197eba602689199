/* The clocks that an SPU reads, and waits for, through system calls. */
#include "agent.h"

#include <sys/resource.h>
#include <sys/timerfd.h>

enum {
    TIME = 13, TIMES = 43, GETRUSAGE = 77, GETTIMEOFDAY = 78, SYSINFO = 116, ADJTIMEX = 124, SELECT = 142, POLL = 167,
    FUTEX = 221, GETTIME = 246, CLOCK_NANOSLEEP = 248, TIMERFD_SETTIME = 311, TIMERFD_GETTIME = 312,
};
enum { WAIT = 0, WAIT_BITSET = 9, ON_TIME_OF_DAY = 256 };

#define Q(value) htobe64(value)
#define MILLISECOND 1000000ull
#define SECOND (1000 * MILLISECOND)
#define TIMESPEC(time) EA(((uint64_t[]){Q((time) / SECOND), Q((time) % SECOND)}))

static uint64_t now(clockid_t clock)
{
    uint64_t time[2];
    CHECK(SYSTEM_CALL(GETTIME, clock, EA(time)) == 0);
    return Q(time[0]) * SECOND + Q(time[1]);
}

void each_timed_wait_lasts_until_the_spus_clock_shows_its_end(void)
{
    const uint64_t wait = 20 * MILLISECOND;
    uint32_t word = 0;
    for (clockid_t clock = CLOCK_REALTIME; clock <= CLOCK_MONOTONIC; clock++) {
        uint64_t end = now(clock) + wait;
        CHECK(SYSTEM_CALL(CLOCK_NANOSLEEP, clock, TIMER_ABSTIME, TIMESPEC(end)) == 0 && now(clock) >= end);
        end = now(clock) + wait;
        CHECK(SYSTEM_CALL(CLOCK_NANOSLEEP, clock, 0, TIMESPEC(wait)) == 0 && now(clock) >= end);
        end = now(clock) + wait;
        CHECK(SYSTEM_CALL(POLL, 0, 0, wait / MILLISECOND) == 0 && now(clock) >= end);
        end = now(clock) + wait;
        CHECK(SYSTEM_CALL(SELECT, 0, 0, 0, 0, EA(((uint64_t[]){0, Q(wait / 1000)}))) == 0 && now(clock) >= end);
        end = now(clock) + wait;
        CHECK(SYSTEM_CALL(FUTEX, EA(&word), WAIT, 0, TIMESPEC(wait)) == -ETIMEDOUT && now(clock) >= end);
        end = now(clock) + wait;
        int operation = WAIT_BITSET | (clock == CLOCK_REALTIME ? ON_TIME_OF_DAY : 0);
        CHECK(SYSTEM_CALL(FUTEX, EA(&word), operation, 0, TIMESPEC(end), 0, ~0u) == -ETIMEDOUT && now(clock) >= end);

        uint64_t setting[] = {0, 0, Q(now(clock) / SECOND + 5000), 0};
        int timer = timerfd_create(clock, 0);
        CHECK(SYSTEM_CALL(TIMERFD_SETTIME, timer, TFD_TIMER_ABSTIME, EA(setting), 0) == 0);
        CHECK(SYSTEM_CALL(TIMERFD_GETTIME, timer, EA(setting)) == 0 && Q(setting[2]) - 4800 <= 200);
    }
}

/* Prints every clock after a sleep of just over a second. */
void print_clocks(void)
{
    uint64_t shown[26] = {0};
    CHECK(SYSTEM_CALL(CLOCK_NANOSLEEP, CLOCK_MONOTONIC, 0, TIMESPEC(1005 * MILLISECOND)) == 0);
    printf("time %lld\n", (long long)SYSTEM_CALL(TIME, 0));
    static const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_TAI, CLOCK_MONOTONIC, CLOCK_BOOTTIME, CLOCK_PROCESS_CPUTIME_ID};
    for (size_t i = 0; i < sizeof clocks / sizeof *clocks; i++)
        printf("clock %d %llu\n", clocks[i], now(clocks[i]) / MILLISECOND);
#define PRINT_TIMEVAL(name, time) printf(name " %llu\n", Q((time)[0]) * 1000ull + Q((time)[1]) / 1000)
    CHECK(SYSTEM_CALL(ADJTIMEX, EA(shown)) >= 0);
    printf("adjtimex %llu\n", (unsigned long long)Q(shown[9]));
    CHECK(SYSTEM_CALL(GETTIMEOFDAY, EA(shown), 0) == 0);
    PRINT_TIMEVAL("gettimeofday", shown);
    CHECK(SYSTEM_CALL(GETRUSAGE, RUSAGE_SELF, EA(shown)) == 0);
    PRINT_TIMEVAL("user", shown), PRINT_TIMEVAL("system", shown + 2);
    long long ticks = SYSTEM_CALL(TIMES, EA(shown));
    printf("times %lld %llu\n", ticks, (unsigned long long)Q(shown[0]));
    CHECK(SYSTEM_CALL(SYSINFO, EA(shown)) == 0);
    printf("uptime %llu\n", (unsigned long long)Q(shown[0]));
}
