#include <flexor/ops.h> // which must get along with the C++ headers

#include <algorithm>
#include <array>
#include <numeric>

#include "expect.hpp"

using namespace flexor;

static const char segment_model[] = "examples/segment_max/model";

static std::map<std::string, Tensor> segment_inputs() {
    return {{"data", {{1.f, 2.f}, {5.f, 6.f}, {4.f, 0.f}}}, {"ids", {0, 1, 0}}, {"count", 2}};
}

static void a_model_tells_its_formulas_and_runs_by_names(void **) {
    const Model model("examples/tile_by_batch/model");
    assert_true(model.signatures() == std::vector<std::string>{"serving_default"});
    ASSERT_PRINTS("b: float32 [b.0, 12]", model.inputs().at(0));
    ASSERT_PRINTS("tiled: float32 [b.0, 5]", model.outputs("serving_default").at(0));
    const Tensor b(std::vector<float>(24), {2, 12});
    ASSERT_PRINTS("[[1, 2, 3, 4, 5], [1, 2, 3, 4, 5]]", model.run({{"b", b}}).at("tiled"));
    const auto wanted = model.run({{"b", b}}, {"tiled", "serving_default_b:0"}, "serving_default");
    assert_int_equal(wanted.size(), 2);
    assert_true(wanted.at("serving_default_b:0").shape() == b.shape());
}

static void a_models_failures_have_their_code_and_message(void **) {
    ASSERT_THROWS(FX_NOT_FOUND, "nowhere", Model("nowhere"));
    const Model model(segment_model);
    ASSERT_REJECTS("other", model.inputs("other"));
    ASSERT_REJECTS("smallest", model.run(segment_inputs(), {"smallest"}));
    ASSERT_REJECTS("is missing", model.run({}));
    ASSERT_REJECTS("rows", model.run({{"rows", 1}}));
    ASSERT_REJECTS("'data' must be float32, not float64", model.run({{"data", {{1.}}}, {"ids", {0}}, {"count", 1}}));
    ASSERT_REJECTS("UnsortedSegmentMax", model.run({{"data", {{1.f}}}, {"ids", {5}}, {"count", 1}}));
    ASSERT_PRINTS("[[4, 2], [5, 6]]", model.run(segment_inputs()).at("largest"));
}

template <class Member, class Value> static Options with(Member Options::*member, Value value) {
    Options options;
    options.*member = value;
    return options;
}

static void options_reach_the_library(void **) {
    using Tags = std::vector<std::string>;
    ASSERT_REJECTS("'tpu'", Model(segment_model, with(&Options::device, "tpu")));
    ASSERT_REJECTS("'int3'", Model(segment_model, with(&Options::weights, "int3")));
    ASSERT_REJECTS("train", Model(segment_model, with(&Options::tags, Tags{"train"})));
    ASSERT_THROWS(FX_OUT_OF_MEMORY, "limit", Model(segment_model, with(&Options::memory_limit, 100U)));
    ASSERT_PRINTS("[[4, 2], [5, 6]]",
                  Model(segment_model, with(&Options::tags, Tags{"serve"})).run(segment_inputs()).at("largest"));
    const Scope s;
    const Output n = s.placeholder("n", FX_INT32, {}), square = ones(s, s.sizes({n, n}));
    const Output slow = reduce_sum(s, matmul(s, matmul(s, square, square), square));
    ASSERT_THROWS(FX_CANCELLED, "time limit", s.compile({n}, {slow}, with(&Options::time_limit, 1e-9)).run({4000}));
}

