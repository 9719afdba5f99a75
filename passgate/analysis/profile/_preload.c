/* Preloaded into a workload, to drive gperftools' CPU profiler.
 *
 * libprofiler alone writes nothing when a process ends by a signal or _exit, lets a forked child write into its
 * parent's file, and leaves a timer running across exec whose signal then kills the new program. With this, each
 * thread has a timer of its own, which exec deletes, and each process has a file under $PASSGATE_SAMPLES.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Declared here, since the headers come in another package. */
int ProfilerStart(const char *path);
void ProfilerStop(void);
void ProfilerRegisterThread(void);
int ProfilerGetStackTrace(void **frames, int most, int skip, const void *context) __attribute__((weak));

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

/* Shell scripts take low descriptors by number, and would have the profile written into their files. */
enum { LOW_DESCRIPTORS = 100 };

static char folder[PATH_MAX], path[PATH_MAX + 64];
static pid_t profiled;
static int output = -1;
static long long began;
static volatile int stopping, forking, sampling_now;
static void (*take_sample)(int, siginfo_t *, void *);
static __typeof__(&sigaction) real_sigaction;

static long long nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int ends_a_workload(int number) { return number == SIGINT || number == SIGTERM || number == SIGHUP; }

static void add_endings(sigset_t *set) {
    for (int number = 1; number <= SIGTERM; number++)
        if (ends_a_workload(number)) sigaddset(set, number);
}

static void start(void) {
    int held[LOW_DESCRIPTORS], count = 0, next;
    void *frames[4];
    while ((next = open("/dev/null", O_RDONLY)) >= 0 && next < LOW_DESCRIPTORS) held[count++] = next;
    close(next);
    snprintf(path, sizeof path, "%s/%d", folder, getpid());
    if (next >= 0 && ProfilerStart(path)) {
        output = next;
        fcntl(output, F_SETFD, FD_CLOEXEC);
        if (ProfilerGetStackTrace) ProfilerGetStackTrace(frames, 4, 0, NULL); /* libunwind opens a pipe at first use */
        began = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
        profiled = getpid();
        stopping = 0;
    }
    while (count) close(held[--count]);
}

/* ProfilerStop prints a line, which is no part of the workload's output. */
static void stop_quietly(void) {
    int saved = fcntl(2, F_DUPFD_CLOEXEC, 3), null = open("/dev/null", O_WRONLY);
    dup2(null, 2);
    ProfilerStop();
    if (saved >= 0) dup2(saved, 2), close(saved);
    close(null);
}

__attribute__((destructor)) static void finish(void) {
    sigset_t endings, before;
    char done[sizeof path + 32];
    if (profiled != getpid()) return; /* a child of vfork shares this memory */
    sigemptyset(&endings);
    add_endings(&endings);
    pthread_sigmask(SIG_BLOCK, &endings, &before);
    if (__sync_lock_test_and_set(&stopping, 1)) {
        while (*(volatile pid_t *)&profiled) usleep(1000); /* another thread is writing */
    } else {
        long long used = nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - began;
        stop_quietly();
        /* The name carries the CPU time, from which the real sampling rate is known. */
        snprintf(done, sizeof done, "%s.%lld", path, used);
        rename(path, done);
        profiled = 0;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void finish_and_die(int number) {
    struct sigaction plain = {.sa_handler = SIG_DFL};
    /* ProfilerStop frees memory, which hangs if this signal came inside malloc. */
    real_sigaction(SIGALRM, &plain, NULL);
    alarm(3);
    finish();
    real_sigaction(number, &plain, NULL);
    raise(number);
}

/* The program sees SIG_DFL where finish_and_die stands in for it. Python, for one, handles SIGINT only if it does. */
int sigaction(int number, const struct sigaction *wanted, struct sigaction *old) {
    struct sigaction instead = {.sa_handler = finish_and_die};
    if (!real_sigaction) real_sigaction = REAL(sigaction);
    add_endings(&instead.sa_mask);
    if (ends_a_workload(number) && wanted && wanted->sa_handler == SIG_DFL) wanted = &instead;
    int result = real_sigaction(number, wanted, old);
    if (!result && old && old->sa_handler == finish_and_die) old->sa_handler = SIG_DFL;
    return result;
}

sighandler_t signal(int number, sighandler_t handler) {
    struct sigaction wanted = {.sa_handler = handler, .sa_flags = SA_RESTART}, old;
    return sigaction(number, &wanted, &old) ? SIG_ERR : old.sa_handler;
}

void _exit(int status) {
    finish();
    for (;;) syscall(SYS_exit_group, status);
}

void _Exit(int status) { _exit(status); }

struct job {
    void *(*function)(void *);
    void *argument;
};

static void *run_sampled(void *given) {
    struct job job = *(struct job *)given;
    sigset_t sampling;
    free(given);
    sigemptyset(&sampling);
    sigaddset(&sampling, SIGPROF);
    ProfilerRegisterThread();
    pthread_sigmask(SIG_UNBLOCK, &sampling, NULL);
    return job.function(job.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument) {
    struct job *job = malloc(sizeof *job);
    if (!job) return EAGAIN;
    *job = (struct job){function, argument};
    int error = REAL(pthread_create)(thread, attributes, run_sampled, job);
    if (error) free(job);
    return error;
}

/* Sampling holds locks. A child would wait for ever for those that another thread held at the moment of the fork. */
static void sample(int number, siginfo_t *information, void *context) {
    __sync_fetch_and_add(&sampling_now, 1);
    if (!forking) take_sample(number, information, context);
    __sync_fetch_and_sub(&sampling_now, 1);
}

static void before_fork(void) {
    __sync_fetch_and_add(&forking, 1);
    while (sampling_now) usleep(50);
}

static void after_fork(void) { __sync_fetch_and_sub(&forking, 1); }

/* The child has a copy of its parent's samples, which it throws away, and no timer. */
static void restart_in_child(void) {
    forking = sampling_now = 0;
    if (!profiled || stopping) return;
    int null = open("/dev/null", O_WRONLY);
    dup2(null, output);
    close(null);
    stop_quietly();
    profiled = 0;
    start();
    ProfilerRegisterThread();
}

__attribute__((constructor)) static void begin(void) {
    struct sigaction action;
    const char *given = getenv("PASSGATE_SAMPLES");
    if (!given) return;
    snprintf(folder, sizeof folder, "%s", given);
    start();
    pthread_atfork(before_fork, after_fork, restart_in_child);
    for (int number = 1; number <= SIGTERM; number++)
        if (ends_a_workload(number) && !sigaction(number, NULL, &action)) sigaction(number, &action, NULL);
    if (sigaction(SIGPROF, NULL, &action) || !(action.sa_flags & SA_SIGINFO)) return;
    take_sample = action.sa_sigaction;
    action.sa_sigaction = sample;
    add_endings(&action.sa_mask); /* the profiler cannot be stopped from inside its own handler */
    sigaction(SIGPROF, &action, NULL);
}
