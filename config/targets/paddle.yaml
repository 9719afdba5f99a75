description: A PaddlePaddle checkout, or a model that uses Paddle, for the debug flow.
detect: [paddle/phi, python/paddle]
needs_env: [CUDA_HOME, CUDA_VISIBLE_DEVICES, LD_LIBRARY_PATH, PYTHONPATH]

generated: [/.paddle-agent/]

debug:
  # For the observations alone. An empty value turns one off, as FLAGS_check_cuda_error must be during graph capture.
  switches:
    # CUDA reports a fault at some later call, unless each is checked.
    FLAGS_check_cuda_error: 1
    FLAGS_use_system_allocator: 1
    CUDA_LAUNCH_BLOCKING: 1
    # Level 1 logs every operator that makes Inf or NaN and goes on, so the failure stays the same.
    FLAGS_check_nan_inf: 1
    FLAGS_check_nan_inf_level: 1
    FLAGS_call_stack_level: 2
  # Python loads copies of these, under build/python/paddle/ or from the installed wheel.
  libraries:
    - build/paddle/phi/libphi*.so
    - build/paddle/common/libcommon.so
    - build/paddle/fluid/pybind/libpaddle.so
  report_to: .paddle-agent/debug-analysis
  logs_to: .paddle-agent/debug-logs
