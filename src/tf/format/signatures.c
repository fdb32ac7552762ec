#include "tf/format/signatures.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "base/text.h"

static fx_shape declared_shape(const FxPb__Shape *shape) {
    return shape && shape->n_dim <= FX_MAX_RANK ? fx_pb_shape(shape) : (fx_shape){FX_UNKNOWN_RANK};
}

static const char *const *size_names(fx_arena *arena, const FxPb__Shape *shape) {
    const char **names = NULL;
    const fx_shape sizes = declared_shape(shape);
    for (int axis = 0; axis < sizes.rank; axis++)
        if (sizes.dims[axis] == FX_DIM_NONE && shape->dim[axis]->name && *shape->dim[axis]->name) {
            names = names ? names : FX_NEW(arena, const char *, sizes.rank);
            names[axis] = shape->dim[axis]->name;
        }
    return names;
}

const char *fx_tf_component_name(fx_arena *arena, const char *whole, int32_t kind, size_t index) {
    static const char *const sparse[] = {"indices", "values", "dense_shape"};
    static const char *const slices[] = {"values", "indices", "dense_shape"};
    static const char *const ragged[] = {"values", "row_splits"};
    if (kind == FX_PB__TYPE_CLASS__SPARSE_TENSOR_SPEC && index < FX_COUNT(sparse))
        return fx_arena_format(arena, "%s.%s", whole, sparse[index]);
    if (kind == FX_PB__TYPE_CLASS__INDEXED_SLICES_SPEC && index < FX_COUNT(slices))
        return fx_arena_format(arena, "%s.%s", whole, slices[index]);
    if (kind != FX_PB__TYPE_CLASS__RAGGED_TENSOR_SPEC)
        return fx_arena_format(arena, "%s.component_%zu", whole, index);
    return index < FX_COUNT(ragged) ? fx_arena_format(arena, "%s.%s", whole, ragged[index])
                                    : fx_arena_format(arena, "%s.row_splits_%zu", whole, index - 1);
}

static void add_sparse(fx_arena *arena, fx_ports *ports, const char *name, const FxPb__TensorInfo *info) {
    int rank = declared_shape(info->tensor_shape).rank;
    fx_dim axes = rank > 0 ? rank : FX_DIM_NONE;
    fx_port parts[] = {
        {NULL, info->coo_sparse->indices_tensor_name, FX_INT64, {2, {FX_DIM_NONE, axes}}, name},
        {NULL, info->coo_sparse->values_tensor_name, fx_pb_dtype(info->dtype), {1, {FX_DIM_NONE}}, name},
        {NULL, info->coo_sparse->dense_shape_tensor_name, FX_INT64, {1, {axes}}, name},
    };
    for (size_t i = 0; i < FX_COUNT(parts); i++) {
        parts[i].name = fx_tf_component_name(arena, name, FX_PB__TYPE_CLASS__SPARSE_TENSOR_SPEC, i);
        FX_PUSH(arena, *ports, parts[i]);
    }
}

static void add_composite(fx_arena *arena, fx_ports *ports, const char *name, const FxPb__Composite *composite) {
    int32_t kind = composite->type_spec ? composite->type_spec->type_spec_class : 0;
    for (size_t i = 0; i < composite->n_components; i++) {
        const FxPb__Component *part = composite->components[i];
        FX_PUSH(arena, *ports,
                (fx_port){fx_tf_component_name(arena, name, kind, i), part->name, fx_pb_dtype(part->dtype),
                          declared_shape(part->tensor_shape), name});
    }
}

/* Of a map's entries with one key the last counts, so they are read from the end. */
static bool is_new(fx_arena *arena, fx_table *seen, const char *key) {
    if (fx_table_named(seen, key))
        return false;
    fx_table_name(arena, seen, key, seen);
    return true;
}

static fx_ports read_ports(fx_arena *arena, size_t count, FxPb__NamedTensorInfo *const *infos) {
    fx_ports ports = {0};
    fx_table seen = {0};
    for (size_t i = count; i--;) {
        static const FxPb__TensorInfo no_tensor = FX_PB__TENSOR_INFO__INIT;
        const char *name = infos[i]->key;
        const FxPb__TensorInfo *info = infos[i]->value ? infos[i]->value : &no_tensor;
        if (!is_new(arena, &seen, name))
            continue;
        if (info->coo_sparse)
            add_sparse(arena, &ports, name, info);
        else if (info->composite_tensor && info->composite_tensor->n_components)
            add_composite(arena, &ports, name, info->composite_tensor);
        else /* with any other encoding its tensor has no name, and it is refused when it is chosen */
            FX_PUSH(arena, ports,
                    (fx_port){name, info->name, fx_pb_dtype(info->dtype), declared_shape(info->tensor_shape),
                              .size_names = size_names(arena, info->tensor_shape)});
    }
    if (ports.count)
        qsort(ports.items, (size_t)ports.count, sizeof *ports.items, fx_by_name);
    return ports;
}

