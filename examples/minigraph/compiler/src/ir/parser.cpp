#include "ir/parser.h"

#include <cmath>
#include <cstdlib>
#include <map>
#include <sstream>
#include <stdexcept>

namespace minigraph {
namespace {

constexpr long kMaxExtent = 1 << 24;

class Parser {
public:
    explicit Parser(int size) : size_(size) {}

    Program Run(const std::string &text) {
        std::istringstream lines(text);
        for (std::string line; std::getline(lines, line);) {
            ++lineNumber_;
            words_ = std::istringstream(line.substr(0, line.find('#')));
            std::string word;
            if (words_ >> word) Statement(word);
            if (words_ >> word) Fail("unexpected '" + word + "'");
        }
        if (program_.empty()) throw std::runtime_error("no function is defined");
        return std::move(program_);
    }

private:
    void Statement(const std::string &first) {
        if (first == "function") {
            program_.emplace_back().name = Word("a name");
            names_.clear();
        } else if (program_.empty()) {
            Fail("expected 'function'");
        } else if (first == "input") {
            Input();
        } else if (first == "output") {
            Output();
        } else {
            Assignment(first);
        }
    }

    void Input() {
        Operation load;
        load.argument = Word("a name");
        const int rows = Extent();
        Define(load.argument, load, rows, Extent());
    }

    void Output() {
        Operation store;
        store.opcode = Opcode::Store;
        store.argument = Word("a name");
        store.inputs.push_back(Find(store.argument));
        program_.back().operations.push_back(store);
    }

    void Assignment(const std::string &name) {
        if (Word("'='") != "=") Fail("expected '='");
        Operation op;
        op.opcode = Arithmetic();
        op.inputs.push_back(Find(Word("an operand")));
        if (op.opcode == Opcode::Scale) {
            op.factor = Factor();
        } else if (op.opcode != Opcode::Exp && op.opcode != Opcode::Neg) {
            op.inputs.push_back(Find(Word("a second operand")));
        }
        const Tensor a = program_.back().tensors[op.inputs.front()];
        const Tensor b = program_.back().tensors[op.inputs.back()];
        if (a.columns != b.columns || (a.rows != b.rows && a.rows != 1 && b.rows != 1)) Fail("the shapes differ");
        Define(name, op, std::max(a.rows, b.rows), a.columns);
    }

    void Define(const std::string &name, Operation op, int rows, int columns) {
        op.output = program_.back().AddTensor(rows, columns);
        if (!names_.emplace(name, op.output).second) Fail("'" + name + "' is defined twice");
        program_.back().operations.push_back(op);
    }

    TensorId Find(const std::string &name) const {
        const auto found = names_.find(name);
        if (found == names_.end()) Fail("'" + name + "' is not defined");
        return found->second;
    }

    Opcode Arithmetic() {
        const std::string word = Word("an operation");
        for (Opcode opcode :
             {Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Max, Opcode::Exp, Opcode::Neg, Opcode::Scale}) {
            if (word == OpcodeName(opcode)) return opcode;
        }
        Fail("'" + word + "' is not an operation");
    }

    int Extent() {
        const std::string word = Word("an extent");
        char *rest = nullptr;
        const long count = std::strtol(word.c_str(), &rest, 10);
        const bool scaled = *rest == 'N';
        const long unit = scaled ? size_ : 1;
        if (rest[scaled ? 1 : 0] != '\0' || count < 1 || count > kMaxExtent / unit) {
            Fail("'" + word + "' is not an extent from 1 to " + std::to_string(kMaxExtent));
        }
        return static_cast<int>(count * unit);
    }

    double Factor() {
        const std::string word = Word("a factor");
        char *rest = nullptr;
        const double factor = std::strtod(word.c_str(), &rest);
        if (*rest != '\0' || !std::isfinite(factor)) Fail("'" + word + "' is not a number");
        return factor;
    }

    std::string Word(const char *wanted) {
        std::string word;
        if (!(words_ >> word)) Fail(std::string("expected ") + wanted);
        return word;
    }

    [[noreturn]] void Fail(const std::string &cause) const {
        throw std::runtime_error("line " + std::to_string(lineNumber_) + ": " + cause);
    }

    int size_;
    int lineNumber_ = 0;
    std::istringstream words_;
    std::map<std::string, TensorId> names_;
    Program program_;
};

}  // namespace

Program Parse(const std::string &text, int size) {
    if (size < 1) throw std::runtime_error("the size must be at least 1");
    return Parser(size).Run(text);
}

}  // namespace minigraph
