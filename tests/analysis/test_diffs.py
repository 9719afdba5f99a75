import pytest

from passgate.analysis.diffs import describe, excerpt

SOURCE = """\
#define OPEN {
namespace outer { namespace {
template <class T>
static std::map<int, std::function<void(T)>> Collect(const T &graph,
                                                     int depth) {
    Log("}", '}', R"x(}")x", 1'000);  // }
    auto visit = [&](int id) { return id; };
}
}
class Tracker final : public Base<int> {
public:
    int Count() const { return 1; }
    bool operator()(int a) const { return a; }
    int member_{0};
};
Tracker::Tracker(int size) : first_{size}, second_(size) {
    Reserve();
}
Tracker::~Tracker() {
    Release();
}
int global = 0;
}
TEST_F(TrackerTest, Counts) {
    Check();
}
__attribute__((noinline, aligned(8))) bool Tracker::Seen() { Scan(); }
[[deprecated("old")]] decltype(auto) Find() { Search(); }
struct alignas(64) Line { int cells; };
template <class T> __global__ void Kernel(T *out) {
    CUDA_KERNEL_LOOP(i, n * m) { Store(i); }
}
void Branching() {
#ifdef FAST
    Quickly();
#endif
}
"""


def changes(project, before, after):
    def commit(files):
        for name in before.keys() | after.keys():
            (project.root / name).unlink(missing_ok=True)
        for name, text in files.items():
            (project.root / name).write_bytes(text.encode())
        project.commit()

    commit(before)
    commit(after)
    patch = project.git("diff-tree", "-r", "-p", "--binary", "--no-renames", "HEAD~", "HEAD").encode()
    return describe(patch, lambda path: (before.get(path, ""), after.get(path, "")))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("word", "functions", "line"),
    [
        ("depth", ["Collect"], 5),
        ("visit", ["Collect"], 7),
        ("return 1", ["Tracker::Count"], 12),
        ("return a", ["Tracker::operator()"], 13),
        ("member_", ["Tracker"], 14),
        ("Reserve", ["Tracker::Tracker"], 17),
        ("Release", ["Tracker::~Tracker"], 20),
        ("int global", [], 22),
        ("Check", ["TEST_F(TrackerTest, Counts)"], 25),
        ("Scan", ["Tracker::Seen"], 27),
        ("Search", ["Find"], 28),
        ("cells", ["Line"], 29),
        ("Store", ["Kernel"], 31),
        ("Quickly", ["Branching"], 35),
    ],
)
def test_a_hunk_names_the_function_that_changed(project, word, functions, line, ending):
    source = SOURCE.replace("\n", ending)
    [change] = changes(project, {"a.cpp": source}, {"a.cpp": source.replace(word, f"{word}2")})
    assert (change.functions, change.lines, change.added, change.removed) == (functions, [str(line)], 1, 1)
    assert change.text[2].rpartition("@@")[2].strip() == "".join(functions)


def test_new_deleted_binary_and_oddly_named_files(project):
    before = {"gone.cpp": "void Old() {\n}\n"}
    after = {"a b c.txt": "-- x\n++ y", '图"\t.cpp': "void New() {}\n", "z.bin": "\0\1"}
    found = {change.path: change for change in changes(project, before, after)}
    assert found.keys() == before.keys() | after.keys()
    assert (found["gone.cpp"].functions, found["gone.cpp"].lines) == (["Old"], [])
    assert found['图"\t.cpp'].functions == ["New"]
    assert (found["a b c.txt"].added, found["a b c.txt"].lines) == (2, ["1–2"])
    assert (found["z.bin"].binary, found["z.bin"].text) == (True, [])


def test_a_long_patch_is_cut(project):
    shown, left_out = excerpt(changes(project, {}, {"a.txt": ("x" * 999 + "\n") * 50}), most=10)
    assert (len(shown.splitlines()), left_out) == (10, 44)
    assert max(map(len, shown.splitlines())) < 250
