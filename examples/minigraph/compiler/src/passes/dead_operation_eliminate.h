#pragma once

#include "passes/pass.h"

namespace minigraph {

// Drops the operations that no Store depends on.
class DeadOperationEliminate : public Pass {
public:
    const char *Name() const override { return "DeadOperationEliminate"; }
    void RunOnFunction(Function &function) const override;
};

}  // namespace minigraph
