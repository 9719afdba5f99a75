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
    cause: reading or writing files, such as logs
    remedy: Take logging out of the loop, test the log level before formatting, and write in batches.
  vector-growth:
    bound: memory
    frames: '_M_realloc_(insert|append)|_M_default_append|__(push|emplace)_back_slow_path'
    cause: vectors that reallocate as they grow
    remedy: Call reserve() with the final size, or reuse one vector across iterations.
  copying:
    bound: memory
    frames: '_M_copy$|_Hashtable::_M_assign|uninitialized_copy|uninit_copy|^std::.*vector::(vector|operator=)$'
    cause: copying containers
    remedy: Pass and iterate by const reference, and move what is handed over.
  strings:
    bound: compute
    frames: '^std::.*(string(buf|stream)?::|to_string|ostream|num_put|locale)|__to_xstring|printf'
    cause: building or comparing strings
    remedy: Use string_view or integer keys, reserve before appending, and format only text that is used.
  hashing:
    bound: memory
    frames: '^std::.*(_Hashtable|_Map_base|_Hash_|unordered_|__hash_table)'
    cause: hash table look-ups and inserts
    remedy: Reserve buckets, check that the hash spreads the keys, look each key up once, or index a vector by id.
  trees:
    bound: memory
    frames: '^std::.*(_Rb_tree|__tree|\b(multi)?(map|set)::|_List_|\blist::)'
    cause: walking the nodes of a map, set or list
    remedy: Keep a tree only where sorted order matters. Use a hash map to look up, and a vector of indices to walk.
  sorting:
    bound: compute
    frames: '^std::.*(sort|_heap)|^qsort'
    cause: sorting
    remedy: Sort once after the changes and not after each, or sort only the part that is needed.
  scanning:
    bound: compute
    frames: '^std::(__1::)?_*(find|count|remove|search|any_of|all_of|none_of)|__normal_iterator|__gnu_cxx::operator'
    cause: linear scans
    remedy: Build an index once and look up in it; stop a scan as soon as its answer is known.
  shared-pointers:
    bound: memory
    frames: '^std::.*(_Sp_counted|shared_ptr|shared_count)'
    cause: copying and releasing shared pointers
    remedy: Pass shared_ptr by reference, and use plain pointers or indices where nothing is owned.
  allocation:
    bound: memory
    frames: '^operator (new|delete)|(malloc|calloc|realloc|(^c?|_)free)$|^malloc_|unlink_chunk|page_fault|^std::.*allocator'
    cause: allocating and freeing memory
    remedy: Allocate before the loop, reuse buffers, or take small objects from a pool.
  moving-bytes:
    bound: memory
    frames: 'mem(cpy|move|set)|^std::.*(copy_move|_M_erase)'
    cause: moving blocks of memory
    remedy: Prefer references and moves to copies, and erase from a vector in one sweep, not item by item.
  own-loop:
    cause: work in the function's own loops
    remedy: Look for a loop over the graph inside another, and hoist calls whose result does not change.
  unnamed:
    cause: library code, or functions without symbols
    remedy: See which calls it makes in the flame graph of a build that is not stripped, and make fewer of them.
  many-callers:
    cause: calls from many places
    remedy: Cache its result, or collect the requests and serve them together.
  recursion:
    cause: recursion
    remedy: Remember the nodes already visited, so that shared parts of the graph are walked once.
