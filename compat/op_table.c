/* The definitions of ops. An op's row gives the names and lengths of its outputs, the defaults that lowering reads, and
 * whether it has an effect. op_table.inc gives the rest. A definition is put together when it is first wanted. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/lock.h"
#include "op_definition.h"
#include "tf/lower/row.h"

/* ---- The words of the table ---- */

/* clang-format off */
#define OP(name)              ENTRY(OP, #name, "", 0)
#define IS(traits)            ENTRY(TRAITS, "", "", traits)
#define BARE                  ENTRY(NOTHING, "", "", 0) /* for ops with no arguments and no attributes */

/* Arguments, of the dtype or dtypes that an attribute holds, or of a fixed one. */
#define IN(name, attribute)   ENTRY(INPUT, #name, #attribute, 0)
#define IN_OF(name, dtype)    ENTRY(INPUT, #name, "", dtype)
#define OUT(attribute)        ENTRY(OUTPUT, "", #attribute, 0)
#define OUT_OF(dtype)         ENTRY(OUTPUT, "", "", dtype)

/* Of the argument before: the length of a list and the name of an output, where no row gives them, and that it is
 * an old-style variable. */
#define TIMES(attribute)      ENTRY(LENGTH, #attribute, "", 0)
#define REF                   ENTRY(REFERENCE, "", "", 0)
#define NAMED(name)           ENTRY(NAME, #name, "", 0)

/* Attributes. */
#define ATTR(name, kind)      ENTRY(ATTRIBUTE, #name, "", FX_TF_##kind)
#define LIST(name, kind)      ENTRY(ATTRIBUTE, #name, "", FX_TF_LIST_OF | FX_TF_##kind)
#define TYPE(name, allowed)   ATTR(name, TYPE) ENTRY(DTYPES, "", "", allowed)
#define TYPES(name, allowed)  LIST(name, TYPE) ENTRY(DTYPES, "", "", allowed)

/* Of the attribute before: a string that it allows, its least value or length, and a default that its row lacks. */
#define CHOICE(text)          ENTRY(CHOICE, text, "", 0)
#define PADDINGS              CHOICE("SAME") CHOICE("VALID")
#define FORMATS_2D            CHOICE("NHWC") CHOICE("NCHW")
#define FORMATS_3D            CHOICE("NDHWC") CHOICE("NCDHW")
#define LEAST(number)         ENTRY(MINIMUM, "", "", number)
#define DEFAULT(number)       ENTRY(DEFAULT, "", "", number) /* or a boolean, a dtype, or a shape's rank */
#define DEFAULT_REAL(number)  ENTRY(DEFAULT, "", "", .real = (float)(number))
#define DEFAULT_TEXT(text)    ENTRY(DEFAULT, text, "", 0)
#define DEFAULT_ONES(count)   ENTRY(DEFAULT, "", "", count)
#define DEFAULT_COLOUR(rgba)  ENTRY(DEFAULT, "", "", (int32_t)(rgba)) /* a tensor of four bytes */
#define DEFAULT_EMPTY         DEFAULT_ONES(0)

/* A set of dtypes has a bit for each. */
#define DTYPE(name) name = 1 << FX_PB__DATA_TYPE__DT_##name
enum {
    DTYPE(HALF), DTYPE(BFLOAT16), DTYPE(FLOAT), DTYPE(DOUBLE), DTYPE(COMPLEX64), DTYPE(COMPLEX128),
    DTYPE(INT8), DTYPE(INT16), DTYPE(INT32), DTYPE(INT64), DTYPE(UINT8), DTYPE(UINT16), DTYPE(UINT32), DTYPE(UINT64),
    DTYPE(QINT8), DTYPE(QINT16), DTYPE(QINT32), DTYPE(QUINT8), DTYPE(QUINT16),
    DTYPE(BOOL), DTYPE(STRING), DTYPE(RESOURCE), DTYPE(VARIANT),
    ANY = 0,
    FLOATS = HALF | BFLOAT16 | FLOAT | DOUBLE,
    COMPLEXES = COMPLEX64 | COMPLEX128,
    INDICES = INT32 | INT64,
    SIGNED = INT8 | INT16 | INDICES,
    UNSIGNED = UINT8 | UINT16 | UINT32 | UINT64,
    QUANTISED = QINT8 | QINT16 | QINT32 | QUINT8 | QUINT16,
    INTEGERS = SIGNED | UNSIGNED,
    REALS = INTEGERS | FLOATS,
    NUMBERS = REALS | COMPLEXES | QUANTISED
};
/* clang-format on */

