#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Data { float v[]; };

void main() {
    float a = v[0];
    if (a > 1.0) { v[1] = a * a; v[2] = a * a; } else { v[3] = a * a; v[4] = a * a; }
}
