#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Data { float v[]; };
layout(std430, binding = 1) buffer Wide { double d[]; };

void main() {
    double a = d[0];
    d[1] = a * 1.5lf;
    d[2] = a * 2.5lf;
}
