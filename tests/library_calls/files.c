/* Files, directories and time through newlib, in the working directory. Exits with 2 if it may make no file. */
#include <sys/types.h> /* newlib needs it before <dirent.h>. */

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

#include "check.h"

static void check_streams(FILE *file)
{
    fpos_t position;
    int number;
    CHECK(fprintf(file, "%d %d", 12, 34) == 5 && fseek(file, -2, SEEK_END) == 0 && fgetpos(file, &position) == 0);
    CHECK(fscanf(file, "%d", &number) == 1 && number == 34 && feof(file));
    CHECK(fsetpos(file, &position) == 0 && ftell(file) == 3 && fclose(file) == 0);
}

static void check_directory(void)
{
    struct stat status;
    struct utimbuf times = {1000, 2000};
    int entries = 0;
    CHECK(mkdir("folder", 0777) == 0 && rename("numbers", "folder/numbers") == 0 && chdir("folder") == 0);
    CHECK(utime("numbers", &times) == 0 && stat("numbers", &status) == 0);
    CHECK(S_ISREG(status.st_mode) && status.st_size == 5 && status.st_mtime == 2000);
    CHECK(open("numbers", O_WRONLY | O_CREAT | O_EXCL, 0666) == -1 && errno == EEXIST);
    DIR *directory = opendir(".");
    CHECK(directory != NULL);
    for (struct dirent *entry; (entry = readdir(directory)); entries++)
        CHECK(entry->d_name[0] == '.' || strcmp(entry->d_name, "numbers") == 0);
    CHECK(entries == 3 && closedir(directory) == 0);
    char *path = getcwd(NULL, 0);
    CHECK(path && strcmp(strrchr(path, '/'), "/folder") == 0);
}

static void check_time(void)
{
    struct timeval now;
    time_t before = time(NULL);
    CHECK(usleep(1000) == 0 && gettimeofday(&now, NULL) == 0 && before > 0 && now.tv_sec >= before);
}

int main(void)
{
    FILE *file = fopen("numbers", "w+");
    if (!file) {
        perror("numbers");
        return 2;
    }
    check_streams(file);
    check_streams(tmpfile());
    check_directory();
    check_time();
    /* _exit skips newlib's clean-up, so this is written only if the simulator flushes it. */
    fputs("never closed", fopen("unclosed", "w"));
    _exit(0);
}
