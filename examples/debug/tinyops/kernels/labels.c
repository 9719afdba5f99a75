#include "runtime.h"

static void one_hot_kernel(int i, const struct args *a) {
    a->out[i] = a->in[i / a->width] == i % a->width;
}

void one_hot(const float *labels, float *out, int count, int classes) {
    struct args args = {labels, out, classes, 0};
    int n = count * classes;
    launch(GRID, one_hot_kernel, n, &args);
}

void smooth_labels(const float *labels, float *out, int count, int classes, float epsilon) {
    one_hot(labels, out, count, classes);
    for (int i = 0; i < count * classes; i++)
        out[i] += epsilon * (1.0f / classes - out[i]);
}
