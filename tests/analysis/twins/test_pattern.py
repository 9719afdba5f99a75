import pytest

from passgate.analysis.twins.languages import SUFFIXES
from passgate.analysis.twins.pattern import callers, compile_pattern
from passgate.analysis.twins.sites import Parsed
from passgate.errors import Inconclusive

C = """static int f(int a) { return a; }
void g(int n) {
  f(n);
  int y = f(1) * 2;
  if (n == 0) { return; }
  if (n == 0) return;
  for (int i = 0; i <= n; i++) { p->f(i, y); }
  y = n * y;
  char *s = malloc(strlen(t)); /* f(n) */
}
"""
CUDA = """template <typename T>
__global__ void __launch_bounds__(256) Fill(T* __restrict__ p, int n) {
  CUDA_KERNEL_LOOP(i, n) { p[i] = ns::f<T>(i); }
}
template <typename T> HOSTDEVICE inline T& Box<T>::get(int i) const { return f(i); }
void Run(int n) {
  Fill<float><<<config.grid,
                config.block, 0, dev_ctx.stream()>>>(p, n);
  phi::Fill<<<1, 32>>>(p, n);
  box.template f<int, 2>(n);
  other::f(n, n);
  Functor<float>()(p, n);
  auto e = outer::ns::f<int>(n);
}
#define LAUNCH(T)  \\
  case k##T:       \\
    Fill<T><<<g, b>>>(p, 0)
struct Functor { void operator()(int n) { Functor<int> inner(p, n); } };
TEST(Fill, Empty) { Run(0); }
"""
PYTHON = """from m import f as other
class A:
    async def f(self, n: int) -> str:
        说明 = '中文'; return f'{n} 字节'
def g(n):
    try:
        return f(n) + m.f(n, axis=0) + other(n)
    except ValueError:
        pass
    if n == 0:
        np.sqrt(n)
    return sqrt(n)
"""


def found(text, language, find):
    return list(Parsed("file", text, language, lambda _: True).sites(find, compared=True))


def lines(text, language, pattern):
    search = compile_pattern(pattern, language)
    assert all(word in text for word in search.words)
    return sorted(site.lines.start for site in found(text, language, search.find))


@pytest.mark.parametrize("language", ["c", "cpp"])
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("f($A)", [3, 4]),
        ("f($$$)", [3, 4, 7]),
        ("f($A);", [3]),
        ("$F(strlen($S))", [9]),
        ("malloc(strlen($S))", [9]),
        ("$P->f($$$)", [7]),
        ("$A * $B", [4, 8]),
        ("$A * f($B)", []),
        ("$I <= n", [7]),
        ("int $V = $E", [4, 7]),
        ("if (n == 0)", [5, 6]),
        ("if ($A) $B", [5, 6]),
        ("if ($A) { $$$ }", [5]),
        ("for ($T $I = 0; $I <= $N; $I++) { $$$ }", [7]),
        ("return $A;", [1]),
        ("int f($$$) { $$$ }", [1]),
        ("$R f($$$)", [1]),
    ],
)
def test_c(language, pattern, expected):
    assert lines(C, language, pattern) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("Fill<<<$$$>>>($$$)", [7, 9, 17]),
        ("Fill<$T><<<$$$>>>($$$)", [7, 17]),
        ("Fill<<<$G, $B>>>($P, n)", [9]),
        ("$K<<<$$$>>>($$$)", [7, 9, 17]),
        ("$K<<<config.grid, $$$>>>($$$);", [7]),
        ("Fill($P, $N)", [7, 9, 17]),
        ("f($A)", [3, 5, 10, 13]),
        ("ns::f($$$)", [3, 5, 13]),
        ("ns::f<$T>($A)", [3, 13]),
        ("f<int, $N>($$$)", [10]),
        ("__global__ void Fill($$$) { $$$ }", [2]),
        ("$R Box::get($$$) { $$$ }", [5]),
        ("void Functor::operator()($$$)", [18]),
    ],
)
def test_cuda(pattern, expected):
    assert lines(CUDA, "cpp", pattern) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ('f"{$N} 字节"', [4]),
        ("f($$$)", [7, 7]),
        ("{n}", [4]),
        ("f($A, axis=0)", [7]),
        ("axis=0", [7]),
        ("np.sqrt($A)", [11]),
        ("sqrt($A)", [11, 12]),
        ("def f($$$): $$$", [3]),
        ("def f", [3]),
        ("if $A == 0:", [10]),
        ("except $E: pass", [8]),
        ("说明 = $A", [4]),
    ],
)
def test_python(pattern, expected):
    assert lines(PYTHON, "python", pattern) == expected


@pytest.mark.parametrize("language", ["c", "cpp", "python"])
@pytest.mark.parametrize("pattern", ["f($A", "f(); g();", "", "$A", "$$$", "a +", "}"])
def test_what_is_not_a_pattern(language, pattern):
    with pytest.raises(Inconclusive):
        compile_pattern(pattern, language)


def test_callers_and_the_functions_that_hold_them():
    sites = found(CUDA, "cpp", callers(["f", "Fill", "Functor", "Run"], "cpp"))
    assert sorted((site.lines.start, site.function.name) for site in sites) == [
        (3, "Fill"),
        (5, "Box::get"),
        *((line, "Run") for line in (7, 9, 10, 11, 12, 13)),
        (17, "LAUNCH"),
        (18, "Functor::operator()"),
        (19, "TEST(Fill, Empty)"),
    ]


def test_a_python_caller_may_use_another_name():
    sites = found(PYTHON, "python", callers(["f"], "python"))
    assert [site.tokens[0] for site in sites] == ["f", "m", "other"]


@pytest.mark.parametrize("language", sorted(set(SUFFIXES.values())))
def test_every_language_has_a_grammar(language):
    assert found("", language, lambda root: root.children()) == []


def test_a_launch_that_looks_like_a_declaration():
    assert lines("void f() {\n  kernel<<<BLOCKS(rows * cols), THREADS>>>(input, rows);\n}", "cpp", "kernel($$$)") == [2]


def test_a_loop_macro_does_not_hide_what_follows():
    kernel = "void k() {\n  CUDA_KERNEL_LOOP(i, static_cast<long>(a) * b) {\n    long j = i % b;\n  }\n}\n"
    sites = found(kernel + "void run() {\n  k<<<1, 2>>>();\n}\n", "cpp", callers(["k"], "cpp"))
    assert [(site.lines.start, site.function.name) for site in sites] == [(7, "run")]


def test_a_go_call_is_not_taken_for_a_conversion():
    assert lines("package m\nfunc a() { fmt.Println(x) }\n", "go", "fmt.Println($A)") == [2]


def test_code_nested_too_deeply_is_refused():
    with pytest.raises(Inconclusive, match="levels deep"):
        lines("f(" * 3000 + ")" * 3000, "python", "f($A)")
