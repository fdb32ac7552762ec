/* The dtypes of C++'s types, and the reading of nested braces. */
#ifndef FLEXOR_CPP_LITERAL_HPP
#define FLEXOR_CPP_LITERAL_HPP

#include <flexor/cpp/error.hpp>

#include <complex>
#include <cstring>
#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <vector>

namespace flexor::detail {

/* A plain char has none, since processors differ in its sign. */
template <class T> constexpr fx_dtype dtype_of() {
    if constexpr (std::is_same_v<T, bool>)
        return FX_BOOL;
    else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, char>) {
        switch (sizeof(T)) {
        case 1: return std::is_signed_v<T> ? FX_INT8 : FX_UINT8;
        case 2: return std::is_signed_v<T> ? FX_INT16 : FX_UINT16;
        case 4: return std::is_signed_v<T> ? FX_INT32 : FX_UINT32;
        case 8: return std::is_signed_v<T> ? FX_INT64 : FX_UINT64;
        default: return FX_UNKNOWN_DTYPE;
        }
    } else if constexpr (std::is_same_v<T, float>)
        return FX_FLOAT32;
    else if constexpr (std::is_same_v<T, double>)
        return FX_FLOAT64;
    else if constexpr (std::is_same_v<T, std::complex<float>>)
        return FX_COMPLEX64;
    else if constexpr (std::is_same_v<T, std::complex<double>>)
        return FX_COMPLEX128;
    else if constexpr (std::is_convertible_v<const T &, std::string_view> && !std::is_null_pointer_v<T>)
        return FX_STRING;
    else
        return FX_UNKNOWN_DTYPE;
}

template <class T> using IfElement = std::enable_if_t<dtype_of<T>() != FX_UNKNOWN_DTYPE, int>;

inline std::string text_of(const std::vector<int64_t> &sizes) {
    std::string text;
    for (const int64_t size : sizes)
        text += (text.empty() ? "" : ", ") + std::to_string(size);
    return "[" + text + "]";
}

/* One element, or braces around literals. It is not Tensor itself, so that Tensor{other} stays a copy. */
class Literal {
  public:
    template <class T, IfElement<T> = 0> Literal(const T &element) : dtype_(dtype_of<T>()) {
        if constexpr (dtype_of<T>() == FX_STRING)
            strings_.emplace_back(std::string_view(element));
        else {
            bytes_.resize(sizeof element);
            std::memcpy(bytes_.data(), &element, sizeof element);
        }
    }

    /* Empty braces are int64, since their use is as a shape or a list of axes. */
    Literal(std::initializer_list<Literal> items) : dtype_(items.size() ? items.begin()->dtype_ : FX_INT64) {
        if (items.size())
            shape_ = items.begin()->shape_;
        for (const Literal &item : items) {
            if (item.shape_ != shape_)
                reject("the items of a list must have one shape, not " + text_of(shape_) + " and " +
                       text_of(item.shape_));
            if (item.dtype_ != dtype_)
                reject(std::string("the items of a list must have one dtype, not ") + fx_dtype_name(dtype_) + " and " +
                       fx_dtype_name(item.dtype_));
            bytes_.insert(bytes_.end(), item.bytes_.begin(), item.bytes_.end());
            strings_.insert(strings_.end(), item.strings_.begin(), item.strings_.end());
        }
        shape_.insert(shape_.begin(), static_cast<int64_t>(items.size()));
    }

    Shared<fx_tensor> to_tensor() &&;

  private:
    fx_dtype dtype_;
    std::vector<int64_t> shape_;
    std::vector<unsigned char> bytes_;
    std::vector<std::string> strings_;
};

/* A tensor over a vector's memory, which it keeps. */
template <class T> Shared<fx_tensor> wrap(fx_dtype dtype, const std::vector<int64_t> &shape, std::vector<T> storage) {
    const auto kept = std::make_shared<const std::vector<T>>(std::move(storage));
    fx_tensor *tensor = nullptr;
    check(fx_tensor_wrap(dtype, static_cast<int>(shape.size()), shape.data(), kept->data(), &tensor));
    Shared<fx_tensor> wrapped(tensor, [kept](fx_tensor *own) { fx_tensor_free(own); });
    const size_t count = kept->size() * sizeof(T) / fx_dtype_size(dtype);
    if (static_cast<size_t>(fx_tensor_count(tensor)) != count)
        reject("the shape " + text_of(shape) + " has " + std::to_string(fx_tensor_count(tensor)) + " elements, not " +
               std::to_string(count));
    return wrapped;
}

template <class T> Shared<fx_tensor> make_tensor(std::vector<T> elements, const std::vector<int64_t> &shape) {
    if constexpr (std::is_same_v<T, bool>)
        return wrap(FX_BOOL, shape, std::vector<unsigned char>(elements.begin(), elements.end()));
    else if constexpr (dtype_of<T>() == FX_STRING) {
        std::vector<fx_string> views;
        views.reserve(elements.size());
        for (const std::string_view text : elements)
            views.push_back({text.data(), text.size()});
        fx_tensor *copy = nullptr;
        check(fx_tensor_cast(wrap(FX_STRING, shape, std::move(views)).get(), FX_STRING, &copy));
        return {copy, fx_tensor_free};
    } else
        return wrap(dtype_of<T>(), shape, std::move(elements));
}

inline Shared<fx_tensor> Literal::to_tensor() && {
    return dtype_ == FX_STRING ? make_tensor(std::move(strings_), shape_) : wrap(dtype_, shape_, std::move(bytes_));
}

} // namespace flexor::detail

#endif
