#pragma once

#include "passes/pass.h"

namespace minigraph {

// Orders the operations so that few bytes are live at a time. Of those that are ready it issues the one that leaves
// the fewest live bytes; among equals, the one that makes the most others ready; then the earliest.
class MemorySchedule : public Pass {
public:
    const char *Name() const override { return "MemorySchedule"; }
    void RunOnFunction(Function &function) const override;
};

}  // namespace minigraph
