// Preloaded into dupmill, this strikes just before its Nth step: a call that makes something
// durable, visible or gone, or a request that changes something in S3.
//
// FAULT_STEP     N, from 1
// FAULT_SIGNAL   the signal to raise, or 0 to hang
// FAULT_COMMAND  if set, only a process whose arguments hold this text is struck
// FAULT_MARK     if set, a file that the victim creates, with its id; no other is struck after that

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static int arguments_hold(const char *wanted) {
    char text[4096] = {0};
    int file = open("/proc/self/cmdline", O_RDONLY);
    ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    for (ssize_t at = 0; at < length; at++)
        if (text[at] == 0) text[at] = ' ';
    return strstr(text, wanted) != NULL;
}

static int is_first(const char *mark) {
    int file = open(mark, O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (file < 0) return 0;
    dprintf(file, "%d\n", getpid());
    close(file);
    return 1;
}

static void step(void) {
    static atomic_int steps;
    const char *command = getenv("FAULT_COMMAND"), *mark = getenv("FAULT_MARK");
    if (++steps != atoi(getenv("FAULT_STEP"))) return;
    if ((command && !arguments_hold(command)) || (mark && !is_first(mark))) return;
    int signal = atoi(getenv("FAULT_SIGNAL"));
    while (signal == 0) pause();
    raise(signal);
}

static void step_if_request(const struct iovec *text) {
    const char *methods[] = {"PUT /", "POST /", "DELETE /"};
    for (int index = 0; index < 3; index++) {
        size_t length = strlen(methods[index]);
        if (text->iov_len >= length && memcmp(text->iov_base, methods[index], length) == 0) step();
    }
}

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

int fsync(int file) { return step(), REAL(fsync)(file); }

int mkdir(const char *path, mode_t mode) { return step(), REAL(mkdir)(path, mode); }

int rename(const char *from, const char *to) { return step(), REAL(rename)(from, to); }

int unlink(const char *path) { return step(), REAL(unlink)(path); }

int unlinkat(int folder, const char *path, int flags) {
    return step(), REAL(unlinkat)(folder, path, flags);
}

ssize_t writev(int file, const struct iovec *pieces, int count) {
    if (count > 0) step_if_request(pieces);
    return REAL(writev)(file, pieces, count);
}

ssize_t sendmsg(int socket, const struct msghdr *message, int flags) {
    if (message->msg_iovlen > 0) step_if_request(message->msg_iov);
    return REAL(sendmsg)(socket, message, flags);
}
