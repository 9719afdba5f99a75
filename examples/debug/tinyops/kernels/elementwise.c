#include "runtime.h"

static void scale_kernel(int i, const struct args *a) { a->out[i] = a->in[i] * a->value; }

void scale(const float *in, float *out, int n, float factor) {
    if (n == 0)
        return;
    struct args args = {in, out, 0, factor};
    launch(GRID, scale_kernel, n, &args);
}

static void relu_kernel(int i, const struct args *a) { a->out[i] = a->in[i] > 0 ? a->in[i] : 0; }

void relu(const float *in, float *out, int n) {
    struct args args = {in, out, 0, 0};
    launch(GRID, relu_kernel, n, &args);
}
