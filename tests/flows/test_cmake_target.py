"""The cmake target as it ships, with real gtest under CTest."""

from pathlib import Path

import pytest

CMAKE = """
cmake_minimum_required(VERSION 3.16)
project(tiny CXX)
add_library(passes SHARED src/passes.cpp src/driver.cpp)
target_compile_options(passes PRIVATE -fno-optimize-sibling-calls)
add_executable(tiny src/main.cpp)
target_link_libraries(tiny passes)
install(TARGETS tiny passes)
if(CMAKE_BUILD_TYPE STREQUAL Debug)
  return()  # the tests run in Release, and gtest is slow to compile
endif()
find_package(GTest REQUIRED)
add_executable(tests tests/test_slow.cpp)
target_compile_options(tests PRIVATE -O0)
target_link_libraries(tests passes GTest::gtest_main)
enable_testing()
gtest_discover_tests(tests)
"""
TESTS = """
#include <gtest/gtest.h>
#include "../src/passes.h"
TEST(TestSlowPass, Triples) { Graph g{1, 5}; Slow().RunOnFunction(g); EXPECT_EQ(g.checksum, 15); }
TEST(TestSlowPass, Skips) { GTEST_SKIP(); }
"""


@pytest.mark.skipif(not Path("/usr/include/gtest/gtest.h").exists(), reason="needs gtest")
def test_a_run_completes(fresh):
    fresh.write("CMakeLists.txt", CMAKE)
    fresh.write("tests/test_slow.cpp", TESTS)
    fresh.write(
        "passgate.yaml",
        """
        target: cmake
        pass: Slow
        workload:
          command: [tiny, input.txt, 10, "{{ output }}/checksum"]
          env: {ANOTHER: variable}
        goal: {gain: 50%}
        corpus: {mutations: 0}
        """,
    )
    fresh("start", "pass-perf", "--set", "measure.pairs=6", code=4)
    assert fresh.facts("baseline")["loaded"] == ["bin/tiny", "lib/libpasses.so"]
    assert (fresh.facts("tests-baseline")["passed"], fresh.facts("tests-baseline")["not_run"]) == (1, 1)
    fresh.open_edit()
    fresh.speed_up()
    fresh.judge(0)


def test_a_build_with_no_build_type_is_not_timed(fresh):
    fresh.write("CMakeLists.txt", CMAKE.partition("if(")[0])
    build = 'cmake -S . -B "$PASSGATE_BUILD_DIR" && cmake --build "$PASSGATE_BUILD_DIR"'
    fresh.write("passgate.yaml", "{target: cmake, pass: Slow, workload: {command: [tiny, input.txt, 10, /dev/null]}}")
    status = fresh("start", "pass-perf", "--set", f"build.command={build}", "--json", code=3).json
    assert "3 of 3 source files compiled without -O" in status["reasons"][0]["message"]
