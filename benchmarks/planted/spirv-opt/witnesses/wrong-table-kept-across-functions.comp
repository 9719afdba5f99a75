#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Data { float v[]; };

void bump() { v[0] += 1.0; }

void main() {
    v[0] = 2.0;
    bump();
}
