# The optimiser's tests that do not need effcee, linked against a finished build in SPIRV_BUILD.
cmake_minimum_required(VERSION 3.20)
project(opt_tests CXX)
find_package(GTest REQUIRED)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/..)
set(tests
    constant_manager_test constants_test control_dependence dataflow decoration_manager_test
    dominator_tree/common_dominators feature_manager_test function_test instruction_list_test ir_loader_test
    module_test pass_remove_duplicates_test pass_utils propagator_test types_test)
list(TRANSFORM tests REPLACE "(.+)" "${root}/test/opt/\\1.cpp")

add_executable(opt_tests ${tests})
target_include_directories(opt_tests PRIVATE ${root} ${root}/include ${root}/test ${SPIRV_BUILD})
# These must match the library's, or its classes would have another layout here.
target_compile_definitions(opt_tests PRIVATE NDEBUG SPIRV_TIMER_ENABLED SPIRV_LINUX)
target_compile_options(opt_tests PRIVATE -fno-rtti)
target_link_libraries(opt_tests PRIVATE
    ${SPIRV_BUILD}/source/opt/libSPIRV-Tools-opt.a ${SPIRV_BUILD}/source/libSPIRV-Tools.a GTest::gmock GTest::gtest_main)
