#include "graphs.h"
#include "passes/assign_memory.h"
#include "passes/expand_function.h"
#include "passes/memory_schedule/memory_schedule.h"
#include "passes/memory_schedule/reader_tracker.h"
#include "passes/memory_schedule/ready_list.h"

using namespace minigraph;

TEST(ScheduleMemoryTest, OneChainEndsBeforeTheNextBegins) {
    const Function function =
        After<MemorySchedule>("input x 8 4\n input z 8 4\n a = exp x\n b = neg z\n output a\n output b");
    EXPECT_EQ(Outline(function), "load(x) exp store(a) load(z) neg store(b)");
}

TEST(ScheduleMemoryTest, SquaringATensorFreesIt) {
    const Function function =
        After<MemorySchedule>("input x 8 4\n input z 8 4\n a = mul x x\n b = neg z\n output a\n output b");
    EXPECT_EQ(Outline(function), "load(x) mul store(a) load(z) neg store(b)");
}

TEST(ScheduleMemoryTest, ATieGoesToTheOperationThatUnblocksMore) {
    const Function function = After<MemorySchedule>("input z 8 4\n input x 8 4\n a = exp x\n b = add a z\n output b");
    EXPECT_EQ(Outline(function), "load(x) exp load(z) add store(b)");
}

TEST(ScheduleMemoryTest, AReaderCountsOnceHoweverManyOperandsItHas) {
    const Function function = After<>("input x 8 4\n a = mul x x\n b = add a x");
    ReaderTracker readers(function);
    EXPECT_EQ(readers.CountPendingReaders(0), 2);
    readers.MarkIssued(1);
    EXPECT_EQ(readers.CountPendingReaders(0), 1);
    readers.MarkIssued(2);
    EXPECT_EQ(readers.CountPendingReaders(0), 0);
}

TEST(ScheduleMemoryTest, CountingUnblockedOperationsChangesNothing) {
    const Function function = After<>("input x 8 4\n input z 8 4\n a = mul x x\n b = add x z\n c = exp x");
    ReadyList list(function);
    EXPECT_EQ(list.CountUnblockedOps(0), 2);
    EXPECT_EQ(list.CountUnblockedOps(1), 0);
    list.MarkIssued(1);
    EXPECT_EQ(list.CountUnblockedOps(0), 3);
}

TEST(TestScheduleMemoryPass, AnEmptyFunctionStaysEmpty) { EXPECT_EQ(After<MemorySchedule>("").OpCount(), 0); }

TEST(TestScheduleMemoryPass, EveryOperationIsKeptAndFollowsItsInputs) {
    const Function function = After<ExpandFunction, MemorySchedule>(
        "input x 40 4\n input b 1 4\n s = add x b\n e = exp s\n m = mul e x\n y = sub m s\n output y");
    EXPECT_EQ(function.OpCount(), 5 * 6 + 1);
    std::vector<bool> written(function.tensors.size(), false);
    for (const Operation &op : function.operations) {
        for (TensorId input : op.inputs) EXPECT_TRUE(written[input]);
        if (op.output != kNone) written[op.output] = true;
    }
}

static int64_t MemoryForRows(const std::string &rows) {
    const std::string inputs = "input x " + rows + " 4\n input z " + rows + " 4\n";
    return After<ExpandFunction, MemorySchedule, AssignMemory>(inputs + "e = exp x\n y = add e z\n output y")
        .memoryBytes;
}

TEST(TestScheduleMemoryPass, MemoryDoesNotGrowWithTheRows) { EXPECT_EQ(MemoryForRows("80"), MemoryForRows("8")); }

// Too slow for every run.
TEST(TestScheduleMemoryPass, DISABLED_MemoryDoesNotGrowInALargeFunction) {
    EXPECT_EQ(MemoryForRows("2400"), MemoryForRows("8"));
}
