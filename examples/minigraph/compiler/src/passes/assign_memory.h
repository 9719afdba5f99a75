#pragma once

#include "passes/pass.h"

namespace minigraph {

// Gives each tensor an on-chip address. A buffer is reused, by a tensor of the same size, after its last read.
class AssignMemory : public Pass {
public:
    const char *Name() const override { return "AssignMemory"; }
    void RunOnFunction(Function &function) const override;
};

}  // namespace minigraph
