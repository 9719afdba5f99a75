#include "passes/dead_operation_eliminate.h"

namespace minigraph {

void DeadOperationEliminate::RunOnFunction(Function &function) const {
    std::vector<bool> needed(function.tensors.size(), false);
    std::vector<OpId> kept;
    for (OpId id = function.OpCount() - 1; id >= 0; --id) {
        const Operation &op = function.operations[id];
        if (op.opcode != Opcode::Store && !needed[op.output]) continue;
        for (TensorId input : op.inputs) needed[input] = true;
        kept.push_back(id);
    }
    function.Reorder({kept.rbegin(), kept.rend()});
}

}  // namespace minigraph
