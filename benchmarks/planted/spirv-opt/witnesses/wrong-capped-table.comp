#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Data { float v[]; };

#define X4(s) s s s s
void main() {
    float a = v[0];
    X4(X4(X4(X4(a = sin(a) * a + cos(a) * a;))))
    v[1] = a * a;
    if (a > 1.0) { v[2] = a * a; }
}
