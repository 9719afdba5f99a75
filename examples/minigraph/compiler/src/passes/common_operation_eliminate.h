#pragma once

#include "passes/pass.h"

namespace minigraph {

// Drops each operation whose value an earlier one already computes.
class CommonOperationEliminate : public Pass {
public:
    const char *Name() const override { return "CommonOperationEliminate"; }
    void RunOnFunction(Function &function) const override;
};

}  // namespace minigraph
