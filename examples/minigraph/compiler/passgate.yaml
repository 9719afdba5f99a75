target: cmake
pass: MemorySchedule

workload:
  command: [minigraph, "{{ script }}", --size, "{{ size }}", -o, "{{ output }}/program.txt"]
  script: workloads/model.mg
  size: 30
  env:
    ASCEND_GLOBAL_LOG_LEVEL: 1
    ASCEND_PROCESS_LOG_PATH: "{{ logs }}"

output:
  files: [program.txt]

# Fewer than by default, to keep the demo short.
corpus:
  mutations: 300

tests:
  command: |
    cmake -S . -B "$PASSGATE_BUILD_DIR" -DCMAKE_BUILD_TYPE="$PASSGATE_BUILD_TYPE"
    cmake --build "$PASSGATE_BUILD_DIR" --parallel "$PASSGATE_JOBS" --target minigraph_tests
    "$PASSGATE_BUILD_DIR/minigraph_tests" --gtest_filter="$PASSGATE_FILTER"

profile:
  debug_size: 16

measure:
  pairs: 6
