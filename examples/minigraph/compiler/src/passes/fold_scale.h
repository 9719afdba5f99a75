#pragma once

#include "passes/pass.h"

namespace minigraph {

// Merges a scale of a scale into one, and bypasses a scale by 1. What becomes unused is left in place.
class FoldScale : public Pass {
public:
    const char *Name() const override { return "FoldScale"; }
    void RunOnFunction(Function &function) const override;
};

}  // namespace minigraph