static void arguments_convert_and_have_defaults(void **) {
    const Scope s;
    const Output x = s.constant({{1.f, 2.f}, {3.f, 4.f}});
    ASSERT_PRINTS("[[3, 4]]", unsorted_segment_max(s, {{1.f, 2.f}, {3.f, 4.f}}, {0, 0}, 1).eval());
    ASSERT_PRINTS("10", reduce_sum(s, x).eval());
    ASSERT_PRINTS("[[10]]", reduce_sum(s, x, std::nullopt, true).eval());
    ASSERT_PRINTS("[[1, 2], [3, 4]]", reduce_sum(s, x, {}).eval());
    ASSERT_PRINTS("5", reshape(s, {5}, {}).eval());
    ASSERT_PRINTS("[[1, 2, 3, 4]]", reshape(s, x, std::vector<int64_t>{1, 4}).eval());
    ASSERT_PRINTS("[[true, true], [true, true]]", cast(s, x, FX_BOOL).eval());
    ASSERT_PRINTS("[[1, 2, 9], [3, 4, 8]]", concat(s, {x, {{9.f}, {8.f}}}, 1).eval());
    ASSERT_PRINTS("[[7, 10], [15, 22]]", einsum(s, {x, x}, "ij,jk->ik").eval());
    ASSERT_PRINTS(R"(["a", "b"])", sort(s, {"b", "a"}).eval());
    ASSERT_PRINTS("[2]", top_k(s, {1, 0, 5}).results().at(1).eval());
    assert_int_equal(split(s, {1, 2, 3}, 3).results().size(), 3);
}

static void keywords_find_their_parameters(void **) {
    const Scope s;
    ASSERT_PRINTS("[2, -1]", unsorted_segment_max(s, {1.f, 2.f}, {0, 0}, 2, {{"fill", -1.f}}).eval());
    ASSERT_PRINTS("[1, 2]", segment_sum(s, {1, 2}, std::nullopt, std::nullopt, {{"row_splits", {0, 1, 2}}}).eval());
    ASSERT_PRINTS("[[3]]", matmul(s, {{1}, {2}}, {{1, 1}}, {{"transpose_b", true}, {"transpose_a", true}}).eval());
    assert_int_equal(one_hot(s, 0, 2, {{"dtype", FX_INT8}}).spec().dtype, FX_INT8);
    ASSERT_REJECTS("matmul has no keyword 'adjoint'. It has: transpose_a transpose_b",
                   matmul(s, {{1}}, {{1}}, {{"adjoint", true}}));
}

static void one_executable_serves_all_sizes(void **) {
    const Scope s;
    const Output a = s.placeholder("a", FX_INT32, {"rows", 2}), b = s.placeholder("b", FX_INT32, {-1});
    const Output tiled = tile(s, a, s.sizes({size(s, b, 0), 1}));
    ASSERT_PRINTS("a: int32 [rows, 2]", a.spec());
    ASSERT_PRINTS("tile: int32 [rows * b.0, 2]", tiled.spec());
    ASSERT_PRINTS("any: bool [...]", s.placeholder("any", FX_BOOL).spec());
    ASSERT_PRINTS("one: bool []", s.placeholder("one", FX_BOOL, {}).spec());
    const Executable executable = s.compile({a, b}, {tiled, negative(s, b)});
    ASSERT_PRINTS("[[1, 2], [1, 2]]", executable.run({{{1, 2}}, {0, 0}}).at(0));
    ASSERT_PRINTS("[-7]", executable.run({{{1, 2}, {3, 4}}, {7}}).at(1));
    ASSERT_REJECTS("the number of inputs must be 2, not 1", executable.run({1}));
    ASSERT_REJECTS("the input 'a' must be int32 [rows, 2]", executable.run({{{1}}, {0}}));
    ASSERT_REJECTS("'a'", a.eval());
}

