# The chips that `passgate audit --soc` knows. A file given with --chips has the same form: see docs/reference/tools/audit.md.
#
# `like` starts from a chip above. `source` is where the entry's figures come from, and `sources` gives the
# exceptions. Buffers are per core. null means that no figure was found.

310B1:
  source: &platform CANN's platform files (hicann/runtime at 681ef7610df1, src/platform/platform_config)
  cube_cores: 1
  vector_cores: 1
  mhz: 1224
  l0a: 64 KiB
  l0b: 64 KiB
  l0c: 128 KiB
  l1: 1 MiB
  ub: 248 KiB
  l2: 4 MiB
  memory: 32 GiB
  bandwidth: null
  cube_types: [float16, int8, bfloat16, float32]
  simt: false
  sources:
    simt: &simt inferred from CANN's runtime manual, and from the chips that hicann/ops-nn has SIMT kernels for
310B4: {like: 310B1, source: *platform, mhz: 500, memory: null}

310P1:
  like: 310B1
  source: *platform
  cube_cores: 10
  vector_cores: 18
  mhz: 1060
  l0c: 256 KiB
  ub: 256 KiB
  l2: 16 MiB
  memory: 24 GB
  cube_types: [float16, int8]
  sources:
    vector_cores: &combined one in each AI Core, plus the separate ones of CANN's platform files
310P3:
  like: 310P1
  source: *platform
  cube_cores: 8
  vector_cores: 15
  bandwidth: 204 GB/s
  sources:
    vector_cores: *combined
    bandwidth: press reports, less sure; half of the figure for the Atlas 300I Duo, which has two chips

910A:
  like: 310P1
  source: *platform
  cube_cores: 32
  vector_cores: 32
  mhz: 1000
  l2: 32 MiB
  memory: null
  sources: {vector_cores: *combined}

# Atlas A2
910B1:
  like: 310B1
  source: *platform
  cube_cores: 24
  vector_cores: 48
  mhz: 1850
  l1: 512 KiB
  ub: 192 KiB
  l2: 192 MiB
  memory: 64 GiB
  bandwidth: 1.6 TB/s
  sources:
    bandwidth: &simulator Huawei's simulator (Ascend/msmodeling at 84fec853d670), matched by memory and TFLOPS
910B2: {like: 910B1, source: *platform, mhz: 1800}
910B3: {like: 910B2, source: *platform, cube_cores: 20, vector_cores: 40}
910B4:
  like: 910B3
  source: *platform
  mhz: 1500
  l2: 96 MiB
  memory: 32 GiB
  bandwidth: 800 GB/s
  sources: {bandwidth: *simulator}

# Atlas A3, one die
"910_9362": {like: 910B3, source: *platform, mhz: 1500, l2: 168 MiB}
"910_9391": {like: 910B1, source: *platform}

950PR_9579:
  like: 910B1
  source: *platform
  cube_cores: 28
  vector_cores: 56
  mhz: 1650
  l0c: 256 KiB
  ub: 248 KiB
  l2: 128 MiB
  memory: 128 GiB
  bandwidth: 1.6 TB/s
  cube_types: [float16, int8, bfloat16, float32, float8]
  simt: true
  sources:
    simt: *simt
    bandwidth: press reports of the 950PR's launch, less sure
950PR_957b:
  like: 950PR_9579
  source: *platform
  l2: 112 MiB
  memory: 112 GiB
  bandwidth: 1.4 TB/s
  sources: {bandwidth: *simulator}
950DT_9591:
  like: 950PR_9579
  source: *platform
  cube_cores: 36
  vector_cores: 72
  mhz: 1800
  memory: 144 GiB
  bandwidth: null
