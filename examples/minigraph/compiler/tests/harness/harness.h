// A test harness with GoogleTest's macros, filter and text output, so that the tests need no other library.
#pragma once

#include <string>

namespace harness {

bool Register(const char *suite, const char *name, void (*body)());
void Skip(const char *file, int line, const char *reason);
void ExpectEqual(const char *file, int line, const char *expression, const std::string &actual,
                 const std::string &expected);
void ExpectEqual(const char *file, int line, const char *expression, long long actual, long long expected);

}  // namespace harness

// A suite or name that starts with DISABLED_ runs only with --gtest_also_run_disabled_tests.
#define TEST(suite, name)                                                                             \
    static void suite##_##name();                                                                     \
    static const bool suite##_##name##_registered = harness::Register(#suite, #name, suite##_##name); \
    static void suite##_##name()

#define EXPECT_EQ(actual, expected) harness::ExpectEqual(__FILE__, __LINE__, #actual, (actual), (expected))
#define EXPECT_TRUE(condition) harness::ExpectEqual(__FILE__, __LINE__, #condition, (condition) ? 1 : 0, 1)
#define SKIP_TEST(reason) return harness::Skip(__FILE__, __LINE__, (reason))