/* The input that TensorFlow 2 would have made of a component of the argument that begins with `first`, or NULL. */
static fx_port *flattened(fx_arena *arena, const fx_ports *ports, const fx_port *first, size_t index) {
    const char *name = index ? fx_arena_format(arena, "%s_%zu", first->name, index) : first->name;
    return bsearch(&name, ports->items, (size_t)ports->count, sizeof *ports->items, fx_by_name);
}

static bool is_index_vector(const fx_port *port) {
    return port && fx_is_index(port->dtype) && port->shape.rank == 1;
}

/* TensorFlow 2 declares a sparse or ragged argument x as the plain inputs x, x_1, x_2. Those stay their names, as for
 * TensorFlow Serving. Only dtypes and shapes hint at what they were, so the components' names are just aliases. */
static void alias_components(fx_arena *arena, const fx_ports *ports, const fx_port *first) {
    const fx_port *second = flattened(arena, ports, first, 1);
    if (!second)
        return;
    const fx_port *third = flattened(arena, ports, first, 2);
    bool sparse = first->dtype == FX_INT64 && first->shape.rank == 2 && second->shape.rank == 1 &&
                  is_index_vector(third) && third->shape.dims[0] == first->shape.dims[1];
    size_t count = sparse ? 3 : 1;
    while (!sparse && is_index_vector(flattened(arena, ports, first, count)))
        count++;
    for (size_t i = 0; count > 1 && i < count; i++)
        flattened(arena, ports, first, i)->alias = fx_tf_component_name(
            arena, first->name, sparse ? FX_PB__TYPE_CLASS__SPARSE_TENSOR_SPEC : FX_PB__TYPE_CLASS__RAGGED_TENSOR_SPEC,
            i);
}

fx_declared_signatures fx_tf_read_signatures(fx_arena *arena, const FxPb__MetaGraph *meta) {
    fx_declared_signatures signatures = {0};
    fx_table seen = {0};
    for (size_t i = meta->n_signature_def; i--;) {
        const char *name = meta->signature_def[i]->key;
        const FxPb__Signature *def = meta->signature_def[i]->value;
        if (!is_new(arena, &seen, name) || !def || !strncmp(name, "__saved_model_", strlen("__saved_model_")))
            continue;
        fx_ports inputs = read_ports(arena, def->n_inputs, def->inputs);
        for (int k = 0; k < inputs.count; k++)
            alias_components(arena, &inputs, &inputs.items[k]);
        FX_PUSH(arena, signatures, (fx_signature_ports){name, inputs, read_ports(arena, def->n_outputs, def->outputs)});
    }
    if (signatures.count)
        qsort(signatures.items, (size_t)signatures.count, sizeof *signatures.items, fx_by_name);
    return signatures;
}

fx_serialised_signatures fx_tf_serialise_signatures(fx_arena *arena, const FxPb__MetaGraph *meta) {
    fx_serialised_signatures signatures = {0};
    fx_table seen = {0};
    for (size_t i = meta->n_signature_def; i--;) {
        const FxPb__NamedSignature *named = meta->signature_def[i];
        if (!is_new(arena, &seen, named->key))
            continue;
        /* A parsed message keeps the fields that formats.proto leaves out, and packing puts them back. */
        const fx_bytes packed = named->value ? fx_pb_pack(arena, named->value) : (fx_bytes){0};
        FX_PUSH(arena, signatures,
                (fx_serialised_signature){named->key, {packed.size ? (const char *)packed.data : "", packed.size}});
    }
    if (signatures.count)
        qsort(signatures.items, (size_t)signatures.count, sizeof *signatures.items, fx_by_name);
    return signatures;
}

void fx_tf_read_defaults(fx_arena *arena, const FxPb__MetaGraph *meta, const char *name, fx_ports *inputs) {
    const FxPb__Signature *def = NULL;
    for (size_t i = 0; i < meta->n_signature_def; i++)
        def = strcmp(meta->signature_def[i]->key, name) ? def : meta->signature_def[i]->value;
    fx_table defaults = {0};
    for (size_t i = 0; def && i < def->n_defaults; i++)
        fx_table_name(arena, &defaults, def->defaults[i]->key, &def->defaults[i]->value);
    for (int i = 0; i < inputs->count; i++) {
        fx_port *port = &inputs->items[i];
        const ProtobufCBinaryData *bytes = fx_table_named(&defaults, port->name);
        if (!bytes)
            continue;
        const FxPb__Tensor *message = fx_pb_parse(arena, &fx_pb__tensor__descriptor, bytes->data, bytes->len);
        const fx_tensor *value = port->fallback = message ? fx_pb_tensor(arena, message) : NULL;
        if (!value || value->dtype != port->dtype || !fx_shape_fits(&value->shape, &port->shape))
            fx_raise(fx_fail(FX_INVALID_MODEL, "the default of the input '%s' is not %s %s, as the input is",
                             port->name, fx_dtype_name(port->dtype), FX_SHAPE(&port->shape)));
    }
}
