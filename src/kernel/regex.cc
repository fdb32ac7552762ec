/* RE2 has no C API. It throws only when memory runs out. */
#include <cstring>
#include <dlfcn.h>
#include <flexor/flexor.h>
#include <memory>
#include <re2/re2.h>

extern "C" {
#include "base/status.h"
#include "kernel/regex.h"
}

/* C++ has no other way to a destructor's address. */
extern "C" void re2_destructor() __asm__("_ZN3re23RE2D1Ev");

/* TensorFlow exports an RE2 of another layout, and a library that loads after it is bound to that one. */
static fx_status check_binding() {
    Dl_info bound, own;
    if (!dladdr(reinterpret_cast<void *>(re2_destructor), &bound) || strstr(basename(bound.dli_fname), "re2") ||
        (dladdr(reinterpret_cast<void *>(check_binding), &own) && own.dli_fbase == bound.dli_fbase))
        return FX_OK;
    return fx_fail(FX_UNSUPPORTED,
                   "'%s' has replaced the RE2 that Flexor was built for; load Flexor with RTLD_DEEPBIND",
                   bound.dli_fname);
}

struct fx_regex : RE2 {
    using RE2::RE2;

    /* One class of ASCII characters, such as punctuation, is replaced through a table, many times as fast. */
    bool is_class = false, in_class[256] = {};
};

static re2::StringPiece piece(fx_string string) {
    return {string.size ? string.data : "", string.size};
}

/* Whether a valid pattern surely matches exactly one character. */
static bool is_one_class(const std::string &pattern) {
    if (pattern.size() < 3 || pattern[0] != '[')
        return false;
    if (!pattern.compare(0, 3, "[[:") && pattern.find(":]", 3) == pattern.size() - 3)
        return pattern.back() == ']';
    size_t end = 1;
    while (end < pattern.size() && pattern[end] != ']')
        end += pattern[end] == '\\' ? 2 : 1;
    return end == pattern.size() - 1;
}

static void tabulate(fx_regex *regex) {
    enum { ASCII = 128, LONGEST_CHARACTER = 4 };
    std::string least, greatest;
    regex->is_class = is_one_class(regex->pattern()) &&
                      regex->PossibleMatchRange(&least, &greatest, LONGEST_CHARACTER) && !greatest.empty() &&
                      static_cast<uint8_t>(greatest[0]) < ASCII;
    for (int code = 0; regex->is_class && code < ASCII; code++)
        regex->in_class[code] = RE2::FullMatch(std::string(1, static_cast<char>(code)), *regex);
}

static void replace_class(const fx_regex *regex, fx_string text, fx_string rewrite, fx_spool *out) {
    for (size_t begin = 0, end = 0; end < text.size; begin = ++end) {
        while (end < text.size && !regex->in_class[static_cast<uint8_t>(text.data[end])])
            end++;
        fx_spool_add_string(out, fx_substring(text, begin, end));
        if (end < text.size)
            fx_spool_add_string(out, rewrite);
    }
}

fx_status fx_regex_new(fx_string pattern, fx_regex **regex) try {
    FX_TRY(check_binding());
    auto made = std::make_unique<fx_regex>(piece(pattern), RE2::Options(RE2::Quiet));
    if (!made->ok())
        return fx_reject("the pattern '%.200s' is not valid: %.200s", made->pattern().c_str(), made->error().c_str());
    tabulate(made.get());
    *regex = made.release();
    return FX_OK;
} catch (...) {
    return fx_out_of_memory();
}

void fx_regex_free(void *regex) {
    delete static_cast<fx_regex *>(regex);
}

fx_status fx_regex_match(const fx_regex *regex, fx_string text, uint8_t *matches) try {
    *matches = RE2::FullMatch(piece(text), *regex);
    return FX_OK;
} catch (...) {
    return fx_out_of_memory();
}

void fx_regex_replace(const fx_regex *regex, fx_string text, fx_string rewrite, bool every, fx_spool *out) try {
    if (regex->is_class && every && fx_find(rewrite, 0, {"\\", 1}) == rewrite.size) {
        replace_class(regex, text, rewrite, out);
        return;
    }
    std::string result(piece(text));
    if (every)
        RE2::GlobalReplace(&result, *regex, piece(rewrite));
    else
        RE2::Replace(&result, *regex, piece(rewrite));
    fx_spool_add(out, result.data(), result.size());
} catch (...) {
    out->failed = true;
}
