/* Loading and running models. */
#ifndef FLEXOR_CPP_MODEL_HPP
#define FLEXOR_CPP_MODEL_HPP

#include <flexor/cpp/tensor.hpp>

#include <map>
#include <optional>

namespace flexor {

/* flexor.h explains each, at fx_options_set_NAME. Later releases may add members at the end. */
struct Options {
    int threads = 0;
    std::string device = "cpu";
    std::string weights = "float32";
    std::vector<std::string> tags = {};
    size_t memory_limit = 0; /* in bytes */
    double time_limit = 0;   /* in seconds */
};

/* What is known of a tensor before a run. Later releases may add members at the end. */
struct Spec {
    std::string name;
    fx_dtype dtype = FX_UNKNOWN_DTYPE;
    /* A formula for each axis, such as "500" or "max(length)". There is no list if the rank is unknown. */
    std::optional<std::vector<std::string>> shape;
};

/* tiled: float32 [b.0, 5] */
inline std::ostream &operator<<(std::ostream &out, const Spec &spec) {
    out << spec.name << ": " << fx_dtype_name(spec.dtype) << " [";
    for (size_t axis = 0; spec.shape && axis < spec.shape->size(); axis++)
        out << (axis ? ", " : "") << (*spec.shape)[axis];
    return out << (spec.shape ? "]" : "...]");
}

namespace detail {

inline std::vector<const char *> c_strings(const std::vector<std::string> &strings) {
    std::vector<const char *> pointers;
    pointers.reserve(strings.size());
    for (const std::string &text : strings)
        pointers.push_back(text.c_str());
    return pointers;
}

inline Shared<fx_options> c_options(const Options &options) {
    fx_options *fresh = nullptr;
    check(fx_options_new(&fresh));
    Shared<fx_options> owner(fresh, fx_options_free);
    fx_options_set_threads(fresh, options.threads);
    check(fx_options_set_device(fresh, options.device.c_str()));
    check(fx_options_set_weights(fresh, options.weights.c_str()));
    if (!options.tags.empty())
        check(fx_options_set_tags(fresh, options.tags.size(), c_strings(options.tags).data()));
    fx_options_set_memory_limit(fresh, options.memory_limit);
    fx_options_set_time_limit(fresh, options.time_limit);
    return owner;
}

inline Spec copy_of(const fx_spec *spec) {
    Spec copy{fx_spec_name(spec), fx_spec_dtype(spec), std::nullopt};
    if (fx_spec_rank(spec) >= 0) {
        std::vector<std::string> &formulas = copy.shape.emplace();
        for (int axis = 0; axis < fx_spec_rank(spec); axis++)
            formulas.emplace_back(fx_formula_text(fx_spec_size(spec, axis)));
    }
    return copy;
}

} // namespace detail

/* Any number of threads may use one at once. An empty name of a signature means the default one. */
class Model {
  public:
    /* The path is as for fx_model_load. */
    explicit Model(const std::string &path, const Options &options = {}) : handle_(load(path, options)) {}

    std::vector<std::string> signatures() const {
        std::vector<std::string> names;
        while (const char *name = fx_model_signature_name(get(), names.size()))
            names.emplace_back(name);
        return names;
    }

    std::vector<Spec> inputs(const std::string &signature = {}) const { return specs(signature, fx_signature_input); }
    std::vector<Spec> outputs(const std::string &signature = {}) const { return specs(signature, fx_signature_output); }

    /* Gives the wanted tensors, which may be outputs or such as "dense/Relu:0", or else all outputs. Of a saved
     * function it runs the trace that takes these inputs. */
    std::map<std::string, Tensor> run(const std::map<std::string, Tensor> &given,
                                      const std::vector<std::string> &wanted = {},
                                      const std::string &signature = {}) const {
        std::vector<fx_call_argument> arguments;
        arguments.reserve(given.size());
        for (const auto &[name, tensor] : given)
            arguments.push_back({name.c_str(), tensor.dtype(), FX_NO_CAST, fx_tensor_rank(tensor.get()),
                                 fx_tensor_shape(tensor.get()), tensor.get(), false});
        const auto is_constant = std::make_unique<bool[]>(arguments.size());
        fx_signature *chosen = nullptr;
        check(fx_signature_choose(find(signature, wanted), arguments.size(), arguments.data(), &chosen,
                                  is_constant.get()));

        std::vector<fx_tensor *> placed(count(chosen, fx_signature_input));
        for (size_t i = 0; i < arguments.size(); i++) {
            if (is_constant[i])
                continue;
            size_t place = 0;
            check(fx_signature_find_input(chosen, arguments[i].name, &place));
            if (std::exchange(placed[place], const_cast<fx_tensor *>(arguments[i].value)))
                detail::reject(std::string("the input '") + arguments[i].name + "' is given twice");
        }

        const size_t output_count = count(chosen, fx_signature_output);
        detail::Results results(output_count);
        check(fx_signature_run(chosen, placed.data(), results.data()));
        std::map<std::string, Tensor> named;
        for (size_t i = 0; i < output_count; i++)
            named.emplace(wanted.empty() ? fx_spec_name(fx_signature_output(chosen, i)) : wanted[i], results.take(i));
        return named;
    }

    fx_model *get() const noexcept { return handle_.get(); }

  private:
    using SpecAt = const fx_spec *(*)(const fx_signature *, size_t);

    static detail::Shared<fx_model> load(const std::string &path, const Options &options) {
        fx_model *model = nullptr;
        check(fx_model_load(path.c_str(), detail::c_options(options).get(), &model));
        return {model, fx_model_free};
    }

    fx_signature *find(const std::string &name, const std::vector<std::string> &wanted = {}) const {
        fx_signature *signature = nullptr;
        check(fx_model_select(get(), name.empty() ? nullptr : name.c_str(), 0, nullptr, wanted.size(),
                              wanted.empty() ? nullptr : detail::c_strings(wanted).data(), &signature));
        return signature;
    }

    static size_t count(const fx_signature *signature, SpecAt spec_at) {
        size_t found = 0;
        while (spec_at(signature, found))
            found++;
        return found;
    }

    std::vector<Spec> specs(const std::string &name, SpecAt spec_at) const {
        const fx_signature *signature = find(name);
        std::vector<Spec> copies;
        while (const fx_spec *spec = spec_at(signature, copies.size()))
            copies.push_back(detail::copy_of(spec));
        return copies;
    }

    detail::Shared<fx_model> handle_;
};

} // namespace flexor

#endif
