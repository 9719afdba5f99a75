#include "passes/codegen_preproc.h"

namespace minigraph {
namespace {

enum class Pipe { In, Vector, Out };

Pipe PipeOf(const Operation &op) {
    return op.opcode == Opcode::Load ? Pipe::In : op.opcode == Opcode::Store ? Pipe::Out : Pipe::Vector;
}

}  // namespace

void CodegenPreproc::RunOnFunction(Function &function) const {
    std::vector<OpId> writer(function.tensors.size(), kNone);
    for (OpId id = 0; id < function.OpCount(); ++id) {
        Operation &op = function.operations[id];
        for (TensorId input : op.inputs) {
            const OpId source = writer[input];
            if (PipeOf(function.operations[source]) != PipeOf(op)) op.waitsFor = std::max(op.waitsFor, source);
        }
        if (op.output != kNone) writer[op.output] = id;
    }
}

}  // namespace minigraph
