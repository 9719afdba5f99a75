# What a hot function's time suggests, and what to try.
#
# `frames` is a regular expression, searched in the library functions that a sample passed through below the project's
# own code (names without template arguments). The first entry that matches takes the sample, so order matters: a vector
# that grows also calls malloc. Entries without `frames` are chosen by the shape of the stacks. `bound` says which
# resource that time counts towards.
advice:
  io:
    bound: io
    frames: '^_*(GI_+)?(libc_)?(p?read|p?writev?|f?open(at)?|close|f?sync|fwrite|fread|fflush|fputs|opendir|readdir|mkdir|[fl]?stat(at)?)(64)?(_nocancel)?$|^(vfs|ksys|ext4|xfs)_|^_IO_(new_)?(file|do)_|^std::.*(filebuf|basic_file|filesystem|ostream::flush|endl)'
    en:
      cause: reading or writing files, such as logs
      remedy: Take logging out of the loop, test the log level before formatting, and write in batches.
    zh:
      cause: 读写文件（如日志）
      remedy: 把日志移出循环，先判断日志级别再格式化，并批量写入。
  vector-growth:
    bound: memory
    frames: '_M_realloc_(insert|append)|_M_default_append|__(push|emplace)_back_slow_path'
    en:
      cause: vectors that reallocate as they grow
      remedy: Call reserve() with the final size, or reuse one vector across iterations.
    zh:
      cause: vector 增长时反复扩容
      remedy: 按最终大小调用 reserve()，或在多次迭代间复用同一个 vector。
  copying:
    bound: memory
    frames: '_M_copy$|_Hashtable::_M_assign|uninitialized_copy|uninit_copy|^std::.*vector::(vector|operator=)$'
    en:
      cause: copying containers
      remedy: Pass and iterate by const reference, and move what is handed over.
    zh:
      cause: 拷贝容器
      remedy: 用 const 引用传参和遍历，转移所有权时使用 std::move。
  strings:
    bound: compute
    frames: '^std::.*(string(buf|stream)?::|to_string|ostream|num_put|locale)|__to_xstring|printf'
    en:
      cause: building or comparing strings
      remedy: Use string_view or integer keys, reserve before appending, and format only text that is used.
    zh:
      cause: 拼接或比较字符串
      remedy: 改用 string_view 或整数键，追加前先 reserve，只格式化确实会用到的文本。
  hashing:
    bound: memory
    frames: '^std::.*(_Hashtable|_Map_base|_Hash_|unordered_|__hash_table)'
    en:
      cause: hash table look-ups and inserts
      remedy: Reserve buckets, check that the hash spreads the keys, look each key up once, or index a vector by id.
    zh:
      cause: 哈希表查找与插入
      remedy: 预留桶，检查哈希是否均匀，每个键只查一次，或改用按编号索引的 vector。
  trees:
    bound: memory
    frames: '^std::.*(_Rb_tree|__tree|\b(multi)?(map|set)::|_List_|\blist::)'
    en:
      cause: walking the nodes of a map, set or list
      remedy: Keep a tree only where sorted order matters. Use a hash map to look up, and a vector of indices to walk.
    zh:
      cause: 遍历 map、set 或 list 的节点
      remedy: 只在需要有序时使用树；查找用哈希表，遍历用存放下标的 vector。
  sorting:
    bound: compute
    frames: '^std::.*(sort|_heap)|^qsort'
    en:
      cause: sorting
      remedy: Sort once after the changes and not after each, or sort only the part that is needed.
    zh:
      cause: 排序
      remedy: 全部修改完成后只排序一次，或只对需要的部分排序。
  scanning:
    bound: compute
    frames: '^std::(__1::)?_*(find|count|remove|search|any_of|all_of|none_of)|__normal_iterator|__gnu_cxx::operator'
    en:
      cause: linear scans
      remedy: Build an index once and look up in it; stop a scan as soon as its answer is known.
    zh:
      cause: 线性扫描
      remedy: 先建一次索引再查表；得到结果后立即结束扫描。
  shared-pointers:
    bound: memory
    frames: '^std::.*(_Sp_counted|shared_ptr|shared_count)'
    en:
      cause: copying and releasing shared pointers
      remedy: Pass shared_ptr by reference, and use plain pointers or indices where nothing is owned.
    zh:
      cause: 拷贝和释放共享指针
      remedy: 按引用传递 shared_ptr；不持有所有权时改用裸指针或下标。
  allocation:
    bound: memory
    frames: '^operator (new|delete)|(malloc|calloc|realloc|(^c?|_)free)$|^malloc_|unlink_chunk|page_fault|^std::.*allocator'
    en:
      cause: allocating and freeing memory
      remedy: Allocate before the loop, reuse buffers, or take small objects from a pool.
    zh:
      cause: 分配和释放内存
      remedy: 在循环外预先分配，复用缓冲区，或用对象池管理小对象。
  moving-bytes:
    bound: memory
    frames: 'mem(cpy|move|set)|^std::.*(copy_move|_M_erase)'
    en:
      cause: moving blocks of memory
      remedy: Prefer references and moves to copies, and erase from a vector in one sweep, not item by item.
    zh:
      cause: 搬移大块内存
      remedy: 用引用和移动代替拷贝；从 vector 删除元素时一次完成，不要逐个删除。
  own-loop:
    en:
      cause: work in the function's own loops
      remedy: Look for a loop over the graph inside another, and hoist calls whose result does not change.
    zh:
      cause: 函数自身循环中的计算
      remedy: 检查是否存在对整张图的嵌套循环，并把结果不变的调用提到循环外。
  unnamed:
    en:
      cause: library code, or functions without symbols
      remedy: See which calls it makes in the flame graph of a build that is not stripped, and make fewer of them.
    zh:
      cause: 库代码或缺少符号的函数
      remedy: 用未剥离符号的构建生成火焰图，查看它调用了什么，并减少这些调用。
  many-callers:
    en:
      cause: calls from many places
      remedy: Cache its result, or collect the requests and serve them together.
    zh:
      cause: 被多处调用
      remedy: 缓存其结果，或把请求合并后批量处理。
  recursion:
    en:
      cause: recursion
      remedy: Remember the nodes already visited, so that shared parts of the graph are walked once.
    zh:
      cause: 递归
      remedy: 记录已访问的节点，使图中共享的部分只遍历一次。

