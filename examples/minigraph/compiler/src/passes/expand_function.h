#pragma once

#include "passes/pass.h"

namespace minigraph {

// Replaces each operation by one per tile of 8 rows. The last tile may be shorter.
class ExpandFunction : public Pass {
public:
    const char *Name() const override { return "ExpandFunction"; }
    void RunOnFunction(Function &function) const override;
};

}  // namespace minigraph
