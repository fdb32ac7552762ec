/* Calls the saved function `step` of test_saved_functions.py's model, once for each of its traces. */
#include <flexor/flexor.hpp>
#include <iostream>

int main(int, char **arguments) try {
    const flexor::Model model(arguments[1]);
    for (const bool training : {false, true})
        for (const auto &[name, tensor] : model.run({{"x", {1.f, 2.f}}, {"training", training}}, {}, "step"))
            std::cout << training << ' ' << name << ' ' << tensor << '\n';
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
