#include "passes/expand_function.h"

#include "support/log.h"

namespace minigraph {
namespace {

constexpr int kTileRows = 8;

}  // namespace

void ExpandFunction::RunOnFunction(Function &function) const {
    Function tiled;
    tiled.name = function.name;
    int mostRows = 0;
    for (const Tensor &tensor : function.tensors) mostRows = std::max(mostRows, tensor.rows);

    // A one-row tensor gets a tile in the first round only, which every later round then shares.
    std::vector<TensorId> latestTile(function.tensors.size(), kNone);
    for (int firstRow = 0; firstRow < mostRows; firstRow += kTileRows) {
        for (const Operation &whole : function.operations) {
            const Tensor &shape = function.tensors[whole.output == kNone ? whole.inputs.front() : whole.output];
            if (firstRow >= shape.rows) continue;
            Operation &tile = tiled.operations.emplace_back(whole);
            if (!tile.argument.empty()) tile.firstRow = firstRow;
            for (TensorId &input : tile.inputs) input = latestTile[input];
            if (whole.output == kNone) continue;
            tile.output = tiled.AddTensor(std::min(kTileRows, shape.rows - firstRow), shape.columns);
            latestTile[whole.output] = tile.output;
        }
    }
    function = std::move(tiled);
    MINIGRAPH_LOG(Info, "PASS", "[%s.Function]:Function operation size is: %d after expansion.", Name(),
                  function.OpCount());
}

}  // namespace minigraph
