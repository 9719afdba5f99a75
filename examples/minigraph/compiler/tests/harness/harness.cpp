#include "harness.h"

#include <fnmatch.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <vector>

namespace harness {
namespace {

enum class Outcome { Passed, Skipped, Failed };

struct Test {
    std::string fullName;
    void (*body)();
    Outcome outcome = Outcome::Passed;
};

struct Suite {
    std::string name;
    std::vector<Test> tests;
};

Test *running = nullptr;

std::vector<Suite> &Suites() {
    static std::vector<Suite> suites;
    return suites;
}

long Milliseconds() { return std::clock() / (CLOCKS_PER_SEC / 1000); }

std::string Count(size_t count, const char *noun, const char *plural = "s") {
    return std::to_string(count) + " " + noun + (count == 1 ? "" : plural);
}

bool MatchesAny(const std::string &patterns, const std::string &name) {
    const size_t colon = patterns.find(':');
    if (fnmatch(patterns.substr(0, colon).c_str(), name.c_str(), 0) == 0) return true;
    return colon != std::string::npos && MatchesAny(patterns.substr(colon + 1), name);
}

// A filter is WANTED[-UNWANTED], each a list of patterns joined by colons.
bool Matches(const std::string &filter, const std::string &name) {
    const size_t dash = filter.find('-');
    if (dash != std::string::npos && MatchesAny(filter.substr(dash + 1), name)) return false;
    return dash == 0 || MatchesAny(filter.substr(0, dash), name);
}

struct Selection {
    std::vector<Suite> suites;
    size_t tests = 0;
    size_t disabled = 0;
};

Selection Select(const std::string &filter, bool alsoDisabled) {
    Selection selection;
    for (const Suite &suite : Suites()) {
        Suite chosen{suite.name, {}};
        for (const Test &test : suite.tests) {
            if (!Matches(filter, test.fullName)) continue;
            if (!alsoDisabled && MatchesAny("DISABLED_*:*.DISABLED_*", test.fullName)) {
                ++selection.disabled;
            } else {
                chosen.tests.push_back(test);
            }
        }
        selection.tests += chosen.tests.size();
        if (!chosen.tests.empty()) selection.suites.push_back(chosen);
    }
    return selection;
}

const char *Label(Outcome outcome) {
    return outcome == Outcome::Passed ? "[       OK ]" : outcome == Outcome::Skipped ? "[  SKIPPED ]" : "[  FAILED  ]";
}

void RunTest(Test &test) {
    std::printf("[ RUN      ] %s\n", test.fullName.c_str());
    running = &test;
    const long start = Milliseconds();
    try {
        test.body();
    } catch (const std::exception &error) {
        std::printf("unknown file: Failure\nUncaught exception: %s\n", error.what());
        test.outcome = Outcome::Failed;
    }
    std::printf("%s %s (%ld ms)\n", Label(test.outcome), test.fullName.c_str(), Milliseconds() - start);
}

void RunSuite(Suite &suite) {
    const std::string title = Count(suite.tests.size(), "test") + " from " + suite.name;
    std::printf("[----------] %s\n", title.c_str());
    const long start = Milliseconds();
    for (Test &test : suite.tests) RunTest(test);
    std::printf("[----------] %s (%ld ms total)\n\n", title.c_str(), Milliseconds() - start);
}

std::vector<std::string> NamesWith(Outcome outcome, const Selection &selection) {
    std::vector<std::string> names;
    for (const Suite &suite : selection.suites) {
        for (const Test &test : suite.tests) {
            if (test.outcome == outcome) names.push_back(test.fullName);
        }
    }
    return names;
}

int Summarise(const Selection &selection) {
    std::printf("[  PASSED  ] %s.\n", Count(NamesWith(Outcome::Passed, selection).size(), "test").c_str());
    for (Outcome outcome : {Outcome::Skipped, Outcome::Failed}) {
        const std::vector<std::string> names = NamesWith(outcome, selection);
        if (!names.empty()) std::printf("%s %s, listed below:\n", Label(outcome), Count(names.size(), "test").c_str());
        for (const std::string &name : names) std::printf("%s %s\n", Label(outcome), name.c_str());
    }
    const size_t failed = NamesWith(Outcome::Failed, selection).size();
    if (failed > 0) std::printf("\n %s\n", Count(failed, "FAILED TEST", "S").c_str());
    if (selection.disabled > 0) {
        std::printf("\n  YOU HAVE %s\n\n", Count(selection.disabled, "DISABLED TEST", "S").c_str());
    }
    return failed > 0 ? 1 : 0;
}

int Run(Selection selection) {
    const std::string title = Count(selection.tests, "test") + " from " + Count(selection.suites.size(), "test suite");
    std::printf("[==========] Running %s.\n", title.c_str());
    const long start = Milliseconds();
    for (Suite &suite : selection.suites) RunSuite(suite);
    std::printf("[==========] %s ran. (%ld ms total)\n", title.c_str(), Milliseconds() - start);
    return Summarise(selection);
}

int List(const Selection &selection) {
    for (const Suite &suite : selection.suites) {
        std::printf("%s.\n", suite.name.c_str());
        for (const Test &test : suite.tests) std::printf("  %s\n", test.fullName.c_str() + suite.name.size() + 1);
    }
    return 0;
}

}  // namespace

bool Register(const char *suite, const char *name, void (*body)()) {
    if (Suites().empty() || Suites().back().name != suite) Suites().push_back({suite, {}});
    Suites().back().tests.push_back({std::string(suite) + "." + name, body});
    return true;
}

void Skip(const char *file, int line, const char *reason) {
    std::printf("%s:%d: Skipped\n%s\n", file, line, reason);
    if (running->outcome != Outcome::Failed) running->outcome = Outcome::Skipped;
}

void ExpectEqual(const char *file, int line, const char *expression, const std::string &actual,
                 const std::string &expected) {
    if (actual == expected) return;
    std::printf("%s:%d: Failure\nValue of: %s\n  Actual: %s\nExpected: %s\n", file, line, expression, actual.c_str(),
                expected.c_str());
    running->outcome = Outcome::Failed;
}

void ExpectEqual(const char *file, int line, const char *expression, long long actual, long long expected) {
    ExpectEqual(file, line, expression, std::to_string(actual), std::to_string(expected));
}

}  // namespace harness

int main(int argc, char **argv) {
    // A test that crashes must leave its name behind.
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    const std::string filterFlag = "--gtest_filter=";
    const char *inherited = std::getenv("GTEST_FILTER");
    std::string filter = inherited != nullptr ? inherited : "*";
    bool list = false;
    bool alsoDisabled = false;
    for (int i = 1; i < argc; ++i) {
        const std::string argument = argv[i];
        if (argument.rfind(filterFlag, 0) == 0) filter = argument.substr(filterFlag.size());
        if (argument == "--gtest_list_tests") list = true;
        if (argument == "--gtest_also_run_disabled_tests") alsoDisabled = true;
    }
    if (list) return harness::List(harness::Select(filter, true));
    if (filter != "*") std::printf("Note: Google Test filter = %s\n", filter.c_str());
    return harness::Run(harness::Select(filter, alsoDisabled));
}
