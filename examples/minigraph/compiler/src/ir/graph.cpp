#include "ir/graph.h"

namespace minigraph {

const char *OpcodeName(Opcode opcode) {
    switch (opcode) {
        case Opcode::Load: return "load";
        case Opcode::Store: return "store";
        case Opcode::Add: return "add";
        case Opcode::Sub: return "sub";
        case Opcode::Mul: return "mul";
        case Opcode::Max: return "max";
        case Opcode::Exp: return "exp";
        case Opcode::Neg: return "neg";
        case Opcode::Scale: return "scale";
    }
    return "unknown";
}

bool Operation::Reads(TensorId tensor) const {
    for (TensorId input : inputs) {
        if (input == tensor) return true;
    }
    return false;
}

TensorId Function::AddTensor(int rows, int columns) {
    tensors.push_back({rows, columns});
    return static_cast<TensorId>(tensors.size()) - 1;
}

void Function::Reorder(const std::vector<OpId> &order) {
    std::vector<Operation> reordered(order.size());
    for (size_t i = 0; i < order.size(); ++i) reordered[i] = std::move(operations[order[i]]);
    operations = std::move(reordered);
}

}  // namespace minigraph
