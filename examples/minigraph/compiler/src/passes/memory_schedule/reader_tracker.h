#pragma once

#include <set>

#include "ir/graph.h"

namespace minigraph {

// Knows which tensors are still needed while a function's operations are issued one by one.
class ReaderTracker {
public:
    explicit ReaderTracker(const Function &function);

    void MarkIssued(OpId id);

    // How many operations that are not yet issued read this tensor.
    int CountPendingReaders(TensorId tensor) const;

private:
    const Function &function_;
    std::set<OpId> pending_;
};

}  // namespace minigraph
