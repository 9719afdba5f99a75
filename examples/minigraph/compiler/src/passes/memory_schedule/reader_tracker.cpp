#include "passes/memory_schedule/reader_tracker.h"

namespace minigraph {

ReaderTracker::ReaderTracker(const Function &function) : function_(function) {
    for (OpId id = 0; id < function.OpCount(); ++id) pending_.insert(id);
}

void ReaderTracker::MarkIssued(OpId id) { pending_.erase(id); }

int ReaderTracker::CountPendingReaders(TensorId tensor) const {
    int readers = 0;
    for (OpId id : pending_) {
        for (TensorId input : function_.operations[id].inputs) {
            if (input != tensor) continue;
            ++readers;
            break;
        }
    }
    return readers;
}

}  // namespace minigraph
