// Matrices in half precision, spread over the lanes of a warp as the tensor cores take them.
//
// A matrix is cut into squares of 16 × 16, padded with zeros. Of each square a lane holds four
// pairs of neighbouring columns, which are operand A of `warp_mma_float16`. Every kind of matrix
// here has the same interface: its Shape, and `square(i, j)` for indices that are known at
// compile time.
#pragma once

#include "core/matrix.cuh"

template <int ROWS_, int COLUMNS_>
struct Shape {
    static constexpr int ROWS = ROWS_, COLUMNS = COLUMNS_;
    static constexpr int DOWN = (ROWS + 15) / 16, ACROSS = (COLUMNS + 15) / 16;

    // Whether a square may hold anything but zeros.
    DEVICE static bool has(int, int) { return true; }
};

// Where this lane's pair p of square (i, j) starts.
DEVICE int pair_row(int i, int p) { return 16 * i + 8 * (p % 2) + lane() / 4; }
DEVICE int pair_column(int j, int p) { return 16 * j + 8 * (p / 2) + 2 * (lane() % 4); }

// Square (i, j) of the matrix whose entries are value(row, column).
template <class Size, class Value>
DEVICE uint4 square_of(Value value, int i, int j) {
    const auto entry = [&](int row, int column) {
        const bool exists = within(row, Size::ROWS, 16) && within(column, Size::COLUMNS, 16);
        return exists ? value(row, column) : 0.0f;
    };
    const auto pair = [&](int p) {
        const int row = pair_row(i, p), column = pair_column(j, p);
        return pack_halves(entry(row, column), entry(row, column + 1));
    };
    return {pair(0), pair(1), pair(2), pair(3)};
}

// The entries of a matrix in memory, or of its transpose.
DEVICE auto entries(const float* data, int stride, bool is_transposed) {
    return [=](int row, int column) {
        return load(data + (is_transposed ? column * stride + row : row * stride + column));
    };
}

// In registers.
template <int ROWS, int COLUMNS>
struct Fragments : Shape<ROWS, COLUMNS> {
    uint4 squares[Fragments::DOWN][Fragments::ACROSS];

    DEVICE uint4 square(int i, int j) const { return squares[i][j]; }
};

// The matrix whose squares are square(i, j).
template <int ROWS, int COLUMNS, class Square>
DEVICE Fragments<ROWS, COLUMNS> make_fragments(Square square) {
    using Result = Fragments<ROWS, COLUMNS>;
    Result result;
    unrolled<Result::DOWN, Result::ACROSS>(
        [&](int i, int j) { result.squares[i][j] = square(i, j); });
    return result;
}

template <int ROWS, int COLUMNS, class Value>
DEVICE Fragments<ROWS, COLUMNS> load_fragments(Value value) {
    return make_fragments<ROWS, COLUMNS>(
        [&](int i, int j) { return square_of<Shape<ROWS, COLUMNS>>(value, i, j); });
}

// A product with these sums or repeats.
template <int ROWS, int COLUMNS>
struct Ones : Shape<ROWS, COLUMNS> {
    DEVICE uint4 square(int i, int j) const {
        return square_of<Ones>([](int, int) { return 1.0f; }, i, j);
    }
};

// In shared memory, where each lane has 16 bytes of each square. PATTERN has a bit for each square
// in row-major order, which is clear if the square is empty.
template <int ROWS, int COLUMNS, unsigned long long PATTERN = ~0ull>
struct SharedFragments : Shape<ROWS, COLUMNS> {
    using Size = Shape<ROWS, COLUMNS>;
    uint4* data;

    DEVICE explicit SharedFragments(float* start)
        : data(reinterpret_cast<uint4*>(start) + lane()) {}

    DEVICE static bool has(int i, int j) { return PATTERN >> (i * Size::ACROSS + j) % 64 & 1; }
    DEVICE uint4* at(int i, int j) const { return data + WARP * (i * Size::ACROSS + j); }
    DEVICE uint4 square(int i, int j) const { return load_anew(at(i, j)); }

    template <class Value>
    DEVICE void threadblock_fill(Threads threads, Value value) const {
        const Threads warps = {threads.index / WARP, threads.count / WARP};
        warps.for_each(Size::DOWN * Size::ACROSS, [&](int index) {
            const int i = index / Size::ACROSS, j = index % Size::ACROSS;
            if (has(i, j)) store(at(i, j), square_of<Size>(value, i, j));
        });
    }

    // Each lane will read back only what it wrote, so this needs no barrier.
    template <class Any>
    DEVICE void save(const Any& matrix) const {
        unrolled<Size::DOWN, Size::ACROSS>(
            [&](int i, int j) { store(at(i, j), matrix.square(i, j)); });
    }
};

template <class Any>
DEVICE auto transposed(const Any& matrix) {
    return make_fragments<Any::COLUMNS, Any::ROWS>([&](int j, int i) {
        const uint4 square = matrix.square(i, j);
        const bool has_lower = 16 * i + 8 < Any::ROWS, has_right = 16 * j + 8 < Any::COLUMNS;
        return uint4{warp_transpose(square.x), has_right ? warp_transpose(square.z) : 0,
                     has_lower ? warp_transpose(square.y) : 0,
                     has_lower && has_right ? warp_transpose(square.w) : 0};
    });
}

template <class Any>
DEVICE auto rectified(const Any& matrix) {
    return make_fragments<Any::ROWS, Any::COLUMNS>([&](int i, int j) {
        const auto [x, y, z, w] = matrix.square(i, j);
        return uint4{relu_halves(x), relu_halves(y), relu_halves(z), relu_halves(w)};
    });
}

// A gradient where its activation was positive.
template <class Any, class Activation>
DEVICE auto masked(const Any& gradient, const Activation& activation) {
    return make_fragments<Any::ROWS, Any::COLUMNS>([&](int i, int j) {
        const uint4 g = gradient.square(i, j), a = activation.square(i, j);
        return uint4{g.x & positive_halves(a.x), g.y & positive_halves(a.y),
                     g.z & positive_halves(a.z), g.w & positive_halves(a.w)};
    });
}
