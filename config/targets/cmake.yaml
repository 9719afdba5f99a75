description: A CMake project with an install target, and gtest programs that CTest knows.
detect: [CMakeLists.txt]

tools: [cmake, ctest, c++]
needs_env: [CC, CXX, CFLAGS, CXXFLAGS, LDFLAGS, CMAKE_PREFIX_PATH, CMAKE_TOOLCHAIN_FILE, LD_LIBRARY_PATH]

build:
  command: |
    cmake -S . -B "$PASSGATE_BUILD_DIR" -DCMAKE_BUILD_TYPE="$PASSGATE_BUILD_TYPE"
    cmake --build "$PASSGATE_BUILD_DIR" --parallel "$PASSGATE_JOBS"
  install: cmake --install "$PASSGATE_BUILD_DIR" --prefix "$PASSGATE_INSTALL_DIR"
  trial: 30s

tests:
  # gtest programs read $GTEST_FILTER, which passgate sets. --verbose lets their own text through, to be counted.
  command: |
    cmake -S . -B "$PASSGATE_BUILD_DIR" -DCMAKE_BUILD_TYPE="$PASSGATE_BUILD_TYPE"
    cmake --build "$PASSGATE_BUILD_DIR" --parallel "$PASSGATE_JOBS"
    cd "$PASSGATE_BUILD_DIR" && ctest --verbose

workload:
  # Name your program here. This build's bin/ comes first on PATH. For example:
  # command: [mycompiler, "{{ script }}", -o, "{{ output }}/program"]
  env:
    PATH: "{{ [install_dir and install_dir ~ '/bin', env.PATH] | select | join(':') }}"
    # CMake installs into lib64 on Fedora, openEuler and their kin.
    LD_LIBRARY_PATH: >-
      {{ [install_dir and install_dir ~ '/lib', install_dir and install_dir ~ '/lib64', env.get('LD_LIBRARY_PATH')]
      | select | join(':') }}
