#include "passes/memory_schedule/memory_schedule.h"

#include "passes/memory_schedule/reader_tracker.h"
#include "passes/memory_schedule/ready_list.h"

namespace minigraph {

// A list scheduler's state, for one function.
class Scheduler {
public:
    explicit Scheduler(const Function &function) : function_(function), readyList_(function), readers_(function) {}

    std::vector<OpId> IssueAll();

private:
    OpId PickNext() const;
    int64_t LiveBytesAfter(const Operation &op) const;
    void Issue(OpId id);

    const Function &function_;
    ReadyList readyList_;
    ReaderTracker readers_;
    std::set<TensorId> live_;
};

std::vector<OpId> Scheduler::IssueAll() {
    std::vector<OpId> order;
    while (!readyList_.Ready().empty()) {
        order.push_back(PickNext());
        Issue(order.back());
    }
    return order;
}

OpId Scheduler::PickNext() const {
    OpId best = kNone;
    std::pair<int64_t, int> lowestCost;
    for (OpId id : readyList_.Ready()) {
        const std::pair cost(LiveBytesAfter(function_.operations[id]), -readyList_.CountUnblockedOps(id));
        if (best == kNone || cost < lowestCost) {
            best = id;
            lowestCost = cost;
        }
    }
    return best;
}

int64_t Scheduler::LiveBytesAfter(const Operation &op) const {
    int64_t bytes = op.output == kNone ? 0 : function_.tensors[op.output].Bytes();
    for (TensorId tensor : live_) {
        const int otherReaders = readers_.CountPendingReaders(tensor) - (op.Reads(tensor) ? 1 : 0);
        if (otherReaders > 0) bytes += function_.tensors[tensor].Bytes();
    }
    return bytes;
}

void Scheduler::Issue(OpId id) {
    const Operation &op = function_.operations[id];
    readyList_.MarkIssued(id);
    readers_.MarkIssued(id);
    for (TensorId input : op.inputs) {
        if (readers_.CountPendingReaders(input) == 0) live_.erase(input);
    }
    if (op.output != kNone) live_.insert(op.output);
}

void MemorySchedule::RunOnFunction(Function &function) const {
    const std::vector<OpId> order = Scheduler(function).IssueAll();
    function.Reorder(order);
}

}  // namespace minigraph
