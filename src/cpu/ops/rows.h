/* The CPU's own primitives for packed rows. Only passes make them.
 *
 * A tensor's rows are its positions along two axes: axis 0, of batches, and a later one of time. Flags, which are
 * booleans of the shape [batch, time], choose some. Packed, the tensor has 1 for its batch, and for its time the number
 * that are flagged, so that ops along its other axes apply as they are. Where the time axis is given as 0, that axis is
 * the two merged. */
#pragma once

#include "graph/backend.h"

/* The attribute of these three is the time axis, as an int. */

/* Packs its first input, which may be broadcast along either axis, by the flags that are its second. If it is packed
 * already, a third input has its own flags, which include those. With nothing to leave out, it is a view. */
extern const fx_op fx_op_pick_rows;

/* The reverse, with zeros for the other rows. */
extern const fx_op fx_op_spread_rows;

/* Whether a row of float32 that is not flagged has a NaN, an infinity, or a number far larger than the others have. */
extern const fx_op fx_op_has_outliers;

/* Flags the rows that its first input names, and ignores an index that is out of range. The others are the two sizes.
 */
extern const fx_op fx_op_flag_rows;

typedef enum fx_row_naming {
    FX_TIMES_OF_ALL,  /* each index is a time, in every item of the batch */
    FX_TIMES_OF_EACH, /* the indices' first axis is the batch */
    FX_ROW_NUMBERS,   /* along the merged axis */
    FX_ROW_PAIRS      /* the last axis holds an item and a time */
} fx_row_naming;
