# What passgate says about a memory checker's run. {} stands for a detail from the log or the command line.

# What makes a run without errors inconclusive, causes first. A user may accept those marked acceptable.
# `what` may serve as the summary, so it has no full stop.
gaps:
  no-tool:
    what: The logs hold nothing from msSanitizer, AddressSanitizer or valgrind
    do: >-
      Give stdout, stderr and any log file, as plain UTF-8 text (not UTF-16, XML or compressed). AddressSanitizer
      needs a program built with -fsanitize=address. Its clean run is silent unless ASAN_OPTIONS holds
      verbosity=1:atexit=1, and so is valgrind's with -q.
  tool-error:
    what: "The checker itself failed: {}"
    do: Fix that, and run it again.
  hook:
    what: msSanitizer's hook library was not loaded, so the program ran unwatched
    do: Source CANN's set_env.sh, and run it again.
  killed:
    what: The program did not reach its end ({}), so what it does later went unchecked
    do: Find why, or give it more time or a smaller input.
  no-kernel:
    what: No kernel was checked
    do: >-
      See that the program launches one and that --kernel-name matches it, and give the --log-file too. Releases
      before 26.0.0 do not list the kernels that they check, so their clean logs prove nothing.
  no-such-kernel:
    what: No kernel with '{}' in its name was checked
    do: See the log's Start lines for the names.
  host-kernel:
    what: No report has '{}' in its stack, and this tool does not say which functions ran
    do: Judge the whole run, without naming a kernel.
  idle:
    what: No check was active on kernel {}
    do: Build it with -g --cce-enable-sanitizer.
  ignored-check:
    what: "A check was skipped: {}"
    do: Build the kernel with -g --cce-enable-sanitizer.
    acceptable: true
  dropped-records:
    what: "msSanitizer lost records: {}"
    do: Raise --cache-size, or use a smaller input.
  unfinished:
    what: The check of {} never finished
    do: Give the whole log, or let the run end. Where a process starts another, valgrind needs --trace-children=yes.
  no-start:
    what: The log lacks the start of {}
    do: Give the whole log.
  asan-unfinished:
    what: Processes under AddressSanitizer did not reach their end ({})
    do: Set ASAN_OPTIONS=verbosity=1:atexit=1, and let each leave by exit(), since _exit() skips the search for leaks.
    acceptable: true
  asan-silent:
    what: Nothing shows that AddressSanitizer watched the program to its end
    do: Set ASAN_OPTIONS=verbosity=1:atexit=1, and give stderr.
  no-memcheck-banner:
    what: Nothing shows that valgrind ran memcheck
    do: Run it with --tool=memcheck and without -q, and give the whole log.
  children:
    what: valgrind watched only '{}', and no program that it started
    do: Add --trace-children=yes.
  other-program:
    what: "What was checked is not the model's program: it is {}"
    do: Run the model's own command under the checker.
    acceptable: true
  no-heap:
    what: valgrind saw no allocation in a process of {}, as happens with a static link or an allocator of the program's own
    do: Link dynamically, or name the allocator with --soname-synonyms=somalloc=LIBRARY.
    acceptable: true
  program-exit:
    what: The program itself failed ({}), and may have stopped before the code in question
    do: That is no memory finding. Make it exit with 0.
    acceptable: true
  kernels-skipped:
    what: With {} msSanitizer checks the heap, and skips the kernels
    do: Run it without that option.
  one-block:
    what: With {} the other cores went unchecked
    do: Run it without that option.
    acceptable: true
  other-kernels:
    what: Only kernels with '{}' in their name were checked
    do: Name that kernel to passgate too, or drop --kernel-name.
    acceptable: true
  overlap:
    what: With {} writes of two cores to the same memory are not reported
    do: Use --log-level=warn.
    acceptable: true
  leaks:
    what: Leaks were not looked for ({})
    do: Turn that check on.
    acceptable: true
  memory-pool:
    what: A Python program ran without PYTORCH_NO_NPU_MEMORY_CACHING=1, and PyTorch's pool hides a tensor's bounds
    do: Set it.
    acceptable: true
  triton-cache:
    what: Triton may have taken its kernels from the cache, built without the checks
    do: Set TRITON_ALWAYS_COMPILE=1.
    acceptable: true
  instrumented-program:
    what: AddressSanitizer was preloaded, and nothing shows that any code was compiled for it
    do: Compile with -fsanitize=address, and add report_globals=2 to ASAN_OPTIONS, which lists that code's globals.
    acceptable: true
  check-off:
    what: With {} some errors are not reported
    do: Run it without that option.
    acceptable: true

