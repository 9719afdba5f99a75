#include "passes/assign_memory.h"

#include <map>

namespace minigraph {

void AssignMemory::RunOnFunction(Function &function) const {
    std::vector<OpId> lastReader(function.tensors.size(), kNone);
    for (OpId id = 0; id < function.OpCount(); ++id) {
        for (TensorId input : function.operations[id].inputs) lastReader[input] = id;
    }

    std::map<int64_t, std::vector<int64_t>> freeAddressesBySize;
    function.memoryBytes = 0;
    for (OpId id = 0; id < function.OpCount(); ++id) {
        const Operation &op = function.operations[id];
        // All arithmetic is element by element, so a result may overwrite an operand that dies here.
        for (TensorId input : op.inputs) {
            if (lastReader[input] != id) continue;
            lastReader[input] = kNone;  // an operand given twice is freed once
            freeAddressesBySize[function.tensors[input].Bytes()].push_back(function.tensors[input].address);
        }
        if (op.output == kNone) continue;
        Tensor &result = function.tensors[op.output];
        std::vector<int64_t> &freeAddresses = freeAddressesBySize[result.Bytes()];
        if (freeAddresses.empty()) {
            result.address = function.memoryBytes;
            function.memoryBytes += result.Bytes();
        } else {
            result.address = freeAddresses.back();
            freeAddresses.pop_back();
        }
    }
}

}  // namespace minigraph
