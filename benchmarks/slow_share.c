/* Preloaded, it adds 5 ms to each file operation under the folder that SLOW_SHARE names. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DELAY_MICROSECONDS 5000
#define MAX_FILES 4096
#define REAL(name) ((long (*)(long, long, long, long))dlsym(RTLD_NEXT, #name))(a, b, c, d)

static char is_slow_file[MAX_FILES];

static int waited_for_path(long path) {
    const char *share = getenv("SLOW_SHARE");
    int is_slow = share && path && !strncmp((char *)path, share, strlen(share));
    if (is_slow) usleep(DELAY_MICROSECONDS);
    return is_slow;
}

static void wait_for_file(int file, int closes) {
    if (file < 0 || file >= MAX_FILES || !is_slow_file[file]) return;
    if (closes) is_slow_file[file] = 0;
    usleep(DELAY_MICROSECONDS);
}

#define WRAP(name) \
    long slow_##name(long a, long b, long c, long d) __asm__(#name); \
    long slow_##name(long a, long b, long c, long d)
#define BY_PATH(name) WRAP(name) { waited_for_path(a); return REAL(name); }
#define BY_FILE(name, closes) WRAP(name) { wait_for_file(a, closes); return REAL(name); }
#define OPENING(name) WRAP(name) { \
    int is_slow = waited_for_path(a), file = REAL(name); \
    if (file >= 0 && file < MAX_FILES) is_slow_file[file] = is_slow; \
    return file; \
}

OPENING(open) OPENING(open64)
BY_PATH(stat) BY_PATH(stat64) BY_PATH(lstat) BY_PATH(lstat64) BY_PATH(access) BY_PATH(opendir)
BY_PATH(mkdir) BY_PATH(rename) BY_PATH(unlink) BY_PATH(chmod) BY_PATH(chown)
BY_FILE(read, 0) BY_FILE(pread64, 0) BY_FILE(write, 0) BY_FILE(pwrite64, 0) BY_FILE(fstat64, 0)
BY_FILE(fsync, 0) BY_FILE(fdatasync, 0) BY_FILE(close, 1)
