#pragma once

namespace minigraph {

// Wall-clock time since construction.
class Stopwatch {
public:
    Stopwatch();
    long long Microseconds() const;

private:
    long long start_;
};

// Times one step of a Pass, and logs `[<Pass>] Step <name> cost <N> us` when its scope ends.
class StepTimer {
public:
    StepTimer(const char *pass, const char *step) : pass_(pass), step_(step) {}
    StepTimer(const StepTimer &) = delete;
    StepTimer &operator=(const StepTimer &) = delete;
    ~StepTimer();

private:
    const char *pass_;
    const char *step_;
    Stopwatch watch_;
};

}  // namespace minigraph
