/* A CPU runtime with a GPU's manners: a launch returns nothing, and its error waits until someone asks. */
#pragma once

enum { BLOCK = 64, GRID = 8 };
enum { SUCCESS = 0, INVALID_CONFIGURATION = 9 };

struct args {
    const float *in;
    float *out;
    int width;
    float value;
};

/* Call the kernel for each index below n, spread over this many blocks. */
void launch(int blocks, void (*kernel)(int, const struct args *), int n, const struct args *args);

int peek_error(void);
int take_error(void);
