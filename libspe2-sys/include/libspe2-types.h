/* The name under which some programs ask for libspe2's types. Part of cell-spe: MIT OR Apache-2.0. */

#include "libspe2.h"
