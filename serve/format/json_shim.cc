#include <charconv>
#include <cmath>
#include <cstdlib>
#include <rapidjson/reader.h>
#include <string_view>

extern "C" {
#include "json_shim.h"
}

namespace {

using rapidjson::SizeType;

constexpr unsigned in_place = rapidjson::kParseInsituFlag | rapidjson::kParseStopWhenDoneFlag;

class node_writer : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, node_writer> {
    json_node *next;
    const char *text_end;
    int depth = 0;
    json_node *open[MOST_JSON_DEPTH];

  public:
    node_writer(json_node *nodes, const char *end) : next(nodes), text_end(end) {}

    const char *end_of_text() const { return text_end; }
    json_node *add(node_kind kind, SizeType size = 0) {
        *next = json_node{kind, size, {0}};
        return next++;
    }
    bool start(node_kind kind) {
        if (depth == MOST_JSON_DEPTH)
            return false;
        open[depth++] = add(kind);
        return true;
    }
    bool finish(SizeType size) {
        json_node *node = open[--depth];
        node->size = size;
        node->span = static_cast<size_t>(next - node);
        return true;
    }

    bool Null() { return add(NODE_NULL); }
    bool Bool(bool value) {
        add(NODE_BOOLEAN)->integer = value;
        return true;
    }
    bool String(const char *text, SizeType size, bool) {
        add(NODE_STRING, size)->text = text;
        return true;
    }
    bool StartArray() { return start(NODE_LIST); }
    bool StartObject() { return start(NODE_OBJECT); }
    bool EndArray(SizeType size) { return finish(size); }
    bool EndObject(SizeType size) { return finish(size); }
};

bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

/* These two return the end of the number, or null if there is none. */

const char *read_word(const char *at, bool negative, node_writer &writer) {
    const std::string_view rest(at, static_cast<size_t>(writer.end_of_text() - at));
    for (const std::string_view word : {"NaN", "Infinity", "Inf"})
        if (rest.substr(0, word.size()) == word) {
            writer.add(NODE_REAL)->real = *at == 'N' ? NAN : negative ? -INFINITY : INFINITY;
            return at + word.size();
        }
    return nullptr;
}

const char *read_number(const char *start, node_writer &writer) {
    const bool negative = *start == '-';
    const char *digits = start + negative;
    if (!is_digit(*digits))
        return read_word(digits, negative, writer);
    uint64_t whole = 0;
    const auto [end, overflow] = std::from_chars(digits, writer.end_of_text(), whole);
    if ((*digits == '0' && end > digits + 1) || (*end == '.' && !is_digit(end[1])))
        return nullptr;
    const bool is_whole = *end != '.' && *end != 'e' && *end != 'E' && overflow == std::errc();
    if (is_whole && (!negative || whole <= uint64_t{1} << 63)) {
        writer.add(negative || whole <= INT64_MAX ? NODE_INTEGER : NODE_UNSIGNED)->natural = negative ? -whole : whole;
        return end;
    }
    double &real = writer.add(NODE_REAL)->real;
    const auto read = std::from_chars(start, writer.end_of_text(), real);
    if (read.ec != std::errc()) /* from_chars does not say whether it is too large or too small */
        real = std::strtod(start, nullptr);
    return read.ptr;
}

const char *fault_text(rapidjson::ParseErrorCode code) {
    static_assert(MOST_JSON_DEPTH == 64);
    switch (code) {
    case rapidjson::kParseErrorDocumentEmpty: return "it is empty";
    case rapidjson::kParseErrorTermination: return "lists and objects nest more than 64 deep";
    case rapidjson::kParseErrorObjectMissName: return "a name in double quotes is expected";
    case rapidjson::kParseErrorObjectMissColon: return "':' is expected";
    case rapidjson::kParseErrorObjectMissCommaOrCurlyBracket: return "',' or '}' is expected";
    case rapidjson::kParseErrorArrayMissCommaOrSquareBracket: return "',' or ']' is expected";
    case rapidjson::kParseErrorStringMissQuotationMark: return "a string is not closed";
    case rapidjson::kParseErrorValueInvalid: return "a value is expected";
    default: return "a string has a control character or a wrong escape";
    }
}

} // namespace

/* RapidJSON's own reading of numbers is either inexact or half as fast as this. */
template <>
template <>
void rapidjson::Reader::ParseNumber<in_place>(rapidjson::InsituStringStream &is, node_writer &handler) {
    if (const char *end = read_number(is.src_, handler))
        is.src_ += end - is.src_;
    else
        SetParseError(kParseErrorValueInvalid, is.Tell());
}

bool fill_nodes(char *text, size_t size, json_node *nodes, json_fault *fault) {
    rapidjson::InsituStringStream stream(text);
    node_writer writer(nodes, text + size);
    const rapidjson::ParseResult result = rapidjson::Reader().Parse<in_place>(stream, writer);
    if (result.IsError()) {
        *fault = {fault_text(result.Code()), result.Offset()};
        return false;
    }
    rapidjson::SkipWhitespace(stream);
    *fault = {"more follows the value", stream.Tell(), true};
    /* Clients in C send their terminator. */
    return !stream.Peek() && stream.Tell() + 1 >= size;
}

char *spell_float32(char *room, float value) {
    return std::to_chars(room, room + MOST_NUMBER_BYTES, value).ptr;
}

char *spell_float64(char *room, double value) {
    return std::to_chars(room, room + MOST_NUMBER_BYTES, value).ptr;
}

char *spell_int64(char *room, int64_t value) {
    return std::to_chars(room, room + MOST_NUMBER_BYTES, value).ptr;
}

char *spell_uint64(char *room, uint64_t value) {
    return std::to_chars(room, room + MOST_NUMBER_BYTES, value).ptr;
}
