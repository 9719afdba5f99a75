#include "graphs.h"
#include "passes/assign_memory.h"

using namespace minigraph;

constexpr int kTileBytes = 8 * 4 * 4;

TEST(AssignMemoryTest, AChainNeedsOneBuffer) {
    EXPECT_EQ(After<AssignMemory>("input x 8 4\n a = exp x\n b = neg a\n output b").memoryBytes, kTileBytes);
}

TEST(AssignMemoryTest, ALiveTensorIsNotOverwritten) {
    const Function function = After<AssignMemory>("input x 8 4\n a = exp x\n b = add a x\n output b");
    EXPECT_TRUE(function.tensors[0].address != function.tensors[1].address);
    EXPECT_EQ(function.memoryBytes, 2 * kTileBytes);
}

TEST(AssignMemoryTest, AnOperandGivenTwiceIsFreedOnce) {
    const Function function = After<AssignMemory>("input x 8 4\n a = mul x x\n input z 8 4\n b = add a z\n output b");
    EXPECT_TRUE(function.tensors[1].address != function.tensors[2].address);
}
