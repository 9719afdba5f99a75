/* A library to preload, which times some functions of a program. No file is changed.
 *
 * native.py writes the plan. The first instructions of each function are replaced, in memory, by a jump to a copy of
 * them, which calls passgate_enter first. A thread's outermost call has its return address replaced by passgate_leave;
 * a nested call is only counted. The totals are in a shared file, so they outlive a process that is killed.
 *
 * Compiled with -mgeneral-regs-only: a caller may keep a value in any register that the function itself leaves alone.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#define HIDDEN __attribute__((visibility("hidden")))

typedef struct { /* as in records.py */
    int64_t wall, cpu, calls, nested, since, within_ps, call_ps, nested_ps, flags;
} Record;
enum { JUMPED = 1, NOT_ATTACHED = 2 };

typedef struct { /* the stubs know these offsets */
    void *returns_to, *kept_register;
    void **slot; /* where the outermost call's return address was; NULL outside it */
    int64_t nested, inherited;
} Thread;

typedef struct {
    unsigned char id[64]; /* the build id; a file without one is known by its inode and time */
    uint64_t id_address, id_size, inode, modified, sites, fixups, code_size;
} File; /* its sites, fixups and code follow */

typedef struct {
    uint64_t address, copy;
    unsigned char original[8];
} Site;

typedef struct {
    uint64_t kind, at, target;
} Fixup;
enum { ABSOLUTE, RELATIVE, JUMP, ENTER };

/* The CPU clock is a system call, so it is read no more often than this. Shorter times are taken to be on the CPU. */
#define WINDOW_NS 100000

HIDDEN __thread Thread passgate_thread __attribute__((tls_model("initial-exec")));
HIDDEN void passgate_enter(void), passgate_leave(void), passgate_idle(void), passgate_empty(void);

static char *plan, *plan_end, folder[4096];
static Record unkept, *record = &unkept;
static pid_t owner;
static char lock;
static int64_t inside, last, read_at, cpu_at, assumed;

#if defined(__x86_64__)
#define JUMP_SIZE 5
#define REACH (1ul << 30)
__asm__(".macro save; .irp r, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbp; push %\\r; .endr;"
        "  mov %rsp, %rbp; and $-16, %rsp; .endm\n"
        ".macro restore; mov %rbp, %rsp; .irp r, rbp, r11, r10, r9, r8, rdi, rsi, rdx, rcx; pop %\\r; .endr; .endm\n"
        ".pushsection .text; .p2align 4\n"
        "passgate_enter: push %rax; mov passgate_thread@gottpoff(%rip), %rax; cmpq $0, %fs:16(%rax); je 1f\n"
        "  incq %fs:24(%rax); pop %rax; ret\n"
        "1: save; lea 88(%rbp), %rdi; mov %rbx, %rsi; call passgate_entered; mov %rax, %rbx; restore; pop %rax; ret\n"
        /* To an unwinder this is a frame, whose return address and rbx lie where rbx points. Frames are told apart by
         * their CFA, so it has one of its own. */
        ".cfi_startproc; .cfi_personality 0x1b, passgate_unwound; .cfi_def_cfa %rsp, 8; .cfi_val_offset %rsp, -8\n"
        ".cfi_escape 0x10, 16, 2, 0x73, 0; .cfi_escape 0x10, 3, 2, 0x73, 8; nop\n"
        "passgate_leave: push (%rbx); .cfi_endproc\n"
        "  push %rax; save; mov %rbx, %rdi; mov 8(%rbx), %rbx; call passgate_left; restore; pop %rax\n"
        "  add $8, %rsp; jmp *-8(%rsp)\n"
        ".p2align 4; passgate_idle: jmp 1f; passgate_empty: ret\n"
        ".p2align 4; 1: call passgate_enter; jmp passgate_empty\n"
        ".popsection");
