/* Exceptions, and ownership of the C API's objects. */
#ifndef FLEXOR_CPP_ERROR_HPP
#define FLEXOR_CPP_ERROR_HPP

#include <flexor/flexor.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace flexor {

/* Visible, so that it is one type in all shared libraries of a program. */
class FX_API Error : public std::runtime_error {
  public:
    Error(fx_code code, const std::string &message) : std::runtime_error(message), code_(code) {}
    fx_code code() const noexcept { return code_; }

  private:
    fx_code code_;
};

/* Frees a status of the C API, and throws if it is a failure. */
inline void check(fx_status status) {
    const std::unique_ptr<fx_failure, void (*)(fx_status)> failure(status, fx_status_free);
    if (failure)
        throw Error(fx_status_code(status), fx_status_message(status));
}

namespace detail {

[[noreturn]] inline void reject(const std::string &message) {
    throw Error(FX_INVALID_ARGUMENT, message);
}

/* A shared pointer that a move leaves as it is. */
template <class T> class Shared {
  public:
    template <class Free> Shared(T *object, Free free) : pointer_(object, std::move(free)) {}
    Shared(const Shared &) = default;
    Shared &operator=(const Shared &) = default;
    T *get() const noexcept { return pointer_.get(); }

  private:
    std::shared_ptr<T> pointer_;
};

} // namespace detail
} // namespace flexor

#endif
