# What a record of the environment holds. Names are shell patterns.

variables:
  - ASCEND_*
  - ACL_*
  - ACLNN_*
  - ATB_*
  - HCCL_*
  - NPU_*
  - TILE_FWK_*
  - PYPTO_*
  - PTO_*
  - PYTORCH_*
  - TORCH_*
  - TRITON_*
  - OMP_*
  - MKL_*
  - OPENBLAS_*
  - FLAGS_*
  - INF_NAN_MODE_*
  - CLOSE_MATMUL_K_SHIFT
  - COMBINED_ENABLE
  - CPU_AFFINITY_CONF
  - LCCL_DETERMINISTIC
  - MULTI_STREAM_MEMORY_REUSE
  - TASK_QUEUE_ENABLE
  - SOC_VERSION
  - WORLD_SIZE
  - CUDA_VISIBLE_DEVICES
  - CUBLAS_WORKSPACE_CONFIG
  - NVIDIA_TF32_OVERRIDE
  - ASAN_OPTIONS
  - LSAN_OPTIONS
  - UBSAN_OPTIONS
  - VALGRIND_OPTS
  - CC
  - CXX
  - CFLAGS
  - CXXFLAGS
  - LDFLAGS
  - LD_LIBRARY_PATH
  - LD_PRELOAD
  - PYTHONHASHSEED
  - PYTHONMALLOC
  - PYTHONPATH

# A variable whose name matches this expression is left out, though the list above allows it.
secret_names: TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH|COOKIE|PRIVATE|SIGNATURE|KEY|(?:^|[_-])(?:PASS|PWD|AK|SK|PAT|SIG|DSN)(?:$|[_-])

# Where CANN's set_env.sh says the toolkit is, and where it lies by default under the Ascend folder.
cann_variables: [ASCEND_HOME_PATH, ASCEND_TOOLKIT_HOME, ASCEND_AICPU_PATH]
cann_folders: [cann, ascend-toolkit/latest, nnae/latest, nnrt/latest]
