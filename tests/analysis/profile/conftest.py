import shutil
import subprocess

import pytest

PROGRAM = """
#include <map>
#include <vector>
namespace cc {
struct Fill {
  std::vector<char> kept;
  __attribute__((noinline)) void Keep() { kept.resize(3000000); kept[7] = 1; }
  __attribute__((noinline)) int RunOnFunction(int n) {
    std::map<int, int> seen;
    for (int i = 0; i < n; i++) seen[i % 5000] += i & 1;
    return seen.size();
  }
};
}
int main(int argc, char**) {
  cc::Fill fill;
  fill.Keep();
  return fill.RunOnFunction(argc > 1 ? 1500000 : 5000) != 5000;
}
"""


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """An optimised C++ program with one Pass. Given an argument, it works long enough to be sampled."""
    if not shutil.which("c++"):
        pytest.skip("no C++ compiler")
    path = tmp_path_factory.mktemp("program") / "fill"
    subprocess.run(["c++", "-O2", "-g", "-xc++", "-", "-o", path], input=PROGRAM, text=True, check=True)
    return path
