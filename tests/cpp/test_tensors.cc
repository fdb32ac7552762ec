#include "expect.hpp"

using flexor::Tensor;
using Shape = std::vector<int64_t>;

static_assert(!std::is_convertible_v<char, Tensor> && !std::is_convertible_v<std::nullptr_t, Tensor> &&
              !std::is_convertible_v<float *, Tensor> && !std::is_convertible_v<fx_dtype, Tensor>);

static void braces_give_the_shape(void **) {
    assert_true(Tensor(1.f).shape().empty());
    assert_true(Tensor{1.f}.shape() == Shape{1});
    assert_true(Tensor({0, 0}).shape() == Shape{2});
    const Tensor one = {{1.f}}, row = {{1, 2}}, column = {{1}, {2}}, cube = {{{1, 2}}, {{3, 4}}}, none = {},
                 empty_rows = {{}, {}};
    assert_true(one.shape() == Shape({1, 1}));
    assert_true(row.shape() == Shape({1, 2}));
    assert_true(column.shape() == Shape({2, 1}));
    assert_true(cube.shape() == Shape({2, 1, 2}));
    assert_true(cube.values<int>() == std::vector<int>({1, 2, 3, 4}));
    assert_true(none.shape() == Shape{0} && none.dtype() == FX_INT64);
    assert_true(empty_rows.shape() == Shape({2, 0}));
    assert_ptr_equal(Tensor{cube}.get(), cube.get());
}

static void uneven_braces_are_refused(void **) {
    ASSERT_REJECTS("one shape, not [2] and [1]", Tensor({{1, 2}, {3}}));
    ASSERT_REJECTS("one shape, not [] and [1]", Tensor({1, {2}}));
    ASSERT_REJECTS("one dtype, not int32 and float32", Tensor({1, 2.f}));
}

template <class T> static void assert_kept(fx_dtype dtype, const T &first, const T &second) {
    const std::vector<T> both = {first, second};
    for (const Tensor &tensor : {Tensor{first, second}, Tensor(both)}) {
        assert_int_equal(tensor.dtype(), dtype);
        assert_int_equal(tensor.size(), 2);
        assert_true(tensor.values<T>() == both);
    }
}

static void each_type_has_its_dtype(void **) {
    assert_kept(FX_BOOL, true, false);
    assert_kept<int8_t>(FX_INT8, INT8_MIN, 1);
    assert_kept<uint8_t>(FX_UINT8, UINT8_MAX, 1);
    assert_kept<int16_t>(FX_INT16, INT16_MIN, 1);
    assert_kept<uint16_t>(FX_UINT16, UINT16_MAX, 1);
    assert_kept<int32_t>(FX_INT32, INT32_MIN, 1);
    assert_kept<uint32_t>(FX_UINT32, UINT32_MAX, 1);
    assert_kept<int64_t>(FX_INT64, INT64_MIN, 1);
    assert_kept<long long>(FX_INT64, INT64_MAX, 1);
    assert_kept<uint64_t>(FX_UINT64, UINT64_MAX, 1);
    assert_kept(FX_FLOAT32, 0.1f, 1.f);
    assert_kept(FX_FLOAT64, 0.1, 1.0);
    assert_kept<std::complex<float>>(FX_COMPLEX64, {1, 2}, {3, 4});
    assert_kept<std::complex<double>>(FX_COMPLEX128, {1, 2}, {3, 4});
    assert_kept<std::string>(FX_STRING, std::string(100, '\0'), "");
    ASSERT_REJECTS("the tensor is float32, not float64", Tensor(1.f).data<double>());
    ASSERT_REJECTS("the tensor is int32, not string", Tensor(1).values<std::string>());
    ASSERT_REJECTS("int8 cannot hold 300", Tensor(300).cast(FX_INT8));
}

static void a_vector_is_moved_in_and_must_fill_the_shape(void **) {
    std::vector<float> numbers = {1, 2, 3, 4, 5, 6};
    const float *memory = numbers.data();
    ASSERT_REJECTS("the shape [2, 2] has 4 elements, not 6", Tensor(numbers, {2, 2}));
    ASSERT_REJECTS("the shape [7] has 7 elements, not 1", Tensor(std::vector<std::string>{"a"}, {7}));
    ASSERT_REJECTS("must be given", Tensor(std::vector<float>(), {2}));
    ASSERT_REJECTS("-2", Tensor(numbers, {-2, -3}));
    const Tensor tensor(std::move(numbers), {2, 3});
    assert_ptr_equal(tensor.data<float>(), memory);
    ASSERT_PRINTS("[[1, 2, 3], [4, 5, 6]]", tensor);
    ASSERT_PRINTS("7", Tensor(std::vector<int>{7}, {}));
    assert_true(Tensor(std::vector<std::string>()).values<std::string>().empty());
}

static void strings_are_copied(void **) {
    std::string text(40, 'x');
    const Tensor view = std::string_view(text), views = std::vector<const char *>{text.c_str()};
    text.assign(40, 'y');
    assert_true(view.values<std::string>() == std::vector{std::string(40, 'x')});
    assert_true(views.values<std::string>() == view.values<std::string>());
}

static void tensors_print_as_nested_lists(void **) {
    ASSERT_PRINTS("0.1", Tensor(0.1f));
    ASSERT_PRINTS("[[[1, 2]], [[3, 4]]]", Tensor({{{1, 2}}, {{3, 4}}}));
    ASSERT_PRINTS("[[1], [2]]", Tensor({{1}, {2}}));
    ASSERT_PRINTS("[]", Tensor({{}, {}}));
    ASSERT_PRINTS("[true, false]", Tensor({true, false}));
    ASSERT_PRINTS("[65, -1]", Tensor({65, -1}).cast(FX_INT8));
    ASSERT_PRINTS("18446744073709551615", Tensor(UINT64_MAX));
    ASSERT_PRINTS("[1.5]", Tensor({1.5f}).cast(FX_FLOAT16));
    ASSERT_PRINTS("[1.5]", Tensor({1.5f}).cast(FX_BFLOAT16));
    ASSERT_PRINTS("(1,2)", Tensor(std::complex<float>(1, 2)));
    ASSERT_PRINTS(R"([["a", "b\"c"]])", Tensor({{"a", "b\"c"}}));
}

static void a_tensor_of_the_c_api_is_adopted(void **) {
    const int16_t numbers[] = {1, 2};
    const int64_t count = 2;
    fx_tensor *wrapped = nullptr;
    flexor::check(fx_tensor_wrap(FX_INT16, 1, &count, numbers, &wrapped));
    assert_ptr_equal(Tensor::adopt(wrapped).data<int16_t>(), numbers);
    ASSERT_REJECTS("no tensor", Tensor::adopt(nullptr));
}

int test_tensors() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(braces_give_the_shape),
        cmocka_unit_test(uneven_braces_are_refused),
        cmocka_unit_test(each_type_has_its_dtype),
        cmocka_unit_test(a_vector_is_moved_in_and_must_fill_the_shape),
        cmocka_unit_test(strings_are_copied),
        cmocka_unit_test(tensors_print_as_nested_lists),
        cmocka_unit_test(a_tensor_of_the_c_api_is_adopted),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
