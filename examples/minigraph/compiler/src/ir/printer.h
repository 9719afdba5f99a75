#pragma once

#include "ir/graph.h"

namespace minigraph {

// One line per operation. Equal functions give equal text, so that two compilers' outputs can be compared.
std::string Print(const Function &function);

}  // namespace minigraph
