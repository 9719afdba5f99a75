// The graph IR. Each tensor is written by exactly one operation, which comes before all that read it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace minigraph {

using TensorId = int;  // an index into Function::tensors
using OpId = int;      // an index into Function::operations
constexpr int kNone = -1;

enum class Opcode { Load, Store, Add, Sub, Mul, Max, Exp, Neg, Scale };

const char *OpcodeName(Opcode opcode);

struct Tensor {
    int rows = 0;
    int columns = 0;
    int64_t address = kNone;  // in on-chip memory; set by AssignMemory

    int64_t Bytes() const { return int64_t{rows} * columns * int64_t{sizeof(float)}; }
};

struct Operation {
    Opcode opcode = Opcode::Load;
    std::vector<TensorId> inputs;
    TensorId output = kNone;  // a Store has none
    std::string argument;     // Load and Store: the function's argument that is read or written
    int firstRow = 0;         // Load and Store: where in that argument
    double factor = 1;        // Scale
    OpId waitsFor = kNone;    // set by CodegenPreproc

    bool Reads(TensorId tensor) const;
};

struct Function {
    std::string name;
    std::vector<Tensor> tensors;
    std::vector<Operation> operations;
    int64_t memoryBytes = 0;  // set by AssignMemory

    int OpCount() const { return static_cast<int>(operations.size()); }
    TensorId AddTensor(int rows, int columns);

    // Keeps only these operations, in this order.
    void Reorder(const std::vector<OpId> &order);
};

using Program = std::vector<Function>;

}  // namespace minigraph
