// The library's entry point. It has C linkage, so that other languages can call it.
#pragma once

// Compiles the file `input` and writes the program to `output`. Returns 0, or 1 after a message on stderr.
extern "C" int minigraph_compile(const char *input, int size, const char *output);
