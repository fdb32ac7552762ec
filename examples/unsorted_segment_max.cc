// The greatest of the rows in each segment: c++ -std=c++17 unsorted_segment_max.cc -lflexor && ./a.out
#include <flexor/flexor.hpp>
#include <iostream>

int main() try {
    flexor::Scope root;
    auto largest = unsorted_segment_max(root, {{1.f, 2.f}, {3.f, 4.f}}, {0, 0}, 1);
    std::cout << largest.eval() << '\n';
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
