#include "tf/lower/row.h" /* UNSPLIT */
