// One memory fault per argument, in the order given.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int table[4];
volatile int four = 4;

void overrun_kernel() {
    int* row = new int[4];
    row[four] = 1;
    delete[] row;
}

void underrun_kernel() {
    int* row = new int[4];
    printf("%d\n", row[3 - four]);
    delete[] row;
}

void freed_kernel() {
    int* row = new int[4]();
    delete[] row;
    printf("%d\n", row[1]);
}

void twice_kernel() {
    void* block = malloc(16);
    free(block);
    free(block);
}

void stack_kernel() {
    int local[4] = {};
    local[four] = 1;
}

void global_kernel() { table[four] = 1; }

void leak_kernel() {
    for (int i = 0; i < 3; ++i) memset(malloc(100), 0, 100);
}

void unset_kernel() {
    int* row = new int[4];
    if (row[2] > 5) puts("large");
    delete[] row;
}

void null_kernel() { *(volatile int*)(long)(four - 4) = 1; }

int main(int argc, char** argv) {
    for (int i = 1; i < argc; ++i) {
        if (!strcmp(argv[i], "overrun")) overrun_kernel();
        if (!strcmp(argv[i], "underrun")) underrun_kernel();
        if (!strcmp(argv[i], "freed")) freed_kernel();
        if (!strcmp(argv[i], "twice")) twice_kernel();
        if (!strcmp(argv[i], "stack")) stack_kernel();
        if (!strcmp(argv[i], "global")) global_kernel();
        if (!strcmp(argv[i], "leak")) leak_kernel();
        if (!strcmp(argv[i], "unset")) unset_kernel();
        if (!strcmp(argv[i], "null")) null_kernel();
        if (!strcmp(argv[i], "abort")) abort();
        if (!strcmp(argv[i], "vanish")) _exit(0);
        if (!strcmp(argv[i], "fail")) return 7;
    }
}
