/* RE2 has no C API. It throws only when memory runs out. */
#include <flexor/flexor.h>
#include <memory>
#include <re2/re2.h>

extern "C" {
#include "base/status.h"
#include "kernel/regex.h"
}

struct fx_regex : RE2 {
    using RE2::RE2;
};

static re2::StringPiece piece(fx_string string) {
    return {string.size ? string.data : "", string.size};
}

fx_status fx_regex_new(fx_string pattern, fx_regex **regex) try {
    auto made = std::make_unique<fx_regex>(piece(pattern), RE2::Options(RE2::Quiet));
    if (!made->ok())
        return fx_reject("the pattern '%.200s' is not valid: %.200s", made->pattern().c_str(), made->error().c_str());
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
    std::string result(piece(text));
    if (every)
        RE2::GlobalReplace(&result, *regex, piece(rewrite));
    else
        RE2::Replace(&result, *regex, piece(rewrite));
    fx_spool_add(out, result.data(), result.size());
} catch (...) {
    out->failed = true;
}
