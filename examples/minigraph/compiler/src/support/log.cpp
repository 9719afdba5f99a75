#include "support/log.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>

namespace minigraph {
namespace {

int Threshold() {
    const char *level = std::getenv("ASCEND_GLOBAL_LOG_LEVEL");
    return level != nullptr && *level != '\0' ? std::atoi(level) : static_cast<int>(LogLevel::Error);
}

const char *LevelName(LogLevel level) {
    return level == LogLevel::Info ? "INFO " : level == LogLevel::Warn ? "WARN " : "ERROR";
}

// The local time in this strftime format, followed by three digits of milliseconds.
std::string Now(const char *format) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    tm local{};
    localtime_r(&now.tv_sec, &local);
    char text[64];
    const size_t used = std::strftime(text, sizeof text, format, &local);
    std::snprintf(text + used, sizeof text - used, "%03ld", now.tv_nsec / 1000000);
    return text;
}

void MakeParentFolders(const std::string &path) {
    for (size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
        mkdir(path.substr(0, slash).c_str(), 0777);  // a real failure shows when the file is opened
    }
}

FILE *OpenLog() {
    const char *root = std::getenv("ASCEND_PROCESS_LOG_PATH");
    if (root == nullptr || *root == '\0') return stderr;
    const std::string path =
        std::string(root) + "/debug/plog/pypto-log-" + std::to_string(getpid()) + "_" + Now("%Y%m%d%H%M%S") + ".log";
    MakeParentFolders(path);
    if (FILE *file = std::fopen(path.c_str(), "a")) return file;
    std::perror(path.c_str());
    return stderr;
}

}  // namespace

void Log(LogLevel level, const char *file, int line, const char *module, const char *format, ...) {
    static const int threshold = Threshold();
    if (static_cast<int>(level) < threshold) return;
    static FILE *const log = OpenLog();

    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    const char *slash = std::strrchr(file, '/');
    std::fprintf(log, "[%s] PYPTO(%ld):%s [%s:%d][%s]:%s\n", LevelName(level), syscall(SYS_gettid),
                 Now("%Y-%m-%d %H:%M:%S.").c_str(), slash != nullptr ? slash + 1 : file, line, module, message);
    // A compile that is killed must leave whole lines behind.
    std::fflush(log);
}

}  // namespace minigraph
