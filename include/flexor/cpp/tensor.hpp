/* Tensors. */
#ifndef FLEXOR_CPP_TENSOR_HPP
#define FLEXOR_CPP_TENSOR_HPP

#include <flexor/cpp/literal.hpp>

#include <iomanip>
#include <ostream>

namespace flexor {

/* Dense, in row-major order, and never changed, so any threads may share one. */
class Tensor {
  public:
    /* A scalar, or nested braces such as {{1.f, 2.f}, {3.f, 4.f}}. The dtype is that of the elements' type. */
    template <class T, detail::IfElement<T> = 0>
    Tensor(const T &scalar) : handle_(detail::Literal(scalar).to_tensor()) {}
    Tensor(std::initializer_list<detail::Literal> items) : handle_(detail::Literal(items).to_tensor()) {}

    /* A vector of numbers that is moved in is not copied. With no shape, the rank is 1. */
    template <class T, detail::IfElement<T> = 0>
    Tensor(std::vector<T> elements, const std::vector<int64_t> &sizes)
        : handle_(detail::make_tensor(std::move(elements), sizes)) {}
    template <class T, detail::IfElement<T> = 0> Tensor(std::vector<T> elements) : Tensor(flat(std::move(elements))) {}

    /* Takes over a tensor of the C API, which must be on the CPU. */
    static Tensor adopt(fx_tensor *tensor) {
        if (!tensor)
            detail::reject("there is no tensor to adopt");
        return Tensor(detail::Shared<fx_tensor>(tensor, fx_tensor_free));
    }

    fx_dtype dtype() const noexcept { return fx_tensor_dtype(get()); }
    std::vector<int64_t> shape() const {
        const int64_t *sizes = fx_tensor_shape(get());
        return {sizes, sizes + fx_tensor_rank(get())};
    }
    size_t size() const noexcept { return static_cast<size_t>(fx_tensor_count(get())); }

    /* The elements in place, valid while the tensor lives. T must be of the dtype. */
    template <class T> const T *data() const {
        static_assert(detail::dtype_of<T>() != FX_STRING, "read strings with values<std::string>()");
        return static_cast<const T *>(elements_as<T>());
    }

    /* A copy of the elements. T must be of the dtype. */
    template <class T> std::vector<T> values() const {
        if constexpr (std::is_same_v<T, std::string>) {
            const auto *strings = static_cast<const fx_string *>(elements_as<T>());
            std::vector<T> copies;
            copies.reserve(size());
            for (size_t i = 0; i < size(); i++)
                copies.emplace_back(std::string_view(strings[i].data, strings[i].size));
            return copies;
        } else if constexpr (std::is_same_v<T, bool>) {
            const auto *bytes = static_cast<const unsigned char *>(elements_as<T>());
            return std::vector<T>(bytes, bytes + size());
        } else
            return std::vector<T>(data<T>(), data<T>() + size());
    }

    /* As fx_tensor_cast. It is the way to and from float16 and bfloat16. */
    Tensor cast(fx_dtype to) const {
        fx_tensor *result = nullptr;
        check(fx_tensor_cast(get(), to, &result));
        return adopt(result);
    }

    fx_tensor *get() const noexcept { return handle_.get(); }

  private:
    explicit Tensor(const detail::Shared<fx_tensor> &handle) : handle_(handle) {}

    template <class T> static Tensor flat(std::vector<T> elements) {
        const auto count = static_cast<int64_t>(elements.size());
        return Tensor(std::move(elements), {count});
    }

    template <class T> const void *elements_as() const {
        static_assert(detail::dtype_of<T>() != FX_UNKNOWN_DTYPE, "no dtype has elements of this type");
        if (dtype() != detail::dtype_of<T>())
            detail::reject(std::string("the tensor is ") + fx_dtype_name(dtype()) + ", not " +
                           fx_dtype_name(detail::dtype_of<T>()));
        return fx_tensor_data(get());
    }

    detail::Shared<fx_tensor> handle_;
};

namespace detail {

template <class T> std::ostream &print_as(std::ostream &out, const Tensor &tensor) {
    const std::vector<T> elements = tensor.cast(dtype_of<T>()).template values<T>();
    const std::vector<int64_t> sizes = tensor.shape();
    const auto axes_that_start_at = [&sizes](size_t index) {
        size_t count = 0;
        for (auto axis = sizes.rbegin(); axis != sizes.rend() && index % static_cast<size_t>(*axis) == 0; ++axis) {
            index /= static_cast<size_t>(*axis);
            count++;
        }
        return count;
    };
    for (size_t i = 0; i < elements.size(); i++) {
        out << (i ? ", " : "") << std::string(axes_that_start_at(i), '[');
        if constexpr (std::is_same_v<T, std::string>)
            out << std::quoted(elements[i]);
        else if constexpr (std::is_same_v<T, bool>)
            out << (elements[i] ? "true" : "false");
        else
            out << elements[i];
        out << std::string(axes_that_start_at(i + 1), ']');
    }
    return elements.empty() ? out << "[]" : out;
}

/* Room for the results of a C function, which frees those that are not taken. */
class Results {
  public:
    explicit Results(size_t count) : tensors_(count) {}
    Results(const Results &) = delete;
    Results &operator=(const Results &) = delete;
    ~Results() {
        for (fx_tensor *tensor : tensors_)
            fx_tensor_free(tensor);
    }
    fx_tensor **data() noexcept { return tensors_.data(); }
    Tensor take(size_t index) { return Tensor::adopt(std::exchange(tensors_[index], nullptr)); }

  private:
    std::vector<fx_tensor *> tensors_;
};

template <class Handle> auto pointers_of(const std::vector<Handle> &handles) {
    std::vector<decltype(handles[0].get())> pointers;
    pointers.reserve(handles.size());
    for (const Handle &handle : handles)
        pointers.push_back(handle.get());
    return pointers;
}

} // namespace detail

/* Every element, on one line: [[1, 2], [3, 4]]. */
inline std::ostream &operator<<(std::ostream &out, const Tensor &tensor) {
    switch (tensor.dtype()) {
    case FX_BOOL: return detail::print_as<bool>(out, tensor);
    case FX_STRING: return detail::print_as<std::string>(out, tensor);
    case FX_UINT64: return detail::print_as<uint64_t>(out, tensor);
    case FX_FLOAT16:
    case FX_BFLOAT16:
    case FX_FLOAT32:
    case FX_FLOAT64: return detail::print_as<double>(out, tensor);
    case FX_COMPLEX64:
    case FX_COMPLEX128: return detail::print_as<std::complex<double>>(out, tensor);
    default: return detail::print_as<int64_t>(out, tensor);
    }
}

} // namespace flexor

#endif
