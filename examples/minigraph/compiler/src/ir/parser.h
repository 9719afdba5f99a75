// The text format: one statement a line, with `#` starting a comment.
//
//   function NAME
//   input NAME ROWS COLUMNS        ROWS is a number, or a multiple of the size such as 16N
//   NAME = add|sub|mul|max A B     a one-row operand is repeated for every row of the other
//   NAME = exp|neg A
//   NAME = scale A FACTOR
//   output NAME
#pragma once

#include "ir/graph.h"

namespace minigraph {

// Throws std::runtime_error, naming the line.
Program Parse(const std::string &text, int size);

}  // namespace minigraph
