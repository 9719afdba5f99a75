/* Run a command with one-shot breakpoints, and note which of them it reaches. No file is changed.
 *
 *     tracer PLAN HITS COMMAND...
 *
 * tracer.py writes PLAN. The number of each breakpoint is appended to HITS as soon as it is reached. Breakpoints are
 * known by file and offset, and a process's memory says which are set, so forks and threads need no bookkeeping.
 */
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__)
static const unsigned char TRAP[] = {0xcc};
#define PC(registers) (registers).rip
#define PAST_TRAP 1
#elif defined(__aarch64__)
static const unsigned char TRAP[] = {0x00, 0x00, 0x20, 0xd4};
#define PC(registers) (registers).pc
#define PAST_TRAP 0
#else
#error "only x86-64 and aarch64 are supported"
#endif

typedef struct {
    uint64_t offset;
    unsigned char original[4];
    uint32_t number;
} Site;

typedef struct {
    char name[256];
    unsigned char id[64]; /* the build id; a file without one is known by its inode and time */
    uint64_t id_offset, id_size, inode, modified, count;
} File; /* its sites follow, in order of offset */

typedef struct {
    uint64_t start, end, offset;
    File *file;
    uint64_t hook; /* in the dynamic loader: the address of the empty function that it calls for debuggers */
} Mapping;

#define REACHED UINT32_MAX
#define MOST_MAPPINGS 1024

static char *plan, *plan_end;
static int hits;
/* What matters of one thread's mappings. Reading them is the main cost, so the last are kept. */
static Mapping mappings[MOST_MAPPINGS];
static int mapped, memory = -1;
static pid_t mapped_thread;

static void fail(const char *what) {
    fprintf(stderr, "passgate's tracer: %s: %s\n", what, strerror(errno));
    _exit(127);
}

static char *map_file(const char *path, size_t *size) {
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status)) return NULL;
    char *data = mmap(NULL, (*size = status.st_size) + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    close(file);
    return data == MAP_FAILED ? NULL : data;
}

static Site *sites_of(File *file) { return (Site *)(file + 1); }

static int is_file(File *file, const char *path) {
    unsigned char id[sizeof file->id];
    struct stat status;
    if (!file->id_size)
        return !stat(path, &status) && status.st_ino == file->inode &&
               status.st_mtim.tv_sec * 1000000000ull + status.st_mtim.tv_nsec == file->modified;
    int opened = open(path, O_RDONLY);
    int same = pread(opened, id, file->id_size, file->id_offset) > 0 && !memcmp(id, file->id, file->id_size);
    close(opened);
    return same;
}

/* The file offset of _dl_debug_state, or 0. */
static uint64_t hook_offset(const char *path) {
    static char known[4096];
    static uint64_t offset;
    size_t size;
    if (!strcmp(known, path)) return offset;
    snprintf(known, sizeof known, "%s", path);
    offset = 0;
    char *data = map_file(path, &size);
    if (!data) return 0;
    Elf64_Ehdr *header = (Elf64_Ehdr *)data;
    if (size > sizeof *header && !memcmp(data, ELFMAG "\2", 5) &&
        header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) <= size) {
        Elf64_Shdr *sections = (Elf64_Shdr *)(data + header->e_shoff);
        for (Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
            if (table->sh_type != SHT_DYNSYM) continue;
            Elf64_Sym *symbol = (Elf64_Sym *)(data + table->sh_offset);
            for (; (char *)symbol < data + table->sh_offset + table->sh_size; symbol++)
                if (symbol->st_shndx &&
                    !strcmp(data + sections[table->sh_link].sh_offset + symbol->st_name, "_dl_debug_state"))
                    offset = symbol->st_value - sections[symbol->st_shndx].sh_addr + sections[symbol->st_shndx].sh_offset;
        }
    }
    munmap(data, size + 1);
    return offset;
}

static void read_mappings(pid_t thread) {
    char line[8192], access[5];
    close(memory);
    snprintf(line, sizeof line, "/proc/%d/mem", thread);
    memory = open(line, O_RDWR);
    snprintf(line, sizeof line, "/proc/%d/maps", thread);
    FILE *maps = fopen(line, "r");
    mapped = 0, mapped_thread = thread;
    while (maps && mapped < MOST_MAPPINGS && fgets(line, sizeof line, maps)) {
        Mapping found = {0};
        char *path = strchr(line, '/');
        if (!path || sscanf(line, "%lx-%lx %4s %lx", &found.start, &found.end, access, &found.offset) < 4) continue;
        if (access[2] != 'x') continue;
        path[strcspn(path, "\n")] = 0;
        const char *name = strrchr(path, '/') + 1;
        for (File *file = (File *)plan; (char *)file < plan_end; file = (File *)(sites_of(file) + file->count))
            if (!strcmp(file->name, name) && is_file(file, path)) found.file = file;
        if (!strncmp(name, "ld-", 3) || !strncmp(name, "ld.so", 5)) {
            uint64_t within = hook_offset(path) - found.offset;
            if (hook_offset(path) && within < found.end - found.start) found.hook = found.start + within;
        }
        if (found.file || found.hook) mappings[mapped++] = found;
    }
    if (maps) fclose(maps);
}

