/* Building and running graphs. */
#ifndef FLEXOR_CPP_SCOPE_HPP
#define FLEXOR_CPP_SCOPE_HPP

#include <flexor/cpp/model.hpp>
#include <flexor/scope.h>

#include <variant>

namespace flexor {

class Input;
class Output;
class Scope;

namespace detail {
inline fx_output *value_of(const Scope &scope, const Input &input);
}

/* The size of a placeholder's axis: a number, -1 for any, or a name such as "batch" that ties sizes together. */
class Size {
  public:
    template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
    Size(T number) : text_(std::to_string(number)) {}
    template <class T, std::enable_if_t<detail::dtype_of<T>() == FX_STRING, int> = 0>
    Size(const T &name) : text_(std::string_view(name)) {}

  private:
    friend class Scope;
    std::string text_;
};

/* Compiled once for all sizes. Any number of threads may run one at once. */
class Executable {
  public:
    /* Inputs and outputs are in the order that Scope::compile was given. */
    std::vector<Tensor> run(const std::vector<Tensor> &inputs = {}) const {
        if (inputs.size() != input_count_)
            detail::reject("the number of inputs must be " + std::to_string(input_count_) + ", not " +
                           std::to_string(inputs.size()));
        detail::Results results(output_count_);
        check(fx_executable_run(get(), detail::pointers_of(inputs).data(), results.data()));
        std::vector<Tensor> outputs;
        outputs.reserve(output_count_);
        for (size_t i = 0; i < output_count_; i++)
            outputs.push_back(results.take(i));
        return outputs;
    }

    fx_executable *get() const noexcept { return handle_.get(); }

  private:
    friend class Scope;
    Executable(fx_executable *executable, size_t input_count, size_t output_count)
        : handle_(executable, fx_executable_free), input_count_(input_count), output_count_(output_count) {}

    detail::Shared<fx_executable> handle_;
    size_t input_count_, output_count_;
};

/* A graph that is being built. It and its values serve one thread at a time. After a failure, building may go on. */
class Scope {
  public:
    Scope() : handle_(fx_scope_new(), fx_scope_free) { check(fx_scope_recover(get())); }

    /* An input. With no shape, its rank is unknown. */
    Output placeholder(const std::string &name, fx_dtype dtype) const;
    Output placeholder(const std::string &name, fx_dtype dtype, const std::vector<Size> &shape) const;

    Output constant(const Tensor &value) const;

    /* A shape, from integer scalars that the graph may compute. */
    Output sizes(const std::vector<Input> &scalars) const;

    /* Compiles what the outputs need. The inputs are placeholders. */
    Executable compile(const std::vector<Output> &inputs, const std::vector<Output> &outputs,
                       const Options &options = {}) const;

    /* Takes what a C function has returned for this scope, or throws its failure. */
    Output adopt(fx_output *value) const;

    fx_scope *get() const noexcept { return handle_.get(); }

  private:
    detail::Shared<fx_scope> handle_;
};

/* A value in a graph. */
class Output {
  public:
    Spec spec() const {
        const fx_spec *known = fx_output_spec(value_);
        check(fx_scope_recover(scope_.get()));
        return detail::copy_of(known);
    }

    /* All results of the op that made it, which returned the first. */
    std::vector<Output> results() const {
        std::vector<Output> all;
        while (fx_output *result = fx_operation_output(fx_output_operation(value_), all.size()))
            all.push_back(Output(scope_, result));
        return all;
    }

    /* Compiles and runs a value that needs no placeholder. */
    Tensor eval() const { return scope_.compile({}, {*this}).run()[0]; }

    fx_output *get() const noexcept { return value_; }

  private:
    friend class Scope;
    Output(const Scope &scope, fx_output *value) : scope_(scope), value_(value) {}

