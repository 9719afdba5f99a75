#include "support/timer.h"

#include <ctime>

#include "support/log.h"

namespace minigraph {
namespace {

long long MonotonicMicroseconds() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

}  // namespace

Stopwatch::Stopwatch() : start_(MonotonicMicroseconds()) {}

long long Stopwatch::Microseconds() const { return MonotonicMicroseconds() - start_; }

StepTimer::~StepTimer() {
    MINIGRAPH_LOG(Info, "PASS", "[%s.Function]:[%s] Step %s cost %lld us", pass_, pass_, step_, watch_.Microseconds());
}

}  // namespace minigraph
