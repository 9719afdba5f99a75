description: A PyPTO checkout or, for pass-survey, an installed PyPTO.
detect: [build_ci.py, framework/src/passes]
# What `init` proposes as corpus.files. The other models need an NPU.
test_inputs: ["examples/0*/**/*.py", models/arctic/test_sum_lstm.py]

tools: [cmake, c++]
# Without ASCEND_HOME_PATH, PyPTO builds for the simulator, and does not say so.
needs_env: [ASCEND_HOME_PATH, ASCEND_OPP_PATH, ASCEND_AICPU_PATH, PYPTO_THIRD_PARTY_PATH, PYPTO_BUILD_EXT_ARGS,
            PTO_TILE_LIB_CODE_PATH, TILEFWK_CONFIG_PATH, TILE_FWK_DEVICE_ID, CC, CXX, CFLAGS, CXXFLAGS, LDFLAGS,
            LD_LIBRARY_PATH, PYTHONPATH]
# setuptools lays out its source archive in /pypto-VERSION/, and a killed build leaves that behind.
generated: [/build/, /build_out/, /build_dir.json, /output/, /logs/, "/pypto-[0-9]*/"]

build:
  command: ["{{ params.python }}", build_ci.py, -f=python3, --build_type, "{{ build_type }}", --disable_auto_execute,
            "-j={{ jobs }}"]
  product: build_out/pypto*.whl
  # Each build gets a folder of its own, and the user's Python environment stays as it was.
  install: ["{{ params.python }}", -m, pip, install, --no-deps, --no-index, --no-compile, --disable-pip-version-check,
            --target, "{{ install_dir }}", "{{ product }}"]

tests:
  command: ["{{ params.python }}", build_ci.py, -f=cpp, "{{ '-u' if filter == '*' else '-u=' ~ filter }}", "-j={{ jobs }}"]
  files: [framework/tests/ut/]

workload:
  command: ["{{ params.python }}", "{{ script }}", "{{ args }}"]
  env:
    PYTHONPATH: "{{ [install_dir, env.get('PYTHONPATH')] | select | join(':') }}"
    ASCEND_GLOBAL_LOG_LEVEL: 1
    ASCEND_PROCESS_LOG_PATH: "{{ logs }}"
    # PyPTO deletes all but ten log files otherwise.
    ASCEND_HOST_LOG_FILE_NUM: 1000
    # Either of these, if inherited, would hide the timings.
    ASCEND_MODULE_LOG_LEVEL: ""
    ASCEND_SLOG_PRINT_TO_STDOUT: ""
    TILE_FWK_OUTPUT_DIR: "{{ output }}"
    PYPTO_HOME: "{{ output }}"

output:
  # PYPTO_HOME's records of the run, and the simulator's traces.
  ignore: [/run/, CostModelSimulationOutput/]
  # The time, the process and the host, in the name of each compile's folder.
  patterns: ['output_\d{8}_\d{6}_\d+_\d+_[0-9A-Fa-f]{8}']

corpus:
  # The checkout's examples and models, without an NPU: each kernel is compiled as far as the Passes go.
  command:
    - "{{ params.python }}"
    - -c
    - |
      import os, runpy, sys, pypto
      pypto.set_host_options(compile_stage=pypto.CompStage.EXECUTE_GRAPH)
      sys.argv = sys.argv[1:]
      sys.path[0] = os.path.dirname(sys.argv[0])
      runpy.run_path(sys.argv[0], run_name="__main__")
    - "{{ script }}"
    - --run_mode=sim

profile:
  logging:
    - '^npu::tile_fwk::(Tilefwk(LogRecord|CheckLogLevel|SetLogAttr)|GetFormatBacktrace)$'
    - '^npu::tile_fwk::(LogManager|LogModuleManager|LogFuncInfo|DLogHandler|(Std|File|Line)?Logger|LoggerManager)::'
    # CANN's logger takes over where it is installed.
    - '^(Dlog(Record|VaList)\w*|CheckLogLevel)$'

report:
  copy_to: "{{ script_dir }}/logs"
