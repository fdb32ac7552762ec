/* Protobuf's text format (.pbtxt). A NUL must follow the text. */
#pragma once

#include "tf/format/proto.h"

/* Whether the text starts with one of the message's fields. */
bool fx_pb_text_is(const ProtobufCMessageDescriptor *type, const char *text, size_t size);

/* The message, in the arena. Fields that `type` does not declare are skipped. May raise. */
void *fx_pb_parse_text(fx_arena *arena, const ProtobufCMessageDescriptor *type, const char *path, const char *text,
                       size_t size);
