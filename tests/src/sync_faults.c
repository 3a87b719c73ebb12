/* Preloaded into the node, this holds or fails fsync and fdatasync on command.
 *
 * The commands are files in the folder that SYNC_FAULTS_DIR names:
 *   hold       syncs wait while it exists, and link `held` to the file that they are for
 *   fail       syncs fail with EIO while it exists
 *   fail-once  the next sync fails with EIO, and removes it
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int folder = -1;

__attribute__((constructor)) static void open_folder(void) {
    const char *path = getenv("SYNC_FAULTS_DIR");
    if (path == NULL || (folder = open(path, O_DIRECTORY | O_CLOEXEC)) < 0) {
        abort();
    }
}

static bool commanded(const char *name) {
    return faccessat(folder, name, F_OK, 0) == 0;
}

static void report_held(int fd) {
    char file[64];
    snprintf(file, sizeof file, "/proc/%d/fd/%d", getpid(), fd);
    if (symlinkat(file, folder, "held") != 0 && errno != EEXIST) {
        abort();
    }
}

static int sync_on_command(long call, int fd) {
    if (commanded("hold")) {
        report_held(fd);
        while (commanded("hold")) {
            usleep(1000);
        }
    }
    if (commanded("fail") || unlinkat(folder, "fail-once", 0) == 0) {
        errno = EIO;
        return -1;
    }
    return (int)syscall(call, fd);
}

int fsync(int fd) {
    return sync_on_command(SYS_fsync, fd);
}

int fdatasync(int fd) {
    return sync_on_command(SYS_fdatasync, fd);
}
