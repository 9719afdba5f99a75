#pragma once

#include <map>
#include <set>

#include "ir/graph.h"

namespace minigraph {

// The operations whose inputs have all been computed, while a function's operations are issued one by one.
class ReadyList {
public:
    explicit ReadyList(const Function &function);

    const std::set<OpId> &Ready() const { return ready_; }

    void MarkIssued(OpId id);

    // How many operations would become ready if this one were issued next.
    int CountUnblockedOps(OpId id) const;

private:
    std::vector<std::vector<OpId>> successors_;  // in order, with one entry per operand
    std::map<OpId, int> missingInputs_;          // of the operations that are still blocked
    std::set<OpId> ready_;
};

}  // namespace minigraph