enum {
    STATEFUL = 1 << 0,
    COMMUTATIVE = 1 << 1,
    AGGREGATE = 1 << 2,
    TAKES_UNINITIALISED = 1 << 3,
    COMMUNICATES = 1 << 4
};

typedef enum {
    END,
    OP,
    TRAITS,
    NOTHING,
    INPUT,
    OUTPUT,
    LENGTH,
    REFERENCE,
    NAME,
    ATTRIBUTE,
    DTYPES,
    CHOICE,
    MINIMUM,
    DEFAULT
} role;

/* Each entry has a role, a number and two texts. They are kept apart, with the texts end to end, so that there is no
 * padding and the loader has no pointer to relocate. */
static const uint8_t roles[] = {
#define ENTRY(role, name, attribute, number) role,
#include "op_table.inc"
#undef ENTRY
    END};

static const union {
    int32_t integer;
    float real;
} numbers[] = {
#define ENTRY(role, name, attribute, number) {number},
#include "op_table.inc"
#undef ENTRY
};

static const char texts[] =
#define ENTRY(role, name, attribute, number) name "\0" attribute "\0"
#include "op_table.inc"
#undef ENTRY
    ;

typedef struct {
    int index;
    const char *name;
} entry;

static const char *after(const char *text) {
    return text + strlen(text) + 1;
}

static entry next(entry at) {
    return (entry){at.index + 1, after(after(at.name))};
}

/* ---- Putting a definition together ---- */

typedef struct {
    fx_arena *arena;
    const fx_tf_op *row; /* NULL for an op that only this library has */
    FX_VECTOR(FxPb__OpArgument *) inputs, outputs;
    FX_VECTOR(FxPb__OpAttribute *) attributes;
    FxPb__OpArgument *argument;   /* the last, or at first a stand-in */
    FxPb__OpAttribute *attribute; /* the same */
} assembly;

static int32_t only_dtype(int32_t set) {
    return __builtin_ctz((unsigned)set);
}

static void set_traits(FxPb__OpDefinition *op, int traits) {
    op->has_is_stateful = op->is_stateful = (traits & STATEFUL) != 0;
    op->has_is_commutative = op->is_commutative = (traits & COMMUTATIVE) != 0;
    op->has_is_aggregate = op->is_aggregate = (traits & AGGREGATE) != 0;
    op->has_allows_uninitialized_input = op->allows_uninitialized_input = (traits & TAKES_UNINITIALISED) != 0;
    op->has_is_distributed_communication = op->is_distributed_communication = (traits & COMMUNICATES) != 0;
}

static FxPb__OpArgument *new_argument(assembly *work, entry at) {
    FxPb__OpArgument *argument = work->argument = fx_pb_new(work->arena, &fx_pb__op_argument__descriptor);
    argument->name = (char *)at.name;
    if ((argument->has_type = numbers[at.index].integer != 0))
        argument->type = only_dtype(numbers[at.index].integer);
    else
        argument->type_attr = (char *)after(at.name);
    return argument;
}

static void add_output(assembly *work, entry at) {
    FxPb__OpArgument *output = new_argument(work, at);
    if (work->row) {
        const struct fx_tf_port port = fx_tf_port_at(work->row, work->outputs.count);
        output->name = (char *)port.name;
        output->number_attr = (char *)port.length;
    }
    FX_PUSH(work->arena, work->outputs, output);
}

