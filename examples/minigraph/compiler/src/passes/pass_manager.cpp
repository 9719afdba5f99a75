#include "passes/pass_manager.h"

#include "passes/assign_memory.h"
#include "passes/codegen_preproc.h"
#include "passes/common_operation_eliminate.h"
#include "passes/dead_operation_eliminate.h"
#include "passes/expand_function.h"
#include "passes/fold_scale.h"
#include "passes/memory_schedule/memory_schedule.h"
#include "support/log.h"
#include "support/timer.h"

namespace minigraph {

void PassManager::Run(Function &function) const {
    RunPass(ExpandFunction(), function);
    RunPass(FoldScale(), function);
    RunPass(CommonOperationEliminate(), function);
    RunPass(DeadOperationEliminate(), function);
    RunPass(MemorySchedule(), function);
    RunPass(AssignMemory(), function);
    RunPass(CodegenPreproc(), function);
}

void PassManager::RunPass(const Pass &pass, Function &function) const {
    const char *name = pass.Name();
    MINIGRAPH_LOG(Info, "PASS", "[PassManager.Function]:Apply pass <%s> on function: %s.", name, function.name.c_str());
    const Stopwatch watch;
    try {
        if (disabledPass_ == name) {
            MINIGRAPH_LOG(Warn, "PASS", "[%s.Function]:Pass [%s] is skipped.", name, name);
        } else {
            pass.RunOnFunction(function);
        }
    } catch (...) {
        MINIGRAPH_LOG(Error, "PASS", "[PassManager.Function]:Run pass <%s> failed.", name);
        throw;
    }
    // As in PyPTO, a skipped Pass gets this line too, and two spaces enclose the program's empty name.
    MINIGRAPH_LOG(Info, "PASS", "[PassManager.Function]:The Runtime of pass %s for program  function %s is %lld us.",
                  name, function.name.c_str(), watch.Microseconds());
}

}  // namespace minigraph