static void put(uint64_t address, const unsigned char *code) {
    if (pwrite(memory, code, sizeof TRAP, address) < 0 && errno != ESRCH) dprintf(hits, "!\n");
}

static void set_breakpoints(pid_t thread) {
    read_mappings(thread);
    for (Mapping *mapping = mappings; mapping < mappings + mapped; mapping++) {
        if (mapping->hook) put(mapping->hook, TRAP);
        for (uint64_t n = 0; mapping->file && n < mapping->file->count; n++) {
            Site *site = sites_of(mapping->file) + n;
            uint64_t address = mapping->start + site->offset - mapping->offset;
            unsigned char code[sizeof TRAP];
            if (site->number == REACHED || address < mapping->start || address >= mapping->end) continue;
            /* They are set all at once, so one that is set speaks for the rest. */
            if (pread(memory, code, sizeof code, address) > 0 && !memcmp(code, TRAP, sizeof code)) break;
            put(address, TRAP);
        }
    }
}

static int by_offset(const void *offset, const void *site) {
    uint64_t a = *(const uint64_t *)offset, b = ((const Site *)site)->offset;
    return (a > b) - (a < b);
}

/* Whether the thread stopped at a breakpoint of ours. If so, it is ready to go on. */
static int pass_breakpoint(pid_t thread) {
    struct user_regs_struct registers;
    struct iovec vector = {&registers, sizeof registers};
    siginfo_t cause;
    if (ptrace(PTRACE_GETSIGINFO, thread, 0, &cause) || cause.si_code <= 0) return 0;
    if (ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &vector)) return 0;
    uint64_t address = PC(registers) - PAST_TRAP;
    if (thread != mapped_thread) read_mappings(thread);
    for (Mapping *mapping = mappings; mapping < mappings + mapped; mapping++) {
        if (address < mapping->start || address >= mapping->end) continue;
        if (address == mapping->hook) { /* Libraries have come or gone. Return for it, so that the breakpoint stays. */
#if defined(__x86_64__)
            registers.rip = ptrace(PTRACE_PEEKDATA, thread, registers.rsp, 0);
            registers.rsp += 8;
#else
            registers.pc = registers.regs[30];
#endif
            set_breakpoints(thread);
        } else {
            uint64_t offset = address - mapping->start + mapping->offset;
            File *file = mapping->file;
            Site *site = file ? bsearch(&offset, sites_of(file), file->count, sizeof(Site), by_offset) : NULL;
            if (!site) return 0;
            if (site->number != REACHED) dprintf(hits, "%u\n", site->number);
            site->number = REACHED;
            put(address, site->original);
            PC(registers) = address;
        }
        ptrace(PTRACE_SETREGSET, thread, NT_PRSTATUS, &vector);
        return 1;
    }
    return 0;
}

static pid_t start(char **command) {
    int gate[2];
    char *options, go;
    if (pipe2(gate, O_CLOEXEC)) fail("pipe");
    pid_t child = fork();
    if (child < 0) fail("fork");
    if (!child) {
        close(gate[1]);
        if (read(gate[0], &go, 1) != 1) _exit(127);
        /* LeakSanitizer needs ptrace for itself, and fails the program if it cannot have it. */
        if (asprintf(&options, "%s:detect_leaks=0", getenv("LSAN_OPTIONS") ?: "") > 0) setenv("LSAN_OPTIONS", options, 1);
        execvp(command[0], command);
        fail(command[0]);
    }
    long follow = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
    if (ptrace(PTRACE_SEIZE, child, 0, follow | PTRACE_O_EXITKILL)) fail("ptrace");
    /* These are sent to the whole process group, and the command decides what comes of them. */
    signal(SIGINT, SIG_IGN), signal(SIGTERM, SIG_IGN), signal(SIGHUP, SIG_IGN), signal(SIGQUIT, SIG_IGN);
    if (write(gate[1], "", 1) != 1) fail("write");
    return child;
}

static int end_like(int status) {
    if (WIFSIGNALED(status)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int count, char **words) {
    size_t size;
    if (count < 4) return 127;
    if (!(plan = map_file(words[1], &size))) fail(words[1]);
    plan_end = plan + size;
    if ((hits = open(words[2], O_WRONLY | O_APPEND | O_CLOEXEC)) < 0) fail(words[2]);
    for (pid_t child = start(words + 3);;) {
        int status;
        pid_t thread = waitpid(-1, &status, __WALL);
        if (thread < 0) fail("wait");
        if (!WIFSTOPPED(status)) {
            if (thread == child) return end_like(status);
            mapped_thread = 0;
            continue;
        }
        long number = WSTOPSIG(status), event = status >> 16;
        if (event == PTRACE_EVENT_EXEC) set_breakpoints(thread);
        if (event == PTRACE_EVENT_STOP && number != SIGTRAP)
            ptrace(PTRACE_LISTEN, thread, 0, 0); /* stopped by job control, until SIGCONT */
        else
            ptrace(PTRACE_CONT, thread, 0, event || (number == SIGTRAP && pass_breakpoint(thread)) ? 0 : number);
    }
}
