// Short ways to make a graph and to describe one.
#pragma once

#include "harness/harness.h"
#include "ir/parser.h"

namespace minigraph {

// The function with these statements, after each of the Passes in turn.
template <typename... Passes>
Function After(const std::string &statements) {
    Function function = Parse("function f\n" + statements, 1).front();
    (Passes().RunOnFunction(function), ...);
    return function;
}

// For example "load(x) exp store(y)".
inline std::string Outline(const Function &function) {
    std::string outline;
    for (const Operation &op : function.operations) {
        if (!outline.empty()) outline += " ";
        outline += OpcodeName(op.opcode);
        if (!op.argument.empty()) outline += "(" + op.argument + ")";
    }
    return outline;
}

}  // namespace minigraph