#elif defined(__aarch64__)
#define JUMP_SIZE 4
#define REACH (1ul << 27)
__asm__(".macro pairs op; \\op x0, x1, [sp]; \\op x2, x3, [sp, 16]; \\op x4, x5, [sp, 32]; \\op x6, x7, [sp, 48];"
        "  \\op x8, x9, [sp, 64]; \\op x10, x11, [sp, 80]; \\op x12, x13, [sp, 96]; \\op x14, x15, [sp, 112];"
        "  \\op x16, x17, [sp, 128]; \\op x18, x30, [sp, 144]; .endm\n"
        ".pushsection .text; .p2align 4\n"
        /* The caller has pushed x17 and x30. */
        "passgate_enter: str x16, [sp, -16]!; mrs x16, tpidr_el0; adrp x17, :gottprel:passgate_thread\n"
        "  ldr x17, [x17, :gottprel_lo12:passgate_thread]; add x17, x16, x17; ldr x16, [x17, 16]; cbz x16, 1f\n"
        "  ldr x16, [x17, 24]; add x16, x16, 1; str x16, [x17, 24]; ldr x16, [sp], 16; ret\n"
        "1: ldr x16, [sp], 16; sub sp, sp, 160; pairs stp; add x0, sp, 168; mov x1, x19; bl passgate_entered\n"
        "  mov x19, x0; pairs ldp; add sp, sp, 160; ret\n"
        ".cfi_startproc; .cfi_personality 0x1b, passgate_unwound; .cfi_def_cfa sp, 8; .cfi_val_offset sp, -8\n"
        ".cfi_escape 0x10, 30, 2, 0x83, 0; .cfi_escape 0x10, 19, 2, 0x83, 8; nop\n"
        "passgate_leave: ldr x30, [x19]; .cfi_endproc\n"
        "  sub sp, sp, 160; pairs stp; mov x0, x19; ldr x19, [x19, 8]; bl passgate_left\n"
        "  pairs ldp; add sp, sp, 160; ret\n"
        ".p2align 4; passgate_idle: b 1f; passgate_empty: ret\n"
        "1: stp x17, x30, [sp, -16]!; bl passgate_enter; ldp x17, x30, [sp], 16; b passgate_empty\n"
        ".popsection");
#else
#error "only x86-64 and aarch64 are supported"
#endif

static int64_t now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000ll + time.tv_nsec;
}

