/* Preloaded into the node, this makes the folder DISK_ROOT a simulated disk.
 *
 * Each change under it is carried out and then appended to the file DISK_TRACE, from which `image.rs` works out
 * what a power cut leaves. Syncs are only noted there. The file DISK_CONTROLS holds a `struct controls`.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#define ALSO_NAMED(alias_name, name) extern __typeof(alias_name) alias_name __attribute__((alias(#name)))
#define LOCKED __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock)

enum { BLOCK = 4096, SYNC_MICROSECONDS = 1000, LAST_WORDS_MICROSECONDS = 30000 };
enum fault { NONE, STOP, FILL, FAIL_SYNC };
enum record { WRITE, RESIZE, ZERO, SYNC, NEW_FILE, NEW_FOLDER, NAME, RENAME };

static volatile struct controls {
    int64_t capacity; /* In bytes, or negative for no limit. */
    int64_t syncs_lie;
    int64_t holds_tables; /* The making of a table file waits, and with it each flush. */
    int64_t refusals; /* Counts the writes that got ENOSPC. */
    /* The fault strikes after this many changes to names, and then this many calls of any kind. */
    int64_t names_left, calls_left, fault;
} *controls;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static const char *root;
static int trace;

static void unlock(int *unused) {
    (void)unused;
    pthread_mutex_unlock(&lock);
}

/* The inode of an open file or folder, or 0 if it is not on the disk. */
static uint64_t inode_of(int fd) {
    struct stat file;
    char link[32], path[PATH_MAX] = "";
    if (root == NULL || fstat(fd, &file) != 0 || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode))) return 0;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strncmp(path, root, strlen(root)) == 0 ? file.st_ino : 0;
}

static uint64_t inode_at(int at, const char *path) {
    struct stat file;
    return fstatat(at, path, &file, AT_SYMLINK_NOFOLLOW) == 0 ? file.st_ino : 0;
}

static uint64_t folder_of(int at, const char *path) {
    int fd = syscall(SYS_openat, at, dirname(strdupa(path)), O_PATH | O_CLOEXEC);
    uint64_t inode = inode_of(fd);
    close(fd);
    return inode;
}

static void note(enum record kind, uint64_t inode, uint64_t first, uint64_t second, const void *bytes, size_t size) {
    uint64_t head[] = {kind, inode, first, second, size};
    struct iovec parts[] = {{head, sizeof head}, {(void *)bytes, size}};
    if (syscall(SYS_writev, trace, parts, 2) != (long)(sizeof head + size)) abort();
}

/* From now on the path leads to `inode`, or with 0 to nothing. */
static void note_name(enum record kind, uint64_t folder, const char *path, uint64_t inode) {
    const char *name = basename(strdupa(path));
    note(kind, folder, inode, 0, name, strlen(name));
}

/* Space */

static int64_t counted;

static int64_t bytes_of(const struct stat *file) {
    int64_t bytes = file->st_size > file->st_blocks * 512 ? file->st_size : file->st_blocks * 512;
    return (bytes + BLOCK - 1) / BLOCK * BLOCK;
}

static int count_file(const char *path, const struct stat *file, int kind) {
    (void)path;
    if (kind == FTW_F) counted += bytes_of(file) / file->st_nlink;
    return 0;
}

static int64_t used_bytes(void) {
    counted = 0;
    DIR *open_files = opendir("/proc/self/fd");
    if (open_files == NULL || ftw(root, count_file, 8) != 0) abort();
    /* A deleted file keeps its space while it is open. */
    for (struct dirent *entry; (entry = readdir(open_files)) != NULL;) {
        struct stat file;
        int fd = atoi(entry->d_name);
        if (fstat(fd, &file) == 0 && file.st_nlink == 0 && inode_of(fd)) counted += bytes_of(&file);
    }
    closedir(open_files);
    return counted;
}

static int64_t free_bytes(void) {
    int64_t left = controls->capacity - used_bytes();
    return left > 0 ? left / BLOCK * BLOCK : 0;
}

