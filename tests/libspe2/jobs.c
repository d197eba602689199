/* The SPU's side of the libspe2 tests. */
// spu-image: jobs.elf -Os -g0
#include <sys/types.h> /* newlib needs it before <dirent.h>. */

#include <dirent.h>
#include <fcntl.h>
#include <spu_mfcio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

#include "../library_calls/check.h"
#include "jobs.h"

static volatile unsigned char buffer[256] __attribute__((aligned(128)));

static void finish_dma(void)
{
    mfc_write_tag_mask(1);
    mfc_read_tag_status_all();
}

static void put(unsigned long long ea, unsigned offset)
{
    for (unsigned i = 0; i < sizeof buffer; i++)
        buffer[i] = i;
    mfc_put(buffer + offset, ea, PUT_BYTES, 0, 0, 0);
    finish_dma();
}

/* The host adds to the line's first word at the same time. */
static void increment(unsigned long long ea)
{
    for (int done = 0; done < INCREMENTS;) {
        mfc_getllar(buffer, ea, 0, 0);
        mfc_read_atomic_status();
        ++*(volatile unsigned *)buffer;
        mfc_putllc(buffer, ea, 0, 0);
        done += !(mfc_read_atomic_status() & MFC_PUTLLC_STATUS);
    }
}

static void use_files(int inherited)
{
    struct stat status;
    struct utimbuf times = {1000, 2000};
    char text[8];
    CHECK(write(inherited, "spu", 3) == 3 && mkdir("folder", 0777) == 0 && chdir("folder") == 0);
    FILE *file = fopen("lines", "w+");
    CHECK(file && fwrite("a\0b\nc", 1, 5, file) == 5 && fseek(file, -5, SEEK_CUR) == 0);
    CHECK(fgets(text, sizeof text, file) && !memcmp(text, "a\0b\n", 5) && ftell(file) == 4);
    CHECK(getc(file) == 'c' && getc(file) == EOF && feof(file) && fclose(file) == 0);
    CHECK(utime("lines", &times) == 0 && symlink("lines", "link") == 0 && readlink("link", text, 8) == 5);
    CHECK(stat("link", &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 5 && status.st_mtime == 2000);
    int fd = open("lines", O_RDONLY);
    CHECK(lseek(fd, -1, SEEK_END) == 4 && pread(fd, text, 8, 2) == 3 && text[0] == 'b' && close(fd) == 0);
    CHECK(open("absent", O_RDONLY) == -1 && errno == ENOENT);
    DIR *folder = opendir(".");
    CHECK(folder && readdir(folder));
    off_t second = telldir(folder);
    for (int pass = 0; pass < 2; pass++) {
        int left = 0;
        seekdir(folder, second);
        while (readdir(folder))
            left++;
        CHECK(left == 3);
    }
    CHECK(closedir(folder) == 0);
}

static unsigned time_base(void)
{
    char line[100];
    unsigned rate = 0;
    FILE *file = fopen("/proc/cpuinfo", "r");
    while (fgets(line, sizeof line, file))
        sscanf(line, "timebase : %u", &rate);
    CHECK(fclose(file) == 0);
    return rate;
}

/* libea's malloc, whose result fills two words. */
static unsigned long long allocate(unsigned long long size)
{
    int __send_to_ppe(unsigned code, unsigned opcode, void *data);
    vector unsigned long long slot = {size, 0};
    __send_to_ppe(0x2105, 3, &slot);
    return slot[0];
}

int main(unsigned long long id __attribute__((unused)), unsigned long long argp, unsigned long long job)
{
    char line[32];
    switch (job) {
    case EXIT_WITH: return argp;
    case PRINT: printf("spu %d\n", (int)argp); break;
    case READ_LINE: printf("spu read %s", fgets(line, sizeof line, stdin)); break;
    case ECHO:
        for (unsigned word; (word = spu_read_in_mbox());) {
            if (argp)
                spu_write_out_intr_mbox(word + 1);
            else
                spu_write_out_mbox(word + 1);
        }
        break;
    case SPIN:
        for (spu_write_out_intr_mbox(1); !spu_stat_in_mbox();)
            buffer[0]++;
        return 7;
    case PUT: put(argp, 0); break;
    case MISALIGNED_PUT: put(argp, 1); break;
    case INVALID: __asm__ volatile(".long 0x00800000"); break;
    case HALT: spu_hcmpeq(0, 0); break;
    case BREAKPOINT: spu_stop(0x3FFF); break;
    case STOP_TWICE: spu_stop(0x11), spu_stop(0x22); break;
    case CALL_BACK: __asm__ volatile("stop %0; .long 0x07070707" : : "i"(0x2100 + CALLBACK_CLASS)); break;
    case SIGNAL_PEER:
        ((volatile unsigned *)buffer)[3] = 42;
        mfc_sndsig(buffer + 12, argp, 0, 0, 0);
        finish_dma();
        break;
    case AWAIT_SIGNAL: return spu_read_signal1();
    case INCREMENT: increment(argp); break;
    case USE_FILES: use_files(argp); break;
    case USE_HEAP: argp = allocate(PUT_BYTES), put(argp, 0), spu_write_out_intr_mbox(argp >> 32), spu_write_out_mbox(argp); break;
    case ABORT: abort();
    case TIME_BASE: spu_write_out_mbox(time_base()); break;
    }
    return 0;
}
