#include "driver/compile.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include "ir/parser.h"
#include "ir/printer.h"
#include "passes/pass_manager.h"
#include "support/log.h"

namespace minigraph {
namespace {

std::string ReadFile(const char *path) {
    std::ifstream file(path);
    if (!file) throw std::runtime_error("cannot read the file");
    return {std::istreambuf_iterator<char>(file), {}};
}

void WriteFile(const char *path, const std::string &text) {
    std::ofstream file(path);
    if (!(file << text).flush()) throw std::runtime_error(std::string("cannot write ") + path);
}

// Each queued function logs a finish line, so that a reader can tell a whole log from a cut one.
std::string CompileProgram(Program program) {
    for (size_t i = 0; i < program.size(); ++i) {
        MINIGRAPH_LOG(Info, "COMPILER_MONITOR", "Stashed function queue size:%zu, push function: %s .", i + 1,
                      program[i].name.c_str());
    }
    const char *disabled = std::getenv("MINIGRAPH_DISABLE_PASS");
    const PassManager passes(disabled != nullptr ? disabled : "");
    std::string text;
    for (Function &function : program) {
        MINIGRAPH_LOG(Info, "COMPILER_MONITOR", "Stashed function idx:0 begin compile, function name: %s .",
                      function.name.c_str());
        passes.Run(function);
        text += Print(function);
        MINIGRAPH_LOG(Info, "COMPILER_MONITOR", "Stashed function idx:0 finish compile. ");
    }
    return text;
}

}  // namespace
}  // namespace minigraph

int minigraph_compile(const char *input, int size, const char *output) {
    using namespace minigraph;
    try {
        WriteFile(output, CompileProgram(Parse(ReadFile(input), size)));
        return 0;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "minigraph: %s: %s\n", input, error.what());
        return 1;
    }
}