static void add_attribute(assembly *work, entry at) {
    FxPb__OpAttribute *attribute = work->attribute = fx_pb_new(work->arena, &fx_pb__op_attribute__descriptor);
    attribute->name = (char *)at.name;
    attribute->kind = numbers[at.index].integer;
    attribute->type = fx_compat_kind_name(work->arena, (fx_tf_kind)attribute->kind);
    attribute->default_value = work->row ? (FxPb__Value *)fx_tf_default(work->arena, work->row, at.name) : NULL;
    FX_PUSH(work->arena, work->attributes, attribute);
}

static FxPb__Value *new_list(fx_arena *arena) {
    FxPb__Value *value = fx_pb_new(arena, &fx_pb__value__descriptor);
    value->list = fx_pb_new(arena, &fx_pb__list__descriptor);
    return value;
}

static void allow_dtypes(assembly *work, unsigned set) {
    if (set == ANY)
        return;
    FxPb__List *list = (work->attribute->allowed_values = new_list(work->arena))->list;
    list->type = FX_NEW(work->arena, int32_t, __builtin_popcount(set));
    for (; set; set &= set - 1)
        list->type[list->n_type++] = __builtin_ctz(set);
}

static ProtobufCBinaryData bytes_of(const char *text) {
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

static void allow_choice(assembly *work, entry at) {
    if (!work->attribute->allowed_values) {
        int count = 0;
        while (roles[at.index + count] == CHOICE)
            count++;
        work->attribute->allowed_values = new_list(work->arena);
        work->attribute->allowed_values->list->s = FX_NEW(work->arena, ProtobufCBinaryData, count);
    }
    FxPb__List *list = work->attribute->allowed_values->list;
    list->s[list->n_s++] = bytes_of(at.name);
}

static FxPb__Tensor *colour_tensor(fx_arena *arena, uint32_t rgba) {
    FxPb__Tensor *tensor = fx_pb_new(arena, &fx_pb__tensor__descriptor);
    tensor->has_dtype = true;
    tensor->dtype = FX_PB__DATA_TYPE__DT_UINT8;
    tensor->tensor_shape = fx_pb_new_shape(arena, 1, (int64_t[]){sizeof rgba});
    tensor->int_val = FX_NEW(arena, int32_t, sizeof rgba);
    for (; tensor->n_int_val < sizeof rgba; rgba <<= 8)
        tensor->int_val[tensor->n_int_val++] = (int32_t)(rgba >> 24);
    return tensor;
}

static FxPb__Value *default_value(fx_arena *arena, fx_tf_kind kind, entry at) {
    const int32_t number = numbers[at.index].integer;
    FxPb__Value *value = kind & FX_TF_LIST_OF ? new_list(arena) : fx_pb_new(arena, &fx_pb__value__descriptor);
    if ((value->has_s = kind == FX_TF_STRING)) {
        value->s = bytes_of(at.name);
    } else if ((value->has_i = kind == FX_TF_INT)) {
        value->i = number;
    } else if ((value->has_f = kind == FX_TF_FLOAT)) {
        value->f = numbers[at.index].real;
    } else if ((value->has_b = kind == FX_TF_BOOL)) {
        value->b = number;
    } else if ((value->has_type = kind == FX_TF_TYPE)) {
        value->type = only_dtype(number);
    } else if (kind == FX_TF_SHAPE) {
        value->shape = fx_pb_new_shape(arena, number, NULL);
    } else if (kind == FX_TF_TENSOR) {
        value->tensor = colour_tensor(arena, (uint32_t)number);
    } else {
        value->list->i = FX_NEW(arena, int64_t, number);
        while (value->list->n_i < (size_t)number)
            value->list->i[value->list->n_i++] = 1;
    }
    return value;
}

static void apply(assembly *work, entry at) {
    FxPb__OpAttribute *attribute = work->attribute;
    switch (roles[at.index]) {
    case INPUT: FX_PUSH(work->arena, work->inputs, new_argument(work, at)); break;
    case OUTPUT: add_output(work, at); break;
    case LENGTH: work->argument->number_attr = (char *)at.name; break;
    case REFERENCE: work->argument->has_is_ref = work->argument->is_ref = true; break;
    case NAME: work->argument->name = (char *)at.name; break;
    case ATTRIBUTE: add_attribute(work, at); break;
    case DTYPES: allow_dtypes(work, (unsigned)numbers[at.index].integer); break;
    case CHOICE: allow_choice(work, at); break;
    case MINIMUM:
        attribute->has_is_bounded = attribute->is_bounded = true;
        attribute->minimum = numbers[at.index].integer;
        attribute->has_minimum = attribute->minimum != 0;
        break;
    default: attribute->default_value = default_value(work->arena, (fx_tf_kind)attribute->kind, at);
    }
}

/* An attribute that lists dtypes gives the length too. */
static void find_mixed_lists(const FxPb__OpDefinition *op, size_t count, FxPb__OpArgument *const *arguments) {
    for (size_t i = 0; i < count; i++) {
        FxPb__OpArgument *argument = arguments[i];
        if (argument->type_attr && fx_compat_declared_attribute(op, argument->type_attr)->kind & FX_TF_LIST_OF) {
            argument->type_list_attr = argument->type_attr;
            argument->type_attr = argument->number_attr = NULL;
        }
    }
}

static FxPb__OpDefinition *assemble(fx_arena *arena, entry at) {
    assembly work = {arena, fx_tf_find_op(at.name), .argument = &(FxPb__OpArgument){.name = ""},
                     .attribute = &(FxPb__OpAttribute){.name = ""}};
    FxPb__OpDefinition *op = fx_pb_new(arena, &fx_pb__op_definition__descriptor);
    op->name = (char *)at.name;
    set_traits(op, (roles[at.index + 1] == TRAITS ? numbers[at.index + 1].integer : 0) |
                       (work.row && (work.row->flags & FX_TF_HAS_EFFECT) ? STATEFUL : 0));
    while (roles[at.index] == OP || roles[at.index] == TRAITS)
        at = next(at);
    for (; roles[at.index] != OP && roles[at.index] != END; at = next(at))
        if (roles[at.index] != NOTHING)
            apply(&work, at);
    op->n_input_arg = (size_t)work.inputs.count, op->input_arg = work.inputs.items;
    op->n_output_arg = (size_t)work.outputs.count, op->output_arg = work.outputs.items;
    op->n_attr = (size_t)work.attributes.count, op->attr = work.attributes.items;
    find_mixed_lists(op, op->n_input_arg, op->input_arg);
    find_mixed_lists(op, op->n_output_arg, op->output_arg);
    return op;
}

/* ---- Finding an op ---- */

typedef struct {
    entry first;
    _Atomic(const FxPb__OpDefinition *) definition;
} known_op;

enum {
    OP_COUNT = 0
#define ENTRY(role, name, attribute, number) +((role) == OP) /* NOLINT(bugprone-macro-parentheses) */
#include "op_table.inc"
#undef ENTRY
};

static known_op ops[OP_COUNT];

static int by_name(const void *a, const void *b) {
    return strcmp(((const known_op *)a)->first.name, ((const known_op *)b)->first.name);
}

static void list_ops(void) {
    known_op *end = ops;
    for (entry at = {0, texts}; roles[at.index] != END; at = next(at))
        if (roles[at.index] == OP)
            end++->first = at;
    qsort(ops, OP_COUNT, sizeof *ops, by_name);
}

static known_op *sorted_ops(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, list_ops);
    return ops;
}

const char *fx_compat_op_name_at(size_t index) {
    return index < OP_COUNT ? sorted_ops()[index].first.name : NULL;
}

static void define(void *context) {
    static fx_arena arena;
    known_op *op = context;
    if (!op->definition)
        op->definition = assemble(&arena, op->first);
}

const FxPb__OpDefinition *fx_compat_op_definition(const char *type) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    known_op *op = bsearch(&(known_op){.first.name = type}, sorted_ops(), OP_COUNT, sizeof *ops, by_name);
    if (op && !op->definition) {
        fx_lock(&mutex);
        fx_status failure = fx_guard(define, op);
        fx_unlock(&mutex);
        fx_check(failure);
    }
    return op ? op->definition : NULL;
}
