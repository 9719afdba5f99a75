# CUDA's error codes, with the name and the message that the runtime gives each (checked against CUDA 12.9).
#   sticky: every later CUDA call of the process fails too.
#   common: other programs print the same words, so they count only on a line that speaks of CUDA or a GPU.
#   advice: entries of digest_advice.yaml.
1:
  name: cudaErrorInvalidValue
  message: invalid argument
  common: true
  en: A call got a value out of range, such as a null pointer, a wrong size or too much shared memory.
  zh: 调用参数超出范围，例如空指针、错误的大小或过多的共享内存。
  advice: [synchronise, boundaries]
2:
  name: cudaErrorMemoryAllocation
  message: out of memory
  common: true
  en: The device has too little free memory.
  zh: 显存不足。
  advice: [memory]
3:
  name: cudaErrorInitializationError
  message: initialization error
  common: true
  en: CUDA could not start in this process. Most often it is a forked child of a process that had used CUDA.
  zh: CUDA 无法在此进程中初始化。最常见的原因是父进程用过 CUDA 之后又 fork 出了此进程。
  advice: [fork]
4:
  name: cudaErrorCudartUnloading
  message: driver shutting down
  en: CUDA was called while the process was exiting, usually by a static object's destructor.
  zh: 进程退出期间调用了 CUDA，通常来自静态对象的析构函数。
  advice: []
9:
  name: cudaErrorInvalidConfiguration
  message: invalid configuration argument
  en: A kernel was launched with a grid or block that is empty or too large. An empty tensor makes a grid of size 0.
  zh: 核函数的 grid 或 block 为空或过大。空 Tensor 会产生大小为 0 的 grid。
  advice: [empty-grid, synchronise, leftover]
35:
  name: cudaErrorInsufficientDriver
  message: CUDA driver version is insufficient for CUDA runtime version
  en: The driver is missing, or older than the CUDA runtime.
  zh: 驱动缺失，或版本低于 CUDA 运行时。
  advice: [device]
46:
  name: cudaErrorDevicesUnavailable
  message: busy or unavailable
  common: true
  en: The device is held by another process, or its compute mode forbids use.
  zh: 设备被其他进程独占，或其计算模式禁止使用。
  advice: [device]
98:
  name: cudaErrorInvalidDeviceFunction
  message: invalid device function
  en: The kernel does not exist, or was not built for this GPU.
  zh: 核函数不存在，或未针对此 GPU 编译。
  advice: [architecture]
100:
  name: cudaErrorNoDevice
  message: no CUDA-capable device is detected
  en: The process sees no GPU.
  zh: 进程看不到任何 GPU。
  advice: [device]
101:
  name: cudaErrorInvalidDevice
  message: invalid device ordinal
  en: The device's number is not among those that the process sees.
  zh: 设备编号不在进程可见的设备之内。
  advice: [device]
209:
  name: cudaErrorNoKernelImageForDevice
  message: no kernel image is available for execution on the device
  en: The build holds no code for this GPU's architecture.
  zh: 构建产物中没有适用于此 GPU 架构的代码。
  advice: [architecture]
222:
  name: cudaErrorUnsupportedPtxVersion
  message: the provided PTX was compiled with an unsupported toolchain
  en: The code was built with a toolkit newer than the driver.
  zh: 编译所用的工具链比驱动更新。
  advice: [device, architecture]
400:
  name: cudaErrorInvalidResourceHandle
  message: invalid resource handle
  en: A stream or event is destroyed, was never made or recorded, or belongs to another device.
  zh: stream 或 event 已销毁、未创建、未记录，或属于另一个设备。
  advice: [leftover, synchronise]
700:
  name: cudaErrorIllegalAddress
  message: an illegal memory access was encountered
  sticky: true
  en: A kernel read or wrote outside its memory.
  zh: 核函数读写越界。
  advice: [synchronise, memcheck, boundaries]
701:
  name: cudaErrorLaunchOutOfResources
  message: too many resources requested for launch
  en: A block needs more registers than the GPU has. Launch fewer threads a block.
  zh: 一个 block 所需的寄存器超出 GPU 的上限。请减少每个 block 的线程数。
  advice: [synchronise]
702:
  name: cudaErrorLaunchTimeout
  message: the launch timed out and was terminated
  sticky: true
  en: A kernel ran past the watchdog's limit, perhaps in an endless loop.
  zh: 核函数运行超过看门狗时限，可能陷入了死循环。
  advice: [synchronise]
710:
  name: cudaErrorAssert
  message: device-side assert triggered
  sticky: true
  en: An assertion in a kernel failed, often on an index or label out of range. Its text is usually printed earlier.
  zh: 核函数中的断言失败，多因索引或标签越界。断言内容通常打印在更早的位置。
  advice: [synchronise, boundaries]
714:
  name: cudaErrorHardwareStackError
  message: hardware stack error
  sticky: true
  en: A kernel's call stack overflowed or was overwritten.
  zh: 核函数的调用栈溢出或被破坏。
  advice: [synchronise, memcheck]
715:
  name: cudaErrorIllegalInstruction
  message: an illegal instruction was encountered
  sticky: true
  en: A kernel ran an instruction that this GPU does not allow.
  zh: 核函数执行了此 GPU 不允许的指令。
  advice: [synchronise, architecture]
716:
  name: cudaErrorMisalignedAddress
  message: misaligned address
  common: true
  sticky: true
  en: A kernel used an address that is not aligned for its type, often in a vector load from a sliced tensor.
  zh: 核函数访问了未按类型对齐的地址，常见于对切片 Tensor 的向量化读取。
  advice: [synchronise, memcheck]
719:
  name: cudaErrorLaunchFailure
  message: unspecified launch failure
  sticky: true
  en: A kernel faulted, usually on a bad pointer. A replayed CUDA graph does so when a host buffer that it reads is freed.
  zh: 核函数执行异常，通常是指针无效。CUDA Graph 重放时读取已释放的主机缓冲区也会如此。
  advice: [synchronise, memcheck]
803:
  name: cudaErrorSystemDriverMismatch
  message: system has unsupported display driver / cuda driver combination
  en: The driver's kernel module and its library are of different versions.
  zh: 驱动的内核模块与用户态库版本不一致。
  advice: [device]
900:
  name: cudaErrorStreamCaptureUnsupported
  message: operation not permitted when stream is capturing
  en: A call that cannot be recorded, such as a synchronisation or an allocation, came while a graph was being captured.
  zh: 捕获 CUDA Graph 期间出现了无法记录的调用，例如同步或分配显存。
  advice: [capture]
901:
  name: cudaErrorStreamCaptureInvalidated
  message: operation failed due to a previous error during capture
  en: An earlier error spoiled a graph's capture. Look for that one.
  zh: 更早的错误使 CUDA Graph 捕获失效。请查找那个错误。
  advice: [capture]
906:
  name: cudaErrorStreamCaptureImplicit
  message: operation would make the legacy stream depend on a capturing blocking stream
  en: The default stream was used while a graph was being captured, as a copy to the host or a synchronisation does.
  zh: 捕获 CUDA Graph 期间使用了默认 stream，例如拷贝到主机或同步。
  advice: [capture]
