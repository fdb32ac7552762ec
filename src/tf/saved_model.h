/* A model, read from a SavedModel, a .meta graph with its checkpoint, or a GraphDef. */
#pragma once

#include "front/front.h"
#include "tf/format/signatures.h"
#include "tf/lower/session.h"

typedef struct fx_tf_model {
    fx_tf_graph graph;
    fx_tf_session session;
    const char *path;            /* of the file that holds the graph */
    const FxPb__MetaGraph *meta; /* NULL for a GraphDef */
    const char *checkpoint;      /* its prefix, if there is a meta graph; it need not exist */
    fx_declared_signatures signatures;
    fx_serialised_signatures serialised; /* empty until they are asked for */
    struct fx_tf_objects *objects;       /* NULL until they are needed; see objects.h */
} fx_tf_model;

/* tag_count is -1 for the default graph. The model lives in the arena, and `path` must last as long. With
 * `whole_graph` its messages keep their large constants, for those who hand them out. May raise. */
fx_tf_model *fx_tf_read_model(fx_arena *arena, const char *path, int tag_count, const char *const *tags,
                              bool whole_graph);

/* Restores the model's variables and runs its initialisers. */
fx_status fx_tf_set_up(fx_tf_model *model);

/* Raises if it lies outside the model's folder. */
const char *fx_tf_asset_path(fx_arena *arena, const fx_tf_model *model, const FxPb__Asset *asset);

/* As fx_front_end describes it. */
fx_signature_ports fx_tf_choose_ports(const fx_source *source, fx_arena *arena, const fx_selection *selection);

/* NULL if there is none of that name. */
const FxPb__Collection *fx_tf_find_collection(const FxPb__MetaGraph *meta, const char *name);
