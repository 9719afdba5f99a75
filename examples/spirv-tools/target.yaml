description: SPIRV-Tools' spirv-opt, from Debian's source package. Copy this folder into it as passgate/.

tools: [cmake, ninja, c++, glslangValidator, spirv-val, spirv-as, spirv-dis]

build:
  command: [sh, -e, passgate/build.sh, "{{ build_type }}", "{{ build_dir }}", "{{ jobs }}"]
  install: install -D "$PASSGATE_BUILD_DIR/tools/spirv-opt" "$PASSGATE_INSTALL_DIR/bin/spirv-opt"

tests:
  command: [sh, -e, passgate/test.sh, "{{ build_dir }}", "{{ jobs }}"]
  files: [test/, passgate/]
  # The Pass's own suite needs effcee, which Debian lacks. test.sh builds the optimiser's tests that do not.
  filter: "*"

workload:
  command: |
    python3 passgate/shader.py "$PASSGATE_SIZE" > "$PASSGATE_OUTPUT/calls.comp"
    glslangValidator -V --quiet "$PASSGATE_OUTPUT/calls.comp" -o "$PASSGATE_OUTPUT/calls.spv"
    spirv-opt -O --skip-validation --time-report "$PASSGATE_OUTPUT/calls.spv" -o "$PASSGATE_OUTPUT/optimised.spv"
  inputs: [passgate/shader.py, passgate/corpus.sh]
  size: 4000
  env:
    PATH: "{{ [install_dir and install_dir ~ '/bin', env.PATH] | select | join(':') }}"

timings:
  reader: spirv-opt

output:
  files: [optimised.spv]

corpus:
  files: [test/fuzzers/corpora/spv/*.spv]
  generate: [sh, -e, passgate/disassemble.sh, "{{ seed }}"]
  command: [sh, -e, passgate/corpus.sh, "{{ script }}", "{{ output }}"]

profile:
  debug_size: 500