    Scope scope_;
    fx_output *value_;
};

/* An argument of an op: an Output, whatever converts to a Tensor, a dtype, or std::nullopt for the default. */
class Input {
  public:
    Input(const Output &value) : value_(value) {}
    template <class T, std::enable_if_t<std::is_convertible_v<T, Tensor>, int> = 0>
    Input(T constant) : value_(std::in_place_type<Tensor>, std::move(constant)) {}
    Input(std::initializer_list<detail::Literal> items) : value_(Tensor(items)) {}
    Input(fx_dtype dtype) : value_(Tensor(fx_dtype_name(dtype))) {}
    Input(std::nullopt_t) {}

  private:
    friend fx_output *detail::value_of(const Scope &scope, const Input &input);
    std::variant<std::monostate, Tensor, Output> value_;
};

/* The arguments that Python takes by name only, as in {{"fill", 0.f}}. */
using Keywords = std::map<std::string, Input>;

namespace detail {

inline fx_output *value_of(const Scope &scope, const Input &input) {
    if (const auto *constant = std::get_if<Tensor>(&input.value_))
        return scope.constant(*constant).get();
    const auto *output = std::get_if<Output>(&input.value_);
    return output ? output->get() : nullptr;
}

inline std::vector<fx_output *> values_of(const Scope &scope, const std::vector<Input> &inputs) {
    std::vector<fx_output *> values;
    values.reserve(inputs.size());
    for (const Input &input : inputs)
        values.push_back(value_of(scope, input));
    return values;
}

/* `positional` starts after the first parameter if that takes `several` operands. */
inline Output call(const Scope &scope, const char *op, const std::vector<Input> &several,
                   const std::vector<Input> &positional, const Keywords &keywords = {}) {
    const std::vector<fx_output *> operands = values_of(scope, several);
    std::vector<fx_output *> others = values_of(scope, positional);
    const fx_op_definition *definition = fx_op_named(op);
    if (definition && !keywords.empty()) {
        std::map<std::string, size_t> places;
        for (const fx_formal *formal = definition->parameters; formal->name; formal++)
            if (formal->by_name) {
                places[formal->name] = others.size();
                others.push_back(nullptr);
            }
        for (const auto &[name, input] : keywords) {
            if (!places.count(name)) {
                std::string message = std::string(op) + " has no keyword '" + name + "'. It has:";
                for (const auto &place : places)
                    message += " " + place.first;
                reject(message);
            }
            others[places[name]] = value_of(scope, input);
        }
    }
    return scope.adopt(
        fx_call_op_on_list(scope.get(), op, operands.size(), operands.data(), others.size(), others.data()));
}

} // namespace detail

inline Output Scope::adopt(fx_output *value) const {
    check(fx_scope_recover(get()));
    if (!value)
        detail::reject("there is no value to adopt");
    return Output(*this, value);
}

inline Output Scope::placeholder(const std::string &name, fx_dtype dtype) const {
    return adopt(fx_placeholder(get(), name.c_str(), dtype, -1, nullptr));
}

inline Output Scope::placeholder(const std::string &name, fx_dtype dtype, const std::vector<Size> &shape) const {
    std::vector<const char *> texts;
    texts.reserve(shape.size());
    for (const Size &size : shape)
        texts.push_back(size.text_ == "-1" ? nullptr : size.text_.c_str());
    return adopt(fx_placeholder(get(), name.c_str(), dtype, static_cast<int>(texts.size()), texts.data()));
}

inline Output Scope::constant(const Tensor &value) const {
    return adopt(fx_const(get(), value.get()));
}

inline Output Scope::sizes(const std::vector<Input> &scalars) const {
    return adopt(fx_sizes(get(), scalars.size(), detail::values_of(*this, scalars).data()));
}

inline Executable Scope::compile(const std::vector<Output> &inputs, const std::vector<Output> &outputs,
                                 const Options &options) const {
    check(fx_scope_recover(get()));
    fx_executable *executable = nullptr;
    check(fx_scope_compile(get(), inputs.size(), detail::pointers_of(inputs).data(), outputs.size(),
                           detail::pointers_of(outputs).data(), detail::c_options(options).get(), &executable));
    return Executable(executable, inputs.size(), outputs.size());
}

} // namespace flexor

#endif
