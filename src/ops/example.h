/* Parsing serialised tf.train.Example and SequenceExample messages. */
#pragma once

#include "graph/builder.h"

typedef struct fx_feature {
    fx_string key;
    fx_dtype dtype;     /* float32, int64 or string */
    fx_shape item;      /* the fixed shape of the items that its values are grouped into */
    bool is_list;       /* it is a feature list, whose every step is a feature */
    bool single;        /* a feature holds exactly one item */
    bool required;      /* of a list: no example may lack it */
    fx_value *fallback; /* for a single feature that is no list: the item if it is absent, or empty if it may not be */

    /* What parsing gives. The counts are int64 vectors. */
    fx_value *items;
    fx_value *lengths; /* the items of each feature, unless it is single */
    fx_value *steps;   /* of each example, for a list */
} fx_feature;

/* Parses a vector of examples. The features must last as long as the graph. */
void op_parse_examples(fx_builder *b, fx_value *examples, int count, fx_feature *features);
