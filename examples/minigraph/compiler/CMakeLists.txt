cmake_minimum_required(VERSION 3.16)
project(minigraph LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra)

# The library and the tests share these objects, so that testing a build compiles only the tests.
add_library(minigraph_objects OBJECT
    src/driver/compile.cpp
    src/ir/graph.cpp
    src/ir/parser.cpp
    src/ir/printer.cpp
    src/passes/assign_memory.cpp
    src/passes/codegen_preproc.cpp
    src/passes/common_operation_eliminate.cpp
    src/passes/dead_operation_eliminate.cpp
    src/passes/expand_function.cpp
    src/passes/fold_scale.cpp
    src/passes/memory_schedule/memory_schedule.cpp
    src/passes/memory_schedule/reader_tracker.cpp
    src/passes/memory_schedule/ready_list.cpp
    src/passes/pass_manager.cpp
    src/support/log.cpp
    src/support/timer.cpp)
target_include_directories(minigraph_objects PUBLIC src)
target_precompile_headers(minigraph_objects PRIVATE <map> <set> <string> <vector>)

add_library(minigraph SHARED)
target_link_libraries(minigraph PUBLIC minigraph_objects)
set_target_properties(minigraph PROPERTIES LIBRARY_OUTPUT_DIRECTORY lib)

add_executable(minigraph_program src/driver/main.cpp)
target_link_libraries(minigraph_program PRIVATE minigraph)
set_target_properties(minigraph_program PROPERTIES
    OUTPUT_NAME minigraph
    RUNTIME_OUTPUT_DIRECTORY bin
    INSTALL_RPATH "$ORIGIN/../lib"
    BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS minigraph minigraph_program LIBRARY DESTINATION lib RUNTIME DESTINATION bin)

add_executable(minigraph_tests EXCLUDE_FROM_ALL
    tests/harness/harness.cpp
    tests/test_assign_memory.cpp
    tests/test_expand_function.cpp
    tests/test_parser.cpp
    tests/test_schedule_memory.cpp
    tests/test_simplify.cpp)
target_link_libraries(minigraph_tests PRIVATE minigraph_objects)
# The tests' own code is never hot, and compiles in half the time unoptimised.
target_compile_options(minigraph_tests PRIVATE -O0)

enable_testing()
add_test(NAME minigraph_tests COMMAND minigraph_tests)
