#include "passes/fold_scale.h"

namespace minigraph {

void FoldScale::RunOnFunction(Function &function) const {
    std::vector<const Operation *> scaleOf(function.tensors.size(), nullptr);
    for (Operation &op : function.operations) {
        for (TensorId &input : op.inputs) {
            const Operation *scale = scaleOf[input];
            if (scale == nullptr || (op.opcode != Opcode::Scale && scale->factor != 1)) continue;
            op.factor *= scale->factor;
            input = scale->inputs.front();
        }
        if (op.opcode == Opcode::Scale) scaleOf[op.output] = &op;
    }
}

}  // namespace minigraph
