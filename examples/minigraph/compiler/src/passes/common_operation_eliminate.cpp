#include "passes/common_operation_eliminate.h"

#include <map>
#include <tuple>

namespace minigraph {
namespace {

using ValueKey = std::tuple<Opcode, TensorId, TensorId, double>;

ValueKey KeyOf(const Operation &op) {
    TensorId first = op.inputs.front();
    TensorId second = op.inputs.back();
    const bool commutes = op.opcode == Opcode::Add || op.opcode == Opcode::Mul;
    if (commutes && second < first) std::swap(first, second);
    return {op.opcode, first, second, op.factor};
}

}  // namespace

void CommonOperationEliminate::RunOnFunction(Function &function) const {
    std::map<ValueKey, TensorId> values;
    std::vector<TensorId> replacement(function.tensors.size(), kNone);
    std::vector<OpId> kept;
    for (OpId id = 0; id < function.OpCount(); ++id) {
        Operation &op = function.operations[id];
        for (TensorId &input : op.inputs) {
            if (replacement[input] != kNone) input = replacement[input];
        }
        if (op.opcode != Opcode::Load && op.opcode != Opcode::Store) {
            const auto [value, isNew] = values.emplace(KeyOf(op), op.output);
            if (!isNew) {
                replacement[op.output] = value->second;
                continue;
            }
        }
        kept.push_back(id);
    }
    function.Reorder(kept);
}

}  // namespace minigraph
