# What a log's digest suggests. `switches` are environment variables; `replaces` names advice that would mislead.

sticky:
  en: After this error every CUDA call of the process fails, so only the first report counts. Retry in a new process.
  zh: 此错误发生后，进程中的每次 CUDA 调用都会失败，因此只有第一条报告有意义。请在新进程中重试。
synchronise:
  switches: [FLAGS_check_cuda_error=1, FLAGS_use_system_allocator=1, CUDA_LAUNCH_BLOCKING=1]
  en: >-
    CUDA reports errors late, so the call named may be innocent. These switches report each where it happens (those
    that begin with FLAGS_ are Paddle's). Keep them on when you check the fix.
  zh: CUDA 错误是异步上报的，报错的调用未必是源头。这些开关让错误在发生处上报（FLAGS_ 开头的属于 Paddle）。验证修复时也请保持开启。
capture:
  switches: [FLAGS_check_cuda_error=0]
  replaces: [synchronise]
  en: >-
    Turn Paddle's usual check off: it synchronises, which itself causes error 906 during a capture. If the error
    stays, look for a copy to the host in the captured code, such as `if tensor:`, .item(), .numpy() or a print.
  zh: >-
    请关闭 Paddle 常用的检查开关：它会触发同步，在捕获期间本身就会导致 906 错误。若错误仍在，请在被捕获的代码中查找到主机的拷贝，例如
    `if tensor:`、.item()、.numpy() 或打印。
empty-grid:
  en: Return before the launch when a tensor has no elements. Do so in the backward kernel and every other entry point too.
  zh: Tensor 元素数为 0 时，应在启动核函数之前返回。反向核函数和其他所有入口也要同样处理。
leftover:
  en: >-
    A CUDA call whose result was ignored leaves its error for a later one. If a test fails only after others, find them
    with `passgate polluter`.
  zh: 返回值被忽略的 CUDA 调用会把错误留给后面的调用。若某个测试只在其他测试之后失败，可用 `passgate polluter` 找出它们。
boundaries:
  en: Try an empty tensor, a 0-d tensor, a dimension of 1, an index at each end and a size past int32.
  zh: 请检查边界情况：空 Tensor、0 维 Tensor、大小为 1 的维度、两端的索引、超过 int32 的大小。
memcheck:
  en: Run the smallest reproduction under compute-sanitizer, which names the kernel and the address.
  zh: 用 compute-sanitizer 运行最小复现，它会给出核函数和地址。
memory:
  en: See who holds the memory with nvidia-smi. Try a smaller batch, and see whether use grows with each step.
  zh: 用 nvidia-smi 查看显存占用。尝试更小的 batch，并观察占用是否逐步增长。
fork:
  en: >-
    CUDA is unusable after a fork, even to free a tensor. Try the DataLoader with num_workers=0, or start workers with
    spawn. If nothing forks, check the driver with nvidia-smi.
  zh: fork 之后无法使用 CUDA，连释放 Tensor 也不行。请尝试 DataLoader 的 num_workers=0，或用 spawn 启动子进程。若没有 fork，请用 nvidia-smi 检查驱动。
device:
  en: Compare nvidia-smi, CUDA_VISIBLE_DEVICES and the CUDA version with a machine where the command works.
  zh: 与能正常运行的机器对比 nvidia-smi、CUDA_VISIBLE_DEVICES 和 CUDA 版本。
architecture:
  en: Build again for this GPU's compute capability, with a toolkit that the driver supports.
  zh: 使用驱动支持的工具链，针对此 GPU 的计算能力重新编译。
cudnn:
  switches: [FLAGS_cudnn_deterministic=1, FLAGS_cudnn_exhaustive_search=0]
  en: Fix cuDNN's choice of algorithm, so that the fault repeats. These switches are Paddle's.
  zh: 固定 cuDNN 的算法选择，使问题可以复现。这些开关属于 Paddle。
nccl:
  switches: [NCCL_DEBUG=INFO]
  en: Read every rank's log. The rank that failed first is often not the one that reports an NCCL error.
  zh: 请查看每个 rank 的日志。最先出错的 rank 往往不是报告 NCCL 错误的那个。
nonfinite:
  replaces: [nan]
  en: >-
    Look at the inputs of the first operator with an Inf or a NaN; later ones may only pass it on. For a _grad operator,
    look at what its forward operator got, such as a zero under a root, in a logarithm or in a divisor.
  zh: 请检查第一个出现 Inf 或 NaN 的算子的输入，后面的算子可能只是在传播。若是 _grad 算子，请检查其前向算子的输入，例如开方、对数或除数中的 0。
nan:
  switches: [FLAGS_check_nan_inf=1]
  en: The log shows a NaN. If it comes from Paddle, this switch stops at the first operator that gives an Inf or a NaN.
  zh: 日志中出现了 NaN。若来自 Paddle，此开关会在第一个产生 Inf 或 NaN 的算子处停止。
crash:
  switches: [PYTHONFAULTHANDLER=1]
  en: >-
    The program was ended by a signal. With this switch a Python program prints its stack first; for native code, use a
    debugger or AddressSanitizer.
  zh: 程序被信号终止。开启此开关后，Python 程序会先打印调用栈；原生代码请使用调试器或 AddressSanitizer。
killed:
  en: Something outside ended the program, most often the kernel for lack of memory. See dmesg and the memory limit.
  zh: 程序被外部终止，最常见的是内存不足时被内核杀死。请查看 dmesg 和内存限制。
