#include <getopt.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

#include "driver/compile.h"

namespace {

int Usage() {
    std::fputs("usage: minigraph INPUT [--size N] -o OUTPUT   (N is a whole number from 1)\n", stderr);
    return 2;
}

}  // namespace

int main(int argc, char **argv) {
    const option longOptions[] = {{"size", required_argument, nullptr, 's'}, {}};
    const char *sizeText = "1";
    const char *output = nullptr;
    for (int flag; (flag = getopt_long(argc, argv, "o:", longOptions, nullptr)) != -1;) {
        if (flag == '?') return Usage();
        (flag == 's' ? sizeText : output) = optarg;
    }
    char *rest = nullptr;
    const long size = std::strtol(sizeText, &rest, 10);
    if (*rest != '\0' || size < 1 || size > INT_MAX || output == nullptr || optind != argc - 1) return Usage();
    return minigraph_compile(argv[optind], static_cast<int>(size), output);
}
