#pragma once

#include "passes/pass.h"

namespace minigraph {

// Runs the pipeline on a function, and logs each Pass's start and time.
class PassManager {
public:
    explicit PassManager(std::string disabledPass) : disabledPass_(std::move(disabledPass)) {}
    void Run(Function &function) const;

private:
    void RunPass(const Pass &pass, Function &function) const;

    std::string disabledPass_;
};

}  // namespace minigraph
