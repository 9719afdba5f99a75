#pragma once

#include "ir/graph.h"

namespace minigraph {

// One rewrite of a function's graph. A Pass keeps nothing between functions, and fails by throwing.
class Pass {
public:
    virtual ~Pass() = default;
    virtual const char *Name() const = 0;
    virtual void RunOnFunction(Function &function) const = 0;
};

}  // namespace minigraph
