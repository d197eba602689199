/* The algorithms, defined once for each precision. Include a header from lanes/ and then this one.

   That header sets SM_SUFFIX, SM_DOUBLE and SM_IEEE. SM_IEEE is 0 for the SPU's singles, which truncate, saturate, and
   have ordinary numbers in place of infinities and NaNs. It also defines:

   sm_real, sm_int         A vector of reals, and one with a 32-bit integer for each. A mask is an sm_int of 0 and -1.
                           C's operators work on sm_int.
   sm_wide, sm_flags       The integers and masks of the public interface; sm_widen and sm_narrow convert, saturating.
   sm_k, sm_ik             A constant in every lane.
   sm_add, sm_sub, sm_mul  Arithmetic that the compiler does not rearrange, even under -ffast-math.
   sm_fma, sm_fms, sm_fnms a * b + c, a * b - c and c - a * b, rounded once.
   sm_and, sm_or, sm_xor   Logic on the bits of reals.
   sm_select, sm_iselect   mask ? a : b.
   sm_top, sm_from_top     The highest 32 bits of a real, and the real that has only those.
   sm_igt, sm_ieq, sm_any  Signed comparisons, and whether any lane of a mask is set.
   sm_same, sm_above       Exact comparisons of the bits of reals, as unsigned integers.
   sm_add_ulps             Adds an integer to the bits of a real.
   sm_nearest              The integer nearest to a * b, in both types. It must be below 2^21, or 2^31 for doubles.
   sm_from_int             Conversion.
   sm_trunc, sm_rint       As in C.
   sm_recip_estimate,      Good to 12 bits, or 21 for doubles, from 2^-120 to 2^120.
   sm_rsqrt_estimate

   Denormal singles count as zero. Denormal doubles do not, but the SPU's arithmetic reads them as zero, so the
   algorithms take them apart by their bits. */

#include <simdmath/generic/common.h>
#include <simdmath/generic/coefficients.h>

#include <simdmath/generic/compare.h>
#include <simdmath/generic/round.h>
#include <simdmath/generic/divide.h>
#include <simdmath/generic/root.h>
#include <simdmath/generic/exp.h>
#include <simdmath/generic/log.h>
#include <simdmath/generic/trig.h>
#include <simdmath/generic/inverse_trig.h>
#include <simdmath/generic/special.h>

#undef SM_SUFFIX
#undef SM_DOUBLE
#undef SM_IEEE
