// C++ with virtual calls: builds trees of expressions on the heap, simplifies them, and evaluates them.
// spu-image: virtual.elf -g0 -fno-exceptions ../kernels/main.c
#include <stdlib.h>

#include <functional>
#include <memory>

#include "../kernels/kernel.h"

namespace {

struct Node;
using Tree = std::unique_ptr<Node>;
using Variables = uint32_t[8];

struct Node {
    // The library's own `new` would bring in all of exception handling.
    static void *operator new(size_t size) { return malloc(size); }
    static void operator delete(void *node) { free(node); }

    virtual ~Node() = default;
    virtual uint32_t evaluate(Variables &) const { return 0; }
    // Simplifies the children, and says whether the node's value is constant.
    virtual bool fold() { return false; }
};

struct Constant : Node {
    uint32_t value;
    explicit Constant(uint32_t value) : value(value) {}
    uint32_t evaluate(Variables &) const override { return value; }
    bool fold() override { return true; }
};

bool simplify(Tree &tree) {
    Variables none = {};
    if (!tree->fold()) return false;
    tree.reset(new Constant(tree->evaluate(none)));
    return true;
}

Tree grow(int depth);

struct Variable : Node {
    int index = random_word() % 8;
    uint32_t evaluate(Variables &variables) const override { return variables[index]; }
};

struct Assignment : Variable {
    Tree value;
    explicit Assignment(int depth) : value(grow(depth)) {}
    uint32_t evaluate(Variables &variables) const override { return variables[index] = value->evaluate(variables); }
    bool fold() override { return simplify(value), false; }
};

template <class Operation> struct Binary : Node {
    Tree left, right;
    explicit Binary(int depth) : left(grow(depth)), right(grow(depth)) {}
    uint32_t evaluate(Variables &variables) const override {
        uint32_t first = left->evaluate(variables);
        return Operation()(first, right->evaluate(variables));
    }
    bool fold() override { return simplify(left) & simplify(right); }
};

struct Choice : Node {
    Tree condition, odd, even;
    explicit Choice(int depth) : condition(grow(depth / 2)), odd(grow(depth)), even(grow(depth)) {}
    uint32_t evaluate(Variables &variables) const override {
        return (condition->evaluate(variables) % 2 ? odd : even)->evaluate(variables);
    }
    bool fold() override { return simplify(condition) & simplify(odd) & simplify(even); }
};

struct Mix {
    uint32_t operator()(uint32_t a, uint32_t b) const { return mix(a, b); }
};

Tree grow(int depth) {
    if (depth-- == 0) return random_word() % 3 ? Tree(new Variable) : Tree(new Constant(random_word()));
    switch (random_word() % 8) {
    case 0: return Tree(new Binary<std::plus<uint32_t>>(depth));
    case 1: return Tree(new Binary<std::minus<uint32_t>>(depth));
    case 2: return Tree(new Binary<std::multiplies<uint32_t>>(depth));
    case 3: return Tree(new Binary<std::bit_xor<uint32_t>>(depth));
    case 4: return Tree(new Binary<std::less<uint32_t>>(depth));
    case 5: return Tree(new Binary<Mix>(depth));
    case 6: return Tree(new Assignment(depth));
    default: return Tree(new Choice(depth));
    }
}

} // namespace

uint32_t kernel(uint32_t rounds, UNUSED_MEMORY) {
    uint32_t sum = 0;
    Variables variables = {};
    while (rounds--) {
        Tree tree = grow(8);
        simplify(tree);
        for (int i = 0; i < 64; i++) {
            variables[i % 8] = random_word();
            sum = mix(sum, tree->evaluate(variables));
        }
    }
    return sum;
}
