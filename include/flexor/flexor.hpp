/* Flexor for C++17, in headers only. docs/cpp.md is the guide. Include this file, and not those of cpp/.
 *
 * Tensor, Model, Scope, Output and Executable are handles. A copy shares the object, the last one frees it, and each
 * keeps alive all that it needs. None is ever empty, even after a move. get() lends the C object, for the rest of the
 * C API. Failures are thrown as flexor::Error. Names in flexor::detail may change in any release. */
#ifndef FLEXOR_FLEXOR_HPP
#define FLEXOR_FLEXOR_HPP

#include <flexor/cpp/model.hpp>
#include <flexor/cpp/ops.hpp>

#endif
