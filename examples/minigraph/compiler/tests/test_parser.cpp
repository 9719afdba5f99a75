#include <stdexcept>

#include "graphs.h"

using namespace minigraph;

static std::string ErrorOf(const std::string &statements) {
    try {
        After<>(statements);
    } catch (const std::runtime_error &error) {
        return error.what();
    }
    return "no error";
}

TEST(ParserTest, RowsScaleWithTheSize) {
    const Function function = Parse("function f\r\ninput x 16N 4  # a comment\r\n", 3).front();
    EXPECT_EQ(function.tensors[0].rows, 48);
    EXPECT_EQ(function.tensors[0].columns, 4);
}

TEST(ParserTest, ErrorsNameTheLineAndTheCause) {
    EXPECT_EQ(ErrorOf("y = exp x"), "line 2: 'x' is not defined");
    EXPECT_EQ(ErrorOf("input x 8 4\n x = exp x"), "line 3: 'x' is defined twice");
    EXPECT_EQ(ErrorOf("input x 8 4\n y = add x"), "line 3: expected a second operand");
    EXPECT_EQ(ErrorOf("input x 8 4\n input z 4 4\n y = add x z"), "line 4: the shapes differ");
    EXPECT_EQ(ErrorOf("input x 0 4"), "line 2: '0' is not an extent from 1 to 16777216");
}
