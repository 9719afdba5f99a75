# What a hot function's time suggests, and what to try.
#
# `frames` is a regular expression, searched in the library functions that a sample passed through below the project's
# own code (names without template arguments). The first entry that matches takes the sample, so order matters: a vector
# that grows also calls malloc. Entries without `frames` are chosen by the shape of the stacks. `bound` says which
# resource that time counts towards. `python` is as `frames` for a Python Pass, and is searched in `file:function`.
advice:
  python-imports:
    bound: io
    python: '^<frozen importlib'
    cause: importing modules
    remedy: Import less on this path, or import once, before the loop.
  python-copying:
    bound: memory
    python: '^stdlib/(copy|copyreg|pickle)\.py|^stdlib/dataclasses\.py:(replace|_?as(dict|tuple))'
    cause: copying objects
    remedy: Share what does not change, and copy only the part that does, without deepcopy.
  python-text:
    python: '^stdlib/(re[/.]|sre_|string|textwrap|pprint|json/)'
    cause: regular expressions and formatting
    remedy: Compile each pattern once, and format only text that is used.
  python-types:
    python: '^stdlib/(typing|inspect|enum|abc)\.py|^<frozen abc>'
    cause: checking types at run time
    remedy: Keep isinstance() on a Protocol or an abstract class out of the loop, or cache its answer by type.
  python-equality:
    python: ':(.*\.)?__(eq|ne|hash|lt)__$'
    cause: comparing and hashing objects
    remedy: Look up in a set or a dict and not in a list, cache the hash, or compare by identity.
  rust-copying:
    bound: memory
    frames: '^(alloc|core|hashbrown|std)::.*::(clone|to_vec|to_owned)$'
    cause: cloning values
    remedy: Borrow in place of clone(), or share the value with Rc or an index.
  io:
    bound: io
    frames: '^_*(GI_+)?(libc_)?(p?read|p?writev?|f?open(at)?|close|f?sync|fwrite|fread|fflush|fputs|opendir|readdir|mkdir|[fl]?stat(at)?)(64)?(_nocancel)?$|^(vfs|ksys|ext4|xfs)_|^_IO_(new_)?(file|do)_|^std::.*(filebuf|basic_file|filesystem|ostream::flush|endl)'
    python: '^stdlib/(logging/|pathlib|shutil|tempfile)'
    cause: reading or writing files, such as logs
    remedy: Take logging out of the loop, test the log level before formatting, and write in batches.
  vector-growth:
    bound: memory
    frames: '_M_realloc_(insert|append)|_M_default_append|__(push|emplace)_back_slow_path|^alloc::raw_vec::.*grow'
    cause: vectors that reallocate as they grow
    remedy: Call reserve() with the final size, or reuse one vector across iterations.
  copying:
    bound: memory
    frames: '_M_copy$|_Hashtable::_M_assign|uninitialized_copy|uninit_copy|^std::.*vector::(vector|operator=)$'
    cause: copying containers
    remedy: Pass and iterate by const reference, and move what is handed over.
  strings:
    bound: compute
    frames: '^std::.*(string(buf|stream)?::|to_string|ostream|num_put|locale)|__to_xstring|printf|^_*(strn?(case)?cmp|memcmp|strn?len)|^(core|alloc)::(fmt|str|string)::'
    cause: building or comparing strings
    remedy: Look names up in a hash table or give them integer keys, reserve before appending, and format only text that is used.
  hashing:
    bound: memory
    frames: '^std::.*(_Hashtable|_Map_base|_Hash_|unordered_|__hash_table)|^hashbrown::|^core::hash::'
    cause: hash table look-ups and inserts
    remedy: Reserve buckets, check that the hash spreads the keys, look each key up once, or index a vector by id.
  trees:
    bound: memory
    frames: '^std::.*(_Rb_tree|__tree|\b(multi)?(map|set)::|_List_|\blist::)|^alloc::collections::(btree|linked_list)'
    cause: walking the nodes of a map, set or list
    remedy: Keep a tree only where sorted order matters. Use a hash map to look up, and a vector of indices to walk.
  sorting:
    bound: compute
    frames: '^std::.*(sort|_heap)|^qsort|^core::slice::sort::'
    cause: sorting
    remedy: Sort once after the changes and not after each, or sort only the part that is needed.
  scanning:
    bound: compute
    frames: '^std::(__1::)?_*(find|count|remove|search|any_of|all_of|none_of)|__normal_iterator|__gnu_cxx::operator|^core::.*::(any|all|find|position|contains)$'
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
  python-loop:
    cause: work in the function's own lines, and in the built-in calls on them
    remedy: On its hot lines, look for a walk over all operations inside another, and for a search of a list, as by index(), remove() or the operator in.
  python-library:
    cause: calls into the standard library or an installed package
    remedy: See which calls it makes in the flame graph. Make fewer of them, or cache their results.
  unnamed:
    cause: library code, or functions without symbols
    remedy: See which calls it makes in the flame graph of a build that is not stripped, and make fewer of them.
  many-callers:
    cause: calls from many places
    remedy: Cache its result, or collect the requests and serve them together.
  recursion:
    cause: recursion
    remedy: Remember the nodes already visited, so that shared parts of the graph are walked once.
