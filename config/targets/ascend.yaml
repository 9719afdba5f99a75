description: A model on an Ascend NPU, for triage with CANN's tools. Set `program`, and a golden side.
needs_env: [ASCEND_HOME_PATH, ASCEND_TOOLKIT_HOME, ASCEND_OPP_PATH, ASCEND_CUSTOM_OPP_PATH, ASCEND_AICPU_PATH,
            ASCEND_RT_VISIBLE_DEVICES, LD_LIBRARY_PATH, PYTHONPATH]

sanitize:
  command: [mssanitizer, --tool=memcheck, --leak-check=yes,
            "{{ '--kernel-name=' ~ params.sanitize.kernel if params.sanitize.kernel else none }}",
            --, "{{ params.program }}"]
  env:
    # PyTorch's memory pool would make every address look legal.
    PYTORCH_NO_NPU_MEMORY_CACHING: 1
    TRITON_ENABLE_SANITIZER: 1
    TRITON_ALWAYS_COMPILE: 1

overflow:
  # Without capture.enabled, the program gives $PASSGATE_MSPROBE_CONFIG to msprobe's PrecisionDebugger.
  command: ["{{ params.program }}"]

profile:
  command: [msprof, "--output={{ profile }}", --task-time=l1, "{{ params.program }}"]
