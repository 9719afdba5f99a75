import pytest

from passgate.analysis.unittests.changes import declares_the_same_tests, only_added_to

CPP = """#include "pass.h"
namespace a::b {
class Fixture : public Test { int n = 3; };
TEST_F(Fixture, Sums) {
    EXPECT_EQ(Sum("}", n), 6);  // three numbers
}
}  // namespace
"""
PYTHON = "class TestSum:\n    def test_one(self):\n        assert total(1) == 1\n"


@pytest.mark.parametrize(
    ("old", "new", "harmless"),
    [
        ("}  // namespace", "int Helper() { return 1; }\nTEST(New, One) { EXPECT_EQ(Helper(), 1); }\n}", True),
        ('"pass.h"', '"pass.h"\n#include <map>', True),
        ("three numbers", "3 numbers", True),
        ("\n", "\r\n", True),
        ("n), 6", "n),\n        6", True),
        ("n), 6", "n), 7", False),
        ("Sums) {", "Sums) {\n    return;", False),
        ("    EXPECT_EQ", "//  EXPECT_EQ", False),
        ("n = 3", "n = 0", False),
        ('"pass.h"', '"pass.h"\n#define EXPECT_EQ(a, b)', False),
    ],
)
def test_cpp(old, new, harmless):
    assert only_added_to("test_sum.cpp", CPP, CPP.replace(old, new)) is harmless


def test_python():
    assert only_added_to("test.py", PYTHON, PYTHON + "    def test_two(self):\n        assert total(2) == 3\n")
    assert not only_added_to("test.py", PYTHON, PYTHON.replace("        assert", "        return\n        assert"))
    assert not only_added_to("test.py", PYTHON, "@skip\n" + PYTHON)


def test_other_files_may_gain_lines():
    assert only_added_to("CMakeLists.txt", "a.cpp\nc.cpp\n", "a.cpp\nb.cpp\nc.cpp\n")
    assert not only_added_to("golden.txt", "1\n2\n", "1\n3\n")


OLDER = "import os\nLIMIT = 1\nclass Sum(TestCase):\n    def test_one(self):\n        assert error() < LIMIT\n"


@pytest.mark.parametrize(
    ("new", "harmless"),
    [
        (OLDER + "def test_one():\n    assert 1\nclass More(Sum):\n    def test_one(self): pass\n", True),
        (OLDER + "import os.path\nfrom a import b\nOTHER: int = 2\n", True),
        (OLDER + "if __name__ == '__main__':\n    main()\n", True),
        (OLDER + "    def test_one(self): pass\n", False),
        (OLDER + "class Sum: pass\n", False),
        (OLDER + "LIMIT = 100\n", False),
        (OLDER + "LIMIT *= 100\n", False),
        (OLDER + "from a import b as LIMIT\n", False),
        (OLDER + "Sum.test_one = print\n", False),
        (OLDER + "if True:\n    del Sum\n", False),
        (OLDER + "pytestmark = pytest.mark.xfail\n", False),
        (OLDER + "    __test__ = False\n", False),
        (OLDER + "pytest.skip(allow_module_level=True)\n", False),
        (OLDER.replace("(TestCase)", ""), False),
    ],
)
def test_an_addition_that_undoes_a_python_test_is_a_change(new, harmless):
    assert only_added_to("test.py", OLDER, new) is harmless


@pytest.mark.parametrize(
    ("new", "same"),
    [
        ("add_library(x y.cpp)\r\nADD_TEST( NAME a\r\n  COMMAND check )\r\nadd_test(NAME b COMMAND other)", True),
        ("add_test(NAME a COMMAND true)", False),
        ("# add_test(NAME a COMMAND check)", False),
        ("add_test(NAME a COMMAND check)\nset_tests_properties(a PROPERTIES WILL_FAIL ON)", False),
    ],
)
def test_a_cmake_file_may_add_tests_but_not_run_one_otherwise(new, same):
    assert declares_the_same_tests("add_test(NAME a COMMAND check)", new) == same
