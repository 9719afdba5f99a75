// The embedding kernel. It reads a table and token ids from stdin, and writes the tokens' rows to stdout.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VOCABULARY = 50, WIDTH = 64, TOKENS = 32 };

static void gather_rows(const uint16_t *table, const int32_t *ids, uint16_t *rows) {
    for (int token = 0; token <= TOKENS; ++token) {
        memcpy(rows + token * WIDTH, table + ids[token] * WIDTH, WIDTH * sizeof *rows);
    }
}

int main(void) {
    uint16_t *table = malloc(VOCABULARY * WIDTH * sizeof *table);
    int32_t *ids = malloc(TOKENS * sizeof *ids);
    uint16_t *rows = malloc(TOKENS * WIDTH * sizeof *rows);
    if (!fread(table, VOCABULARY * WIDTH * sizeof *table, 1, stdin)) return 1;
    if (!fread(ids, TOKENS * sizeof *ids, 1, stdin)) return 1;
    gather_rows(table, ids, rows);
    fwrite(rows, TOKENS * WIDTH * sizeof *rows, 1, stdout);
    free(rows);
    free(ids);
    free(table);
    return 0;
}
