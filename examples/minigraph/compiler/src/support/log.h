// A log in PyPTO 0.2.0's form and place, so that the same tools read both.
#pragma once

namespace minigraph {

enum class LogLevel { Info = 1, Warn = 2, Error = 3 };

[[gnu::format(printf, 5, 6)]]
void Log(LogLevel level, const char *file, int line, const char *module, const char *format, ...);

}  // namespace minigraph

#define MINIGRAPH_LOG(level, module, ...) \
    ::minigraph::Log(::minigraph::LogLevel::level, __FILE__, __LINE__, module, __VA_ARGS__)