# Changes that made one of PyPTO's own Passes faster, with the upstream commit.
patterns:
  - pass: DynAttrToStatic
    commit: 6002c12d
    en: {pattern: Leave the loop at the first answer and copy nothing on the way, fits: a traversal that only tests something}
    zh: {pattern: 得到结果即退出循环，遍历时不做拷贝, fits: 只为判断某个条件的遍历}
  - pass: ReplaceTensor
    commit: 1303180c
    en: {pattern: Build a look-up table beforehand, fits: repeated searches through unchanged data}
    zh: {pattern: 预先建立索引表, fits: 反复搜索不变的数据}
  - pass: SplitReshape
    commit: 0f653952
    en: {pattern: Remember results and flatten the containers, fits: recomputed values and maps of maps}
    zh: {pattern: 缓存结果并展平容器, fits: 重复计算和多层嵌套的 map}
  - pass: SplitLargeFanoutTensor
    commit: 22f7d2aa
    en: {pattern: Compare fields in place, fits: temporary objects built for a comparison}
    zh: {pattern: 直接比较字段, fits: 仅为比较而构造的临时对象}
  - pass: OoOSchedule
    commit: 18046c2b
    en: {pattern: Share state until it is written, fits: frequent snapshots of a big structure}
    zh: {pattern: 写时复制, fits: 频繁为大型结构保存快照}