static void building_goes_on_after_a_failure(void **) {
    const Scope s, other;
    ASSERT_REJECTS("add", add(s, {1, 2}, {1, 2, 3}));
    ASSERT_REJECTS("one dtype, not float32 and int32", add(s, 1.f, 1));
    ASSERT_REJECTS("its 'y' is missing", add(s, 1, std::nullopt));
    ASSERT_REJECTS("must not be empty", concat(s, {}));
    ASSERT_REJECTS("another scope", negative(s, other.constant(1)));
    ASSERT_REJECTS("must be values of the scope", s.compile({}, {other.constant(1)}));
    ASSERT_REJECTS("cannot be '-2'", s.placeholder("x", FX_BOOL, {-2}));
    ASSERT_REJECTS("no op 'absent'", s.adopt(fx_call_op(s.get(), "absent", 0, nullptr)));
    ASSERT_REJECTS("no value", s.adopt(nullptr));
    ASSERT_PRINTS("-3", s.adopt(fx_negative(s.get(), add(s, 1, 2).get())).eval());
}

/* The sanitizers judge this too. Whatever is left is used after each step. */
static void objects_die_in_any_order(void **) {
    enum { SCOPE, OUTPUT, EXECUTABLE, INPUT, RESULT, COUNT };
    std::array<int, COUNT> order;
    std::iota(order.begin(), order.end(), 0);
    do {
        std::optional<Scope> scope(std::in_place);
        std::optional<Tensor> input = Tensor({"a", "b"});
        std::optional<Output> output = scope->constant(*input);
        std::optional<Executable> executable = scope->compile({}, {*output});
        std::optional<Tensor> result = executable->run().at(0);
        for (const int dying : order) {
            dying == SCOPE        ? scope.reset()
            : dying == OUTPUT     ? output.reset()
            : dying == EXECUTABLE ? executable.reset()
            : dying == INPUT      ? input.reset()
                                  : result.reset();
            if (scope)
                ASSERT_PRINTS("1", scope->constant(1).eval());
            if (output)
                ASSERT_PRINTS(R"(["a", "b"])", output->eval());
            if (executable)
                ASSERT_PRINTS(R"(["a", "b"])", executable->run().at(0));
            if (result)
                ASSERT_PRINTS(R"(["a", "b"])", *result);
        }
    } while (std::next_permutation(order.begin(), order.end()));
}

static void results_outlive_what_made_them(void **) {
    const Spec spec = Model(segment_model).outputs().at(0);
    const auto outputs = Model(segment_model, with(&Options::memory_limit, 1U << 30)).run(segment_inputs());
    ASSERT_PRINTS("largest: float32 [count, data.1]", spec);
    ASSERT_PRINTS("[[4, 2], [5, 6]]", outputs.at("largest"));
    const Scope s;
    const Output text = s.placeholder("text", FX_STRING), number = s.placeholder("number", FX_INT32);
    const auto same = s.compile({text, number}, {text, number}).run({{"a", "b"}, {1, 2}});
    ASSERT_PRINTS(R"(["a", "b"])", same.at(0));
    ASSERT_PRINTS("[1, 2]", same.at(1));
}

template <class Handle> static void assert_a_move_shares(Handle handle) {
    const Handle moved = std::move(handle);
    assert_ptr_equal(handle.get(), moved.get()); // NOLINT(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
}

static void no_handle_is_empty_after_a_move(void **) {
    assert_a_move_shares(Tensor(1));
    assert_a_move_shares(Model(segment_model));
    assert_a_move_shares(Scope());
    assert_a_move_shares(Scope().constant(1));
    assert_a_move_shares(Scope().compile({}, {}));
}

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(a_model_tells_its_formulas_and_runs_by_names),
        cmocka_unit_test(a_models_failures_have_their_code_and_message),
        cmocka_unit_test(options_reach_the_library),
        cmocka_unit_test(arguments_convert_and_have_defaults),
        cmocka_unit_test(keywords_find_their_parameters),
        cmocka_unit_test(one_executable_serves_all_sizes),
        cmocka_unit_test(building_goes_on_after_a_failure),
        cmocka_unit_test(objects_die_in_any_order),
        cmocka_unit_test(results_outlive_what_made_them),
        cmocka_unit_test(no_handle_is_empty_after_a_move),
    };
    return test_tensors() + cmocka_run_group_tests(tests, nullptr, nullptr);
}
