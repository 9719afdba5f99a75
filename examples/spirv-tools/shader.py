"""Prints a compute shader that calls a small branching function N times: python3 shader.py N"""

import sys

HEAD = """#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Data { float v[]; };

void step_down(int slot, float limit) {
    if (v[slot] > limit) { v[slot] = limit; }
}

void main() {"""

print(HEAD)
for call in range(int(sys.argv[1])):
    print(f"    step_down({call % 64}, {call % 7}.0);")
print("}")
