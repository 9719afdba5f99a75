#pragma once

#include "passes/pass.h"

namespace minigraph {

// Loads, arithmetic and stores run on three pipes, each in order. Marks every operation that reads another pipe's
// result with the latest operation that it has to wait for.
class CodegenPreproc : public Pass {
public:
    const char *Name() const override { return "CodegenPreproc"; }
    void RunOnFunction(Function &function) const override;
};

}  // namespace minigraph
