#include "graphs.h"
#include "passes/expand_function.h"

using namespace minigraph;

TEST(ExpandFunctionTest, EachTileGetsEveryOperation) {
    const Function function = After<ExpandFunction>("input x 16 4\n y = exp x\n output y");
    EXPECT_EQ(Outline(function), "load(x) exp store(y) load(x) exp store(y)");
    EXPECT_EQ(function.operations[3].firstRow, 8);
    EXPECT_EQ(function.operations[4].inputs[0], function.operations[3].output);
}

TEST(ExpandFunctionTest, TheLastTileMayBeShort) {
    const Function function = After<ExpandFunction>("input x 11 4\n output x");
    EXPECT_EQ(function.tensors[0].rows, 8);
    EXPECT_EQ(function.tensors[1].rows, 3);
}

TEST(ExpandFunctionTest, AllTilesShareAOneRowOperand) {
    const Function function = After<ExpandFunction>("input b 1 4\n input x 16 4\n y = add x b");
    EXPECT_EQ(Outline(function), "load(b) load(x) add load(x) add");
    EXPECT_EQ(function.operations[4].inputs[1], function.operations[0].output);
}