# Options that leave a gap, where the value matches.
options:
  mssanitizer:
    - {option: --check-device-heap, value: "yes", gap: kernels-skipped}
    - {option: --check-cann-heap, value: "yes", gap: kernels-skipped}
    - {option: --block-id, value: '\d+', gap: one-block}
    - {option: --log-level, value: error, gap: overlap}
  asan:
    - {option: detect_leaks, value: &off "0|no|false", gap: leaks}
    - {option: leak_check_at_exit, value: *off, gap: leaks}
    - {option: poison_heap, value: *off, gap: check-off}
    - {option: poison_partial, value: *off, gap: check-off}
    - {option: replace_str, value: *off, gap: check-off}
    - {option: replace_intrin, value: *off, gap: check-off}
    - {option: report_globals, value: "0", gap: check-off}
    - {option: start_deactivated, value: 1|yes|true, gap: check-off}
  valgrind:
    - {option: --leak-check, value: "no", gap: leaks}
    - {option: --undef-value-errors, value: "no", gap: check-off}
    - {option: --show-mismatched-frees, value: "no", gap: check-off}
    - {option: --ignore-ranges, value: .+, gap: check-off}

# What the evidence cannot tell either way. These do not change the verdict.
doubts:
  mssanitizer-command:
    say: >-
      msSanitizer's command line is not known. It may have left out leaks (no --leak-check=yes), overlapping writes
      (--log-level=error), cores (--block-id) or kernels (--kernel-name, --check-device-heap, --check-cann-heap).
  memory-pool:
    say: If the program uses PyTorch, its pool hides a tensor's bounds unless PYTORCH_NO_NPU_MEMORY_CACHING=1.
  instrumented-kernel:
    say: >-
      In a kernel built without --cce-enable-sanitizer only copies of global memory are checked, and the log is the
      same. Adding --tool=racecheck shows it.
  no-memcheck:
    say: memcheck was not among the checks, so bounds and alignment went unchecked.
  asan-options:
    say: ASAN_OPTIONS is not known. It may have turned checks off, as detect_leaks=0 does.
  instrumented-program:
    say: Code compiled without -fsanitize=address is not checked, and the log is the same.
  valgrind-command:
    say: valgrind's command line is not known. It may have turned checks off, as --undef-value-errors=no does.
  which-program:
    say: Nothing shows that the program which was checked is the model's.
  suppressed:
    say: valgrind's suppressions hid {} errors.
  exit-code:
    say: The program's exit code is not known. It may have failed before the code in question.

advice:
  cascade:
    say: One bad access causes others. Fix the earliest, and run again before reading the rest.
  one-kernel:
    say: To check the fix quickly, use a small input and give mssanitizer this kernel as --kernel-name.
  no-stack:
    say: The report has no stack. Build with -g; for a leak, valgrind needs --leak-check=full.
  kinds:  # the first that matches
    - kind: leak
      say: The stack is the allocation's. Free the block on every path out, those of errors too.
    - kind: unused memory
      say: The buffer is larger than what was used. Check its size, and whether a tile was skipped.
    - kind: use-after|free|mismatch
      say: Find who owns the block. It must be freed once, after its last use, by the call that matches its allocation.
    - kind: out of bounds
      say: Two cores wrote the same memory. Check each core's offset and length, and a copy that is rounded up.
    - kind: misaligned
      say: Round the offset and the length to the buffer's alignment, which is 32 bytes on UB.
    - kind: hazard|_flag|sync|DCCI
      say: Order the accesses. Each set_flag needs one wait_flag with the same pipes and event.
    - kind: uninit
      say: Write the memory before it is read, padding too. valgrind's --track-origins=yes shows where it came from.
    - kind: stack-overflow
      say: Look for recursion without an end, or a very large local array.
    - kind: illegal|invalid|overflow|underflow|SEGV
      say: >-
        Compare the address and size with the buffer's. Check the index's bound, the last partial tile, and a count
        of elements used as bytes.
