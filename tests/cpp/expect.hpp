#pragma once

#include <flexor/flexor.hpp>

#include <csetjmp>
#include <cstdarg>
#include <sstream>

extern "C" {
#include <cmocka.h>
}

template <class T> std::string printed(const T &value) {
    std::ostringstream out;
    out << value;
    return out.str();
}

/* The message of the Error that the work throws, if it has that code. */
template <class Work> std::string failure_of(Work work, fx_code code = FX_INVALID_ARGUMENT) {
    try {
        work();
    } catch (const flexor::Error &error) {
        return error.code() == code ? error.what() : "the code is " + std::to_string(error.code());
    }
    return "nothing was thrown";
}

inline std::string part_of(const std::string &text, const std::string &part) {
    return text.find(part) == std::string::npos ? text : part;
}

#define ASSERT_PRINTS(text, ...) assert_string_equal(printed(__VA_ARGS__).c_str(), text)
#define ASSERT_THROWS(code, part, ...)                                                                                 \
    assert_string_equal(part_of(failure_of([&] { static_cast<void>(__VA_ARGS__); }, code), part).c_str(), part)
#define ASSERT_REJECTS(part, ...) ASSERT_THROWS(FX_INVALID_ARGUMENT, part, __VA_ARGS__)

int test_tensors();
