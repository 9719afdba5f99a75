# The built-in flows' descriptions, step titles and reasons to skip, in Chinese, by their English.

# pass-perf
Make one compiler Pass faster, and prove it.: 让一个编译器 Pass 更快，并加以证明。
1-2. Name the script, and record the machine: 1-2. 指定脚本，记录机器环境
3. Build and install Release: 3. 编译并安装 Release 版本
4-5. Run the script, and rank the Passes: 4-5. 运行脚本，按耗时给 Pass 排序
Time the Passes at several sizes, and project them: 在多种规模下测量 Pass 耗时并外推
Run the Pass's unit tests on the baseline: 在基线上运行该 Pass 的单元测试
6. Build and install Debug: 6. 编译并安装 Debug 版本
7. Profile the Debug build: 7. 对 Debug 版本采样
Take the Release build of this round's base: 取得本轮基线的 Release 版本
7. Profile the Release build too: 7. 对 Release 版本也采样
8. Profile the heap: 8. 分析堆内存
Add step timers, for the time being: 临时添加分步计时
Build Release with the timers: 编译带计时的 Release 版本
Read the step timers: 读取分步计时
9. Understand the Pass: 9. 理解该 Pass
10-13. Analyse the profile: 10-13. 分析采样结果
14-18. Edit the algorithm, containers, copies or locality: 14-18. 优化算法、容器、拷贝或局部性
19. Run the unit tests: 19. 运行单元测试
20. Build and install Release: 20. 编译并安装 Release 版本
7. Profile the Release build: 7. 对 Release 版本采样
Run the baseline once at the target size: 在目标规模下运行一次基线
Run the candidate once at the target size: 在目标规模下运行一次候选版本
Tell the gain from a saving in logging: 区分真实提升与日志开销的减少
Put the corpus through the baseline: 用基线编译语料
Compare the workload's output with the baseline's: 将负载的编译输出与基线比较
Build and install Debug, to see which lines run: 编译并安装 Debug 版本，以查看哪些行被执行
Compare the two builds on other inputs: 在其他输入上比较两个版本
See that every changed line is reached: 确认每个改动行都被执行
21. Measure baseline and candidate in pairs: 21. 成对测量基线与候选版本
21. Take one second, larger look: 21. 加大样本再测一次
Time the candidate at several sizes: 在多种规模下测量候选版本
21. Profile the candidate, and draw the difference: 21. 对候选版本采样，绘制差分图
22. Go round again if the target is missed: 22. 未达目标则再来一轮
Take the Release build of the final source: 取得最终源码的 Release 版本
Measure the first baseline against the final source: 对比最初基线与最终源码
23. Write the report: 23. 生成报告
Hold the final source's projection to the goal: 用目标检验最终源码的外推结果
Hold the final source to the goal at the target size: 在目标规模下检验最终源码是否达标
The workload takes no size.: 负载不接受规模参数。

# pass-survey
Find which Pass of an installed compiler is slow, and where.: 找出已安装的编译器中哪个 Pass 慢，慢在何处。
Name the script, and record the machine: 指定脚本，记录机器环境
Run the script, and rank the Passes: 运行脚本，按耗时给 Pass 排序
Profile the Pass: 对该 Pass 采样
Write the report: 生成报告
Hold the projection to the goal: 用目标检验外推结果

# debug
Reproduce a failure, explain it from logs, and only then fix it.: 先复现故障，用日志解释原因，然后才修复。
Record the environment: 记录环境
Run the failing command several times: 多次运行出错的命令
Find the commit that brought the failure in: 查找引入故障的提交
Find the earlier tests that make this one fail: 查找导致该测试失败的前序测试
List what might cause it: 列出可能的原因
Add prints or assertions that tell the hypotheses apart: 添加能区分各假设的打印或断言
Run the command with the probes, and keep its log: 带探针运行命令，保留日志
Mark each hypothesis confirmed, refuted or open: 将各假设标为证实、排除或待定
Go round again until a hypothesis is confirmed: 重复，直到有假设被证实
Write the analysis: 撰写分析
Make the smallest fix, and add a regression test: 做最小修复，并添加回归测试
Run the reproduction until its passes are no luck: 反复运行复现命令，排除侥幸通过
Look for the same fault elsewhere: 在别处查找同类缺陷
Say why each twin may stay as it is: 说明各相似代码为何无需修改
Run the full job: 运行完整任务
See the regression test pass with the fix: 确认回归测试在修复后通过
See it fail without the fix: 确认它在未修复时失败

# model-audit
Check an ONNX model for an Ascend chip, before it is converted.: 在转换之前，检查 ONNX 模型是否适合昇腾芯片。
Check the file's structure: 检查文件结构
Audit shapes, operators and memory: 审查形状、算子和内存
Audit it for the chip: 针对芯片审查
Run it in true fp16, against fp32: 以真实 fp16 运行，与 fp32 对比
Clear the model for conversion: 确认模型可以转换
Convert it: 转换模型

# precision
Find the one wrong operation in a kernel, fix it, and confirm the fix.: 找出 kernel 中出错的那一步运算，修复并验证。
Run the kernel and its golden, and compare their checkpoints: 运行 kernel 与 golden，比对检查点
Add checkpoints between the last good one and the first bad one: 在最后正确与首个出错处之间加检查点
Compare again, with the added checkpoints: 带新增的检查点再次比对
Go round again until one operation is left: 重复，直到只剩一步运算
Fix the kernel: 修复 kernel
Compare the fixed kernel with the same golden: 用同一 golden 比对修复后的 kernel

# triage
Find what is wrong with a model - memory errors, then overflow, then accuracy, then speed.: 依次排查模型的内存错误、溢出、精度和性能问题。
Hand in the NPU host's environment, from `passgate environment -o FILE`: 提交 NPU 主机的环境（由 `passgate environment -o FILE` 生成）
0. Record versions and variables, and what differs: 0. 记录版本、环境变量及其差异
Hand in the memory checker's log: 提交内存检测工具的日志
1. Look for memory errors: 1. 排查内存错误
Hand in the msprobe dump: 提交 msprobe 的 dump 数据
2. Find the first Inf or NaN: 2. 定位首个 Inf 或 NaN
Hand in the golden side's dump: 提交标杆侧的 dump 数据
Run the reference: 运行标杆
Hand in the dump to compare: 提交待比对的 dump 数据
3. Compare with the reference: 3. 与标杆比对
Hand in the profiler's output: 提交性能采集结果
4. See where the time goes: 4. 查看耗时分布

# Why a step was skipped
bisect.good is not set.: 未设置 bisect.good。
polluter.test is not set.: 未设置 polluter.test。
twins.pattern is not set.: 未设置 twins.pattern。
No twins were looked for.: 未查找相似代码。
The fix left no twin alone.: 修复已覆盖所有相似代码。
No sizes are given, or scale.enabled is off.: 未给出规模，或未开启 scale.enabled。
scale.gate is off.: 未开启 scale.gate。
dry_run.enabled is off.: 未开启 dry_run.enabled。
No conversion command is set.: 未设置转换命令。
One operation is left already.: 已经只剩一步运算。
Every checkpoint matches.: 所有检查点均一致。
heap.enabled is off.: 未开启 heap.enabled。
timers is off.: 未开启 timers。
It was written in round 1.: 已在第 1 轮写好。
The first measurement was conclusive.: 首次测量已有定论。
There is no more than one round's gain to add up.: 至多只有一轮提升，无需汇总。
This machine's is recorded.: 记录的是本机环境。
It is run here.: 在本机运行。
