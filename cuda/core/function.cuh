// The functions of a block's expressions, in float or double, as plan/src/ops.rs defines them. A
// generated kernel passes a literal, and the switch folds away.
#pragma once

#include "core/intrinsics.cuh"

enum class REPR_C Function {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    Greater,
    Equal,
    When,
    Abs,
    Sqrt,
    Exp,
    Ln
};

template <class T>
DEVICE T apply(Function function, T a, T b) {
    switch (function) {
        case Function::Add:
            return a + b;
        case Function::Subtract:
            return a - b;
        case Function::Multiply:
            return a * b;
        case Function::Divide:
            return a / b;
        // Unlike fmin and fmax, these keep NaN.
        case Function::Min:
            return a < b || a != a ? a : b;
        case Function::Max:
            return a > b || a != a ? a : b;
        case Function::Greater:
            return a > b;
        case Function::Equal:
            return a == b;
        case Function::When:
            return b == 0 ? 0 : a;
        case Function::Abs:
            return fabs(a);
        case Function::Sqrt:
            return sqrt(a);
        case Function::Exp:
            return exp(a);
        default:
            return log(a);
    }
}
