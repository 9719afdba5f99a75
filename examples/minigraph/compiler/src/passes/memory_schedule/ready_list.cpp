#include "passes/memory_schedule/ready_list.h"

namespace minigraph {

ReadyList::ReadyList(const Function &function) : successors_(function.OpCount()) {
    std::vector<OpId> writer(function.tensors.size(), kNone);
    for (OpId id = 0; id < function.OpCount(); ++id) {
        const Operation &op = function.operations[id];
        for (TensorId input : op.inputs) {
            successors_[writer[input]].push_back(id);
            ++missingInputs_[id];
        }
        if (op.inputs.empty()) ready_.insert(id);
        if (op.output != kNone) writer[op.output] = id;
    }
}

void ReadyList::MarkIssued(OpId id) {
    ready_.erase(id);
    for (OpId successor : successors_[id]) {
        if (--missingInputs_.at(successor) > 0) continue;
        missingInputs_.erase(successor);
        ready_.insert(successor);
    }
}

int ReadyList::CountUnblockedOps(OpId id) const {
    // This is only a trial, so the real counts must stay as they are.
    std::map<OpId, int> missing = missingInputs_;
    int unblocked = 0;
    for (OpId successor : successors_[id]) {
        if (--missing.at(successor) == 0) ++unblocked;
    }
    return unblocked;
}

}  // namespace minigraph
