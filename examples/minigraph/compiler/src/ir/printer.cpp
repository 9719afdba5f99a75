#include "ir/printer.h"

#include <cstdio>

namespace minigraph {
namespace {

std::string PrintTensor(const Function &function, TensorId id) {
    const int64_t address = function.tensors[id].address;
    return " t" + std::to_string(id) + (address == kNone ? "" : "@" + std::to_string(address));
}

std::string PrintOperation(const Function &function, const Operation &op) {
    std::string line = op.output == kNone ? " " : PrintTensor(function, op.output) + " = ";
    line += OpcodeName(op.opcode);
    for (TensorId input : op.inputs) line += PrintTensor(function, input);
    if (!op.argument.empty()) line += " " + op.argument + "[" + std::to_string(op.firstRow) + "]";
    if (op.opcode == Opcode::Scale) {
        char factor[32];
        std::snprintf(factor, sizeof factor, " %.9g", op.factor);
        line += factor;
    }
    if (op.waitsFor != kNone) line += " after " + std::to_string(op.waitsFor);
    return line;
}

}  // namespace

std::string Print(const Function &function) {
    std::string text = "function " + function.name + " memory " + std::to_string(function.memoryBytes) + "\n";
    for (OpId id = 0; id < function.OpCount(); ++id) {
        text += "  " + std::to_string(id) + ":" + PrintOperation(function, function.operations[id]) + "\n";
    }
    return text;
}

}  // namespace minigraph
