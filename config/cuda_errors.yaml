# CUDA's error codes, with the name of each and what the runtime prints for it (checked against CUDA 12.9).
#   sticky: every later CUDA call of the process fails too.
#   common: other programs print the same words, so they count only on a line that speaks of CUDA or a GPU.
#   advice: entries of digest_advice.yaml.
1:
  name: cudaErrorInvalidValue
  prints: invalid argument
  common: true
  what: A call got a value out of range, such as a null pointer, a wrong size or too much shared memory.
  advice: [synchronise, boundaries]
2:
  name: cudaErrorMemoryAllocation
  prints: out of memory
  common: true
  what: The device has too little free memory.
  advice: [memory]
3:
  name: cudaErrorInitializationError
  prints: initialization error
  common: true
  what: CUDA could not start in this process. Most often it is a forked child of a process that had used CUDA.
  advice: [fork]
4:
  name: cudaErrorCudartUnloading
  prints: driver shutting down
  what: CUDA was called while the process was exiting, usually by a static object's destructor.
  advice: []
9:
  name: cudaErrorInvalidConfiguration
  prints: invalid configuration argument
  what: A kernel was launched with a grid or block that is empty or too large. An empty tensor makes a grid of size 0.
  advice: [empty-grid, synchronise, leftover]
35:
  name: cudaErrorInsufficientDriver
  prints: CUDA driver version is insufficient for CUDA runtime version
  what: The driver is missing, or older than the CUDA runtime.
  advice: [device]
46:
  name: cudaErrorDevicesUnavailable
  prints: busy or unavailable
  common: true
  what: The device is held by another process, or its compute mode forbids use.
  advice: [device]
98:
  name: cudaErrorInvalidDeviceFunction
  prints: invalid device function
  what: The kernel does not exist, or was not built for this GPU.
  advice: [architecture]
100:
  name: cudaErrorNoDevice
  prints: no CUDA-capable device is detected
  what: The process sees no GPU.
  advice: [device]
101:
  name: cudaErrorInvalidDevice
  prints: invalid device ordinal
  what: The device's number is not among those that the process sees.
  advice: [device]
209:
  name: cudaErrorNoKernelImageForDevice
  prints: no kernel image is available for execution on the device
  what: The build holds no code for this GPU's architecture.
  advice: [architecture]
222:
  name: cudaErrorUnsupportedPtxVersion
  prints: the provided PTX was compiled with an unsupported toolchain
  what: The code was built with a toolkit newer than the driver.
  advice: [device, architecture]
400:
  name: cudaErrorInvalidResourceHandle
  prints: invalid resource handle
  what: A stream or event is destroyed, was never made or recorded, or belongs to another device.
  advice: [leftover, synchronise]
700:
  name: cudaErrorIllegalAddress
  prints: an illegal memory access was encountered
  sticky: true
  what: A kernel read or wrote outside its memory.
  advice: [synchronise, memcheck, boundaries]
701:
  name: cudaErrorLaunchOutOfResources
  prints: too many resources requested for launch
  what: A block needs more registers than the GPU has. Launch fewer threads a block.
  advice: [synchronise]
702:
  name: cudaErrorLaunchTimeout
  prints: the launch timed out and was terminated
  sticky: true
  what: A kernel ran past the watchdog's limit, perhaps in an endless loop.
  advice: [synchronise]
710:
  name: cudaErrorAssert
  prints: device-side assert triggered
  sticky: true
  what: An assertion in a kernel failed, often on an index or label out of range. Its text is usually printed earlier.
  advice: [synchronise, boundaries]
714:
  name: cudaErrorHardwareStackError
  prints: hardware stack error
  sticky: true
  what: A kernel's call stack overflowed or was overwritten.
  advice: [synchronise, memcheck]
715:
  name: cudaErrorIllegalInstruction
  prints: an illegal instruction was encountered
  sticky: true
  what: A kernel ran an instruction that this GPU does not allow.
  advice: [synchronise, architecture]
716:
  name: cudaErrorMisalignedAddress
  prints: misaligned address
  common: true
  sticky: true
  what: A kernel used an address that is not aligned for its type, often in a vector load from a sliced tensor.
  advice: [synchronise, memcheck]
719:
  name: cudaErrorLaunchFailure
  prints: unspecified launch failure
  sticky: true
  what: A kernel faulted, usually on a bad pointer. A replayed CUDA graph does so when a host buffer that it reads is freed.
  advice: [synchronise, memcheck]
803:
  name: cudaErrorSystemDriverMismatch
  prints: system has unsupported display driver / cuda driver combination
  what: The driver's kernel module and its library are of different versions.
  advice: [device]
900:
  name: cudaErrorStreamCaptureUnsupported
  prints: operation not permitted when stream is capturing
  what: A call that cannot be recorded, such as a synchronisation or an allocation, came while a graph was being captured.
  advice: [capture]
901:
  name: cudaErrorStreamCaptureInvalidated
  prints: operation failed due to a previous error during capture
  what: An earlier error invalidated a graph's capture. Look for that one.
  advice: [capture]
906:
  name: cudaErrorStreamCaptureImplicit
  prints: operation would make the legacy stream depend on a capturing blocking stream
  what: The default stream was used while a graph was being captured, as a copy to the host or a synchronisation does.
  advice: [capture]
