description: A PyPTO checkout or, for pass-survey, an installed PyPTO.
detect: [build_ci.py, framework/src/passes]

tools: [cmake, c++]
generated: [/build/, /build_out/, /build_dir.json, /output/, /logs/]

build:
  command: ["{{ params.python }}", build_ci.py, -f=python3, --build_type, "{{ build_type }}", --disable_auto_execute]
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

report:
  copy_to: "{{ script_dir }}/logs"
