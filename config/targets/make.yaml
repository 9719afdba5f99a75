description: A C or C++ project that make builds, perhaps after ./configure. It may build in its own tree.
detect: ["Makefile|makefile|GNUmakefile|configure"]

tools: [make]
needs_env: [CC, CXX, CFLAGS, CXXFLAGS, CPPFLAGS, LDFLAGS, LD_LIBRARY_PATH]

build:
  # What make writes in the copy is the installation, at the same paths.
  where: copy
  add_flags: true
  command: |
    if [ -x configure ] && ! [ -f .configured.status ]; then ./configure; touch .configured.status; fi
    make -j "$PASSGATE_JOBS"
  trial: 30s

tests:
  build_first: true
  command: make check
  runner: other
  exit_code: true

workload:
  # Name your program here. For example: command: ["{{ install_dir }}/mycc", "{{ script }}"]
  env:
    PATH: "{{ install_dir ~ ':' ~ install_dir ~ '/bin:' ~ install_dir ~ '/src:' if install_dir else '' }}{{ env.PATH }}"
    LD_LIBRARY_PATH: "{{ [install_dir, install_dir and install_dir ~ '/lib', env.get('LD_LIBRARY_PATH')] | select | join(':') }}"

timings:
  reader: function
