import subprocess

from passgate.analysis.timers.tail_calls import tail_called

SOURCE = """
#define KEPT __attribute__((noinline))
volatile int sink;
KEPT void last(void) { sink++; }
KEPT void called(void) { sink += 2; }
KEPT void next(void) { sink += 3; last(); }
KEPT void fold(void) { called(); next(); }
int main(void) { fold(); }
"""


def test_a_jump_to_another_function_is_followed_and_a_call_is_not(tmp_path):
    for level, wanted in (("-O2", {"next", "last"}), ("-O0", set())):
        subprocess.run(["cc", level, "-xc", "-", "-o", tmp_path / level], input=SOURCE, text=True, check=True)
        assert tail_called(tmp_path / level, "fold") == wanted
