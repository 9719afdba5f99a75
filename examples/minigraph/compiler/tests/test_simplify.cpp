#include "graphs.h"
#include "passes/common_operation_eliminate.h"
#include "passes/dead_operation_eliminate.h"
#include "passes/fold_scale.h"

using namespace minigraph;

TEST(TestFoldScale, AChainBecomesOneScale) {
    const Function function = After<FoldScale>("input x 8 4\n a = scale x 2\n b = scale a 3\n c = scale b 4");
    EXPECT_TRUE(function.operations[3].factor == 24);
    EXPECT_EQ(function.operations[3].inputs[0], function.operations[0].output);
}

TEST(TestFoldScale, FactorsThatCancelAreBypassed) {
    const Function function = After<FoldScale>("input x 8 4\n a = scale x 2\n b = scale a 0.5\n output b");
    EXPECT_EQ(function.operations[3].inputs[0], function.operations[0].output);
}

TEST(CommonOperationEliminateTest, SwappedOperandsOfASumAreOneValue) {
    const Function function =
        After<CommonOperationEliminate>("input x 8 4\n input y 8 4\n a = add x y\n b = add y x\n output b");
    EXPECT_EQ(Outline(function), "load(x) load(y) add store(b)");
    EXPECT_EQ(function.operations[3].inputs[0], function.operations[2].output);
}

TEST(CommonOperationEliminateTest, DifferentValuesStay) {
    const Function function = After<CommonOperationEliminate>(
        "input x 8 4\n input y 8 4\n a = sub x y\n b = sub y x\n c = scale x 2\n d = scale x 3");
    EXPECT_EQ(Outline(function), "load(x) load(y) sub sub scale scale");
}

TEST(DeadOperationEliminateTest, AnUnusedChainGoesWhole) {
    const Function function =
        After<DeadOperationEliminate>("input x 8 4\n input z 8 4\n a = add x z\n b = neg a\n y = exp x\n output y");
    EXPECT_EQ(Outline(function), "load(x) exp store(y)");
}
