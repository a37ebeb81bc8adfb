// Preloaded into dupmill, this makes the kernel refuse one of its calls that change a file or a name.
// It catches the system calls themselves, with seccomp, since not all of them go through libc.
//
// FAIL_STEP   which of those calls fails with EIO, from 1; or 0 for every pwrite to wait for ever
//             or -1 for a network file system, which syncs no folder and has no O_TMPFILE
// FAIL_PROOF  a file that is created when that happens

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int CALLS[] = {
    SYS_write, SYS_pwrite64, SYS_fsync, SYS_fchmod, SYS_linkat, SYS_mkdirat, SYS_unlinkat,
    SYS_renameat, SYS_renameat2, SYS_openat,
#ifdef SYS_rename
    SYS_rename, SYS_link, SYS_mkdir, SYS_unlink, SYS_rmdir, SYS_open,
#endif
};
#define COUNT (sizeof CALLS / sizeof *CALLS)

static int listener;
static sem_t is_listening;

// The type of the file whose descriptor is the call's first argument.
static int file_type(const struct seccomp_notif *call) {
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", call->pid, (int)call->data.args[0]);
    return stat(path, &file) == 0 ? file.st_mode & S_IFMT : 0;
}

// The flags of a call that opens a file, and otherwise -1.
static int open_flags(const struct seccomp_notif *call) {
#ifdef SYS_open
    if (call->data.nr == SYS_open) return call->data.args[1];
#endif
    return call->data.nr == SYS_openat ? (int)call->data.args[2] : -1;
}

// Opening a file is no step, nor is a write to a pipe or socket.
static int is_step(const struct seccomp_notif *call) {
    return open_flags(call) < 0 && (call->data.nr != SYS_write || file_type(call) == S_IFREG);
}

// The error that a network file system gives, or 0.
static int network_error(const struct seccomp_notif *call) {
    int flags = open_flags(call);
    if (flags >= 0) return (flags & O_TMPFILE) == O_TMPFILE ? EOPNOTSUPP : 0;
    return call->data.nr == SYS_fsync && file_type(call) == S_IFDIR ? EINVAL : 0;
}

static void *supervise(void *unused) {
    int step = 0, chosen = atoi(getenv("FAIL_STEP"));
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    sem_wait(&is_listening);
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) continue;
        struct seccomp_notif_resp answer = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        int error = chosen < 0 ? network_error(&call) : EIO;
        if (chosen < 0 ? error : chosen == 0 ? call.data.nr == SYS_pwrite64 : is_step(&call) && ++step == chosen) {
            close(open(getenv("FAIL_PROOF"), O_WRONLY | O_CREAT, 0666));
            if (chosen == 0) continue;
            answer.flags = 0;
            answer.error = -error;
        }
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
    return unused;
}

__attribute__((constructor)) static void start(void) {
    struct sock_filter code[COUNT + 3] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        [COUNT + 1] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        [COUNT + 2] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    for (size_t at = 0; at < COUNT; at++)
        code[at + 1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALLS[at], COUNT - at, 0);
    struct sock_fprog filter = {.len = COUNT + 3, .filter = code};

    // Children inherit the filter, and are served by this process. Its supervisor starts without one.
    unsetenv("LD_PRELOAD");
    pthread_t supervisor;
    sem_init(&is_listening, 0, 0);
    pthread_create(&supervisor, NULL, supervise, NULL);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
    if (listener < 0) {
        perror("these tests need seccomp's notifications, as in Linux 5.5");
        _exit(99);
    }
    sem_post(&is_listening);
}
