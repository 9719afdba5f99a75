#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Data { float v[]; };
layout(push_constant) uniform Limits { float limit; };

void main() {
    if (v[0] > limit) { v[1] = limit; }
}