/* How many of `size` bytes fit at `offset`. */
static int64_t room_for(int fd, int64_t offset, int64_t size) {
    struct stat file;
    if (controls->capacity < 0 || fstat(fd, &file) != 0 || offset + size <= bytes_of(&file)) return size;
    int64_t room = bytes_of(&file) + free_bytes() - offset;
    return room < 0 ? 0 : room < size ? room : size;
}

static int refuse(void) {
    errno = ENOSPC;
    return -1;
}

/* The node asks for the free space by a raw system call, which only a seccomp filter can turn aside. */
static void answer_statfs(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
    struct statfs *answer = (struct statfs *)machine->gregs[REG_RSI];
    machine->gregs[REG_RAX] = 0;
#elif defined(__aarch64__)
    struct statfs *answer = (struct statfs *)machine->regs[1];
    machine->regs[0] = 0;
#else
#error "name this machine's registers for a system call's second argument and its result"
#endif
    LOCKED;
    if (fstatfs(trace, answer) != 0) abort();
    if (controls->capacity < 0) return;
    answer->f_bsize = answer->f_frsize = BLOCK;
    answer->f_blocks = controls->capacity / BLOCK;
    answer->f_bfree = answer->f_bavail = free_bytes() / BLOCK;
}

static bool trap_statfs(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_statfs, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    struct sigaction action = {.sa_sigaction = answer_statfs, .sa_flags = SA_SIGINFO};
    return sigaction(SIGSYS, &action, NULL) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

__attribute__((constructor)) static void start(void) {
    int fd = open(getenv("DISK_CONTROLS"), O_RDWR | O_CLOEXEC);
    controls = mmap(NULL, sizeof *controls, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    trace = open(getenv("DISK_TRACE"), O_WRONLY | O_APPEND | O_CLOEXEC);
    root = getenv("DISK_ROOT");
    if (controls == MAP_FAILED || trace < 0 || root == NULL || !trap_statfs()) {
        perror("cannot simulate a disk");
        abort();
    }
}

/* So that no thread ends between a change and its record. */
__attribute__((destructor)) static void finish(void) {
    pthread_mutex_lock(&lock);
}

/* Faults */

/* Comes before each call takes effect. Returns whether a sync is due to fail. */
static bool count_call(bool changes_name) {
    if (controls->fault == NONE) return false;
    if (controls->names_left > 0) {
        controls->names_left -= changes_name;
    } else if (controls->calls_left > 0) {
        controls->calls_left--;
    } else if (controls->fault == STOP) {
        /* The disk stands still and the network goes on, so an answer that did not wait for it gets out. */
        usleep(LAST_WORDS_MICROSECONDS);
        kill(getpid(), SIGKILL);
    } else if (controls->fault == FILL) {
        controls->capacity = used_bytes();
        controls->fault = NONE;
    } else {
        return true;
    }
    return false;
}

/* Contents */

int fsync(int fd) {
    uint64_t inode = inode_of(fd);
    if (!inode) return syscall(SYS_fsync, fd);
    /* It covers only what came before it began. */
    uint64_t began = lseek(trace, 0, SEEK_END);
    usleep(SYNC_MICROSECONDS);
    LOCKED;
    /* Linux tells every open descriptor of a failure. Here one hears of it, so that is not a mere reader. */
    struct stat file;
    bool is_reader = fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
    if (count_call(false) && !is_reader) {
        controls->fault = NONE;
        errno = EIO;
        return -1;
    }
    if (!controls->syncs_lie) note(SYNC, inode, began, 0, NULL, 0);
    return 0;
}
ALSO_NAMED(fdatasync, fsync);

int sync_file_range(int fd, off64_t offset, off64_t size, unsigned flags) {
    return inode_of(fd) ? 0 : syscall(SYS_sync_file_range, fd, offset, size, flags);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset) {
    uint64_t inode = inode_of(fd);
    if (!inode || size == 0) return syscall(SYS_pwrite64, fd, bytes, size, offset);
    LOCKED;
    count_call(false);
    if ((size = room_for(fd, offset, size)) == 0) {
        controls->refusals++;
        return refuse();
    }
    ssize_t written = syscall(SYS_pwrite64, fd, bytes, size, offset);
    if (written > 0) note(WRITE, inode, offset, 0, bytes, written);
    return written;
}
ALSO_NAMED(pwrite64, pwrite);

ssize_t write(int fd, const void *bytes, size_t size) {
    if (!inode_of(fd)) return syscall(SYS_write, fd, bytes, size);
    LOCKED;
    ssize_t written = pwrite(fd, bytes, size, lseek(fd, 0, fcntl(fd, F_GETFL) & O_APPEND ? SEEK_END : SEEK_CUR));
    if (written > 0) lseek(fd, written, SEEK_CUR);
    return written;
}

int ftruncate(int fd, off_t size) {
    uint64_t inode = inode_of(fd);
    LOCKED;
    if (inode) count_call(false);
    int result = syscall(SYS_ftruncate, fd, size);
    if (inode && result == 0) note(RESIZE, inode, size, 0, NULL, 0);
    return result;
}
ALSO_NAMED(ftruncate64, ftruncate);

int fallocate(int fd, int mode, off_t offset, off_t size) {
    uint64_t inode = inode_of(fd);
    if (!inode) return syscall(SYS_fallocate, fd, mode, offset, size);
    LOCKED;
    count_call(false);
    if (!(mode & FALLOC_FL_PUNCH_HOLE) && room_for(fd, offset, size) < size) return refuse();
    struct stat file;
    if (syscall(SYS_fallocate, fd, mode, offset, size) != 0 || fstat(fd, &file) != 0) return -1;
    if (!(mode & FALLOC_FL_KEEP_SIZE)) note(RESIZE, inode, file.st_size, 0, NULL, 0);
    if (mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)) note(ZERO, inode, offset, offset + size, NULL, 0);
    return 0;
}
ALSO_NAMED(fallocate64, fallocate);

/* Names */

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    uint64_t folder = flags & (O_CREAT | O_TRUNC) ? folder_of(AT_FDCWD, path) : 0;
    if (!folder) return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    while (controls->holds_tables && strstr(path, ".sst") != NULL) usleep(SYNC_MICROSECONDS);
    LOCKED;
    bool is_new = !inode_at(AT_FDCWD, path);
    count_call(is_new);
    int fd = syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    if (fd >= 0 && is_new) note_name(NEW_FILE, folder, path, inode_of(fd));
    if (fd >= 0 && !is_new && flags & O_TRUNC) note(RESIZE, inode_of(fd), 0, 0, NULL, 0);
    return fd;
}
ALSO_NAMED(open64, open);

/* Makes a call that changes where `path` leads. */
#define CHANGE_NAME(kind, at, path, ...)                                          \
    uint64_t folder = folder_of(at, path);                                        \
    LOCKED;                                                                       \
    if (folder) count_call(true);                                                 \
    int result = syscall(__VA_ARGS__);                                            \
    if (folder && result == 0) note_name(kind, folder, path, inode_at(at, path))

int mkdir(const char *path, mode_t mode) {
    CHANGE_NAME(NEW_FOLDER, AT_FDCWD, path, SYS_mkdirat, AT_FDCWD, path, mode);
    return result;
}

int unlinkat(int at, const char *path, int flags) {
    CHANGE_NAME(NAME, at, path, SYS_unlinkat, at, path, flags);
    return result;
}

int unlink(const char *path) {
    return unlinkat(AT_FDCWD, path, 0);
}

int rmdir(const char *path) {
    return unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

int link(const char *from, const char *to) {
    CHANGE_NAME(NAME, AT_FDCWD, to, SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0);
    return result;
}

int rename(const char *from, const char *to) {
    CHANGE_NAME(NAME, AT_FDCWD, to, SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
    if (folder && result == 0) note_name(RENAME, folder_of(AT_FDCWD, from), from, 0);
    return result;
}
