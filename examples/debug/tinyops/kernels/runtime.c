#include "runtime.h"

static int last_error = SUCCESS;

void launch(int blocks, void (*kernel)(int, const struct args *), int n, const struct args *args) {
    if (blocks < 1) {
        last_error = INVALID_CONFIGURATION;
        return;
    }
    for (int thread = 0; thread < blocks * BLOCK; thread++)
        for (int i = thread; i < n; i += blocks * BLOCK)
            kernel(i, args);
}

int peek_error(void) { return last_error; }

int take_error(void) {
    int error = last_error;
    last_error = SUCCESS;
    return error;
}