/* Of all threads and of the children that were waited for: work that the function hands to them is its own. */
static int64_t cpu_now(void) {
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    int64_t us = (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000 + used.ru_utime.tv_usec + used.ru_stime.tv_usec;
    return now(CLOCK_PROCESS_CPUTIME_ID) + 1000 * us;
}

/* The first thread goes in, or the last comes out. */
static void cross(int was_inside) {
    int64_t time = now(CLOCK_MONOTONIC), wall = time - last, cpu = wall;
    if (time - read_at < WINDOW_NS) {
        assumed += wall, last = time;
    } else {
        int64_t total = cpu_now();
        cpu = total - cpu_at - assumed;
        cpu_at = total, assumed = 0, last = read_at = now(CLOCK_MONOTONIC);
    }
    if (was_inside) record->wall += wall, record->cpu += cpu > 0 ? cpu : 0;
    record->since = was_inside ? 0 : last;
}

static void acquire(void) {
    while (__atomic_test_and_set(&lock, __ATOMIC_ACQUIRE)) sched_yield();
}

static void release(void) { __atomic_clear(&lock, __ATOMIC_RELEASE); }

HIDDEN Thread *passgate_entered(void **slot, void *kept_register) {
    Thread *thread = &passgate_thread;
    thread->slot = slot; /* first, so that a call from a signal handler is nested */
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->returns_to = *slot, thread->kept_register = kept_register;
    *slot = (void *)passgate_leave;
    acquire();
    record->calls++;
    if (!inside++) cross(0);
    release();
    return thread;
}

HIDDEN void passgate_left(Thread *thread) {
    if (!thread->inherited) {
        acquire();
        if (!--inside) cross(1);
        record->nested += thread->nested;
        release();
    }
    thread->nested = thread->inherited = 0;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->slot = NULL;
}

/* An exception, a panic or pthread_exit passes through passgate_leave's frame. */
HIDDEN _Unwind_Reason_Code passgate_unwound(int version, _Unwind_Action actions) {
    if (actions & _UA_CLEANUP_PHASE && passgate_thread.slot) passgate_left(&passgate_thread);
    return _URC_CONTINUE_UNWIND;
}

__attribute__((destructor)) static void finish(void) {
    Thread *thread = &passgate_thread;
    if (getpid() != owner) return; /* nothing is timed here, or vfork shares the parent's memory */
    for (int tries = 0; tries < 1000 && __atomic_test_and_set(&lock, __ATOMIC_ACQUIRE); tries++)
        sched_yield(); /* not for ever: a signal handler may exit while its own thread holds the lock */
    if (thread->slot && *thread->slot != (void *)passgate_leave) record->flags |= JUMPED;
    if (thread->slot && (char *)thread->slot < (char *)__builtin_frame_address(0)) record->flags |= JUMPED;
    if (inside) cross(1);
    record->nested += thread->nested;
    record = &unkept;
    release();
}

void _exit(int status) {
    finish();
    for (;;) syscall(SYS_exit_group, status);
}

void _Exit(int status) { _exit(status); }

static void open_record(void) {
    char path[sizeof folder + 32];
    snprintf(path, sizeof path, "%s/native.XXXXXX", folder);
    int file = mkstemp(path);
    Record *opened = MAP_FAILED, first = {0};
    first.within_ps = record->within_ps, first.call_ps = record->call_ps, first.nested_ps = record->nested_ps;
    if (file >= 0 && write(file, &first, sizeof first) == sizeof first)
        opened = mmap(NULL, sizeof first, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0) close(file);
    record = opened == MAP_FAILED ? &unkept : opened;
    owner = getpid(), lock = 0, inside = read_at = 0;
    /* After a fork inside the function, the parent counts that call. */
    passgate_thread.inherited = passgate_thread.slot != NULL, passgate_thread.nested = 0;
}

static int64_t ns_of_1000(void (*function)(void)) {
    int64_t began = now(CLOCK_MONOTONIC);
    for (int n = 0; n < 250; n++) function();
    return 4 * (now(CLOCK_MONOTONIC) - began);
}

/* What the timer itself costs, on a function that does nothing. The least of a few tries is free of interruptions. */
static void calibrate(void) {
    int64_t least[4] = {INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX};
    for (int n = 0; n < 5; n++) {
        int64_t seen[4];
        record->wall = 0;
        seen[0] = ns_of_1000(passgate_empty), seen[1] = ns_of_1000(passgate_idle), seen[2] = 4 * record->wall;
        passgate_thread.slot = (void **)seen;
        seen[3] = ns_of_1000(passgate_idle);
        passgate_thread.slot = NULL;
        for (int each = 0; each < 4; each++) least[each] = seen[each] < least[each] ? seen[each] : least[each];
    }
    record->call_ps = least[1] - least[0], record->within_ps = least[2] - least[0];
    record->nested_ps = least[3] > least[0] ? least[3] - least[0] : 0;
}

/* Each of these writes at `to`, and fails if the target is too far from it. */
static int write_distance(char *to, char *target) {
    int32_t distance = target - (to + 4);
    memcpy(to, &distance, 4);
    return to + 4 + distance == target;
}

static int write_jump(char *to, char *target) {
    int64_t distance = target - to;
    if (distance >= (int64_t)REACH || distance < -(int64_t)REACH) return 0;
#if defined(__x86_64__)
    *to = (char)0xe9;
    return write_distance(to + 1, target);
#else
    *(uint32_t *)to = 0x14000000 | (distance / 4 & 0x3ffffff);
    return 1;
#endif
}

static int protect(char *start, size_t size, int access) {
    uintptr_t within = (uintptr_t)start % getpagesize();
    return !mprotect(start - within, within + size, PROT_READ | PROT_EXEC | access);
}

static int divert(char *function, char *target) {
    int done = protect(function, JUMP_SIZE, PROT_WRITE) && write_jump(function, target);
    __builtin___clear_cache(function, function + JUMP_SIZE);
    return protect(function, JUMP_SIZE, 0) && done;
}

/* Below it for preference, since the heap grows above a program. */
static char *memory_near(char *address, size_t size) {
    for (int side = -1; side <= 1; side += 2)
        for (uintptr_t away = 1 << 16; away < REACH; away += away / 8) {
            char *wanted = (char *)(((uintptr_t)address + side * away) & -(1ul << 16));
            char *given = mmap(wanted, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (given == MAP_FAILED) continue;
            if (given == wanted) return given;
            munmap(given, size);
        }
    return NULL;
}

static Site *sites_of(File *file) { return (Site *)(file + 1); }
static Fixup *fixups_of(File *file) { return (Fixup *)(sites_of(file) + file->sites); }
static char *code_of(File *file) { return (char *)(fixups_of(file) + file->fixups); }

static int attach(File *file, char *base) {
    char *code = memory_near(base + sites_of(file)->address, file->code_size);
    if (!code) return 0;
    memcpy(code, code_of(file), file->code_size);
    for (Fixup *fixup = fixups_of(file); fixup < fixups_of(file) + file->fixups; fixup++) {
        char *to = code + fixup->at, *target = fixup->kind == ENTER ? (char *)passgate_enter : base + fixup->target;
        if (fixup->kind == ABSOLUTE || fixup->kind == ENTER)
            memcpy(to, &target, sizeof target);
        else if (!(fixup->kind == JUMP ? write_jump(to, target) : write_distance(to, target)))
            return 0;
    }
    __builtin___clear_cache(code, code + file->code_size);
    int done = protect(code, file->code_size, 0);
    for (Site *site = sites_of(file); done && site < sites_of(file) + file->sites; site++)
        done = divert(base + site->address, code + site->copy);
    return done;
}

static int holds(struct dl_phdr_info *loaded, uint64_t address, const void *bytes, size_t size) {
    for (const ElfW(Phdr) *part = loaded->dlpi_phdr; part < loaded->dlpi_phdr + loaded->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && address >= part->p_vaddr && address + size <= part->p_vaddr + part->p_filesz)
            return part->p_flags & PF_R && !memcmp((char *)loaded->dlpi_addr + address, bytes, size);
    return 0;
}

static int is_file(File *file, struct dl_phdr_info *loaded) {
    struct stat status;
    if (file->id_size) return holds(loaded, file->id_address, file->id, file->id_size);
    return !stat(*loaded->dlpi_name ? loaded->dlpi_name : "/proc/self/exe", &status) && status.st_ino == file->inode &&
           status.st_mtim.tv_sec * 1000000000ull + status.st_mtim.tv_nsec == file->modified;
}

static int visit(struct dl_phdr_info *loaded, size_t size, void *unused) {
    for (File *file = (File *)plan; (char *)file < plan_end; file = (File *)(code_of(file) + file->code_size)) {
        Site *first = sites_of(file); /* it has its original bytes only once for each time that the file is loaded */
        if (!holds(loaded, first->address, first->original, JUMP_SIZE) || !is_file(file, loaded)) continue;
        if (!owner) calibrate(), open_record(), pthread_atfork(NULL, NULL, open_record);
        if (!attach(file, (char *)loaded->dlpi_addr)) record->flags |= NOT_ATTACHED;
    }
    return 0;
}

static struct r_debug *loader;

static void visit_all(void) {
    if (loader->r_state == RT_CONSISTENT) dl_iterate_phdr(visit, NULL);
}

/* The loader calls an empty function, for debuggers, whenever libraries have come or gone. Replacing dlopen would not
 * do: it searches the paths of its caller. */
static void watch_the_loader(void) {
    unsigned char *empty = (unsigned char *)loader->r_brk;
#if defined(__x86_64__)
    unsigned char code[16] = {0xff, 0x25, 2};
    int has_room = !memcmp(empty, "\xf3\x0f\x1e\xfa", 4) || (empty[0] == 0xc3 && memchr("\x66\x0f\x90\xcc", empty[1], 4));
    if (!has_room || loader->r_brk % 8) return;
#else
    unsigned char code[16] = {0x50, 0, 0, 0x58, 0, 2, 0x1f, 0xd6}; /* ldr x16, .+8; br x16 */
#endif
    void (*target)(void) = visit_all;
    char *copy = memory_near((char *)empty, sizeof code);
    if (!copy) return;
    memcpy(code + 8, &target, 8), memcpy(copy, code, sizeof code);
    __builtin___clear_cache(copy, copy + sizeof code);
    if (protect(copy, sizeof code, 0)) divert((char *)empty, copy);
}

__attribute__((constructor)) static void begin(void) {
    char path[sizeof folder + 32];
    struct stat status;
    snprintf(folder, sizeof folder, "%s", getenv("PASSGATE_TIMER") ?: "");
    snprintf(path, sizeof path, "%s/plan", folder);
    int file = *folder ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return;
    plan = fstat(file, &status) ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (plan == MAP_FAILED) return;
    plan_end = plan + status.st_size;
    dl_iterate_phdr(visit, NULL);
    if ((loader = dlsym(RTLD_NEXT, "_r_debug")) && loader->r_brk) watch_the_loader();
}
