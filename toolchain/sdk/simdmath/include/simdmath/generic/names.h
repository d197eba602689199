/* Short names that stand for the functions of whichever precision is being defined, as SM_SUFFIX says.
   SM(exp) is _expf4 or _expd2, and SM(_helper), with its extra underscore, is private. */
#ifndef _SIMDMATH_NAMES_H_
#define _SIMDMATH_NAMES_H_

#define SM_PASTE(name, suffix) _##name##suffix
#define SM_EXPAND(name, suffix) SM_PASTE(name, suffix)
#define SM(name) SM_EXPAND(name, SM_SUFFIX)

/* Unoptimised code that inlined everything would not fit in local store. */
#ifdef __OPTIMIZE__
#define SM_INLINE static __inline__ __attribute__((__always_inline__, __unused__))
#else
#define SM_INLINE static __inline__ __attribute__((__unused__))
#endif

/* What each header in lanes/ defines. See all.h. */
#define sm_real SM(_sm_real_)
#define sm_int SM(_sm_int_)
#define sm_wide SM(_sm_wide_)
#define sm_flags SM(_sm_flags_)
#define sm_k SM(_sm_k_)
#define sm_ik SM(_sm_ik_)
#define sm_add SM(_sm_add_)
#define sm_sub SM(_sm_sub_)
#define sm_mul SM(_sm_mul_)
#define sm_fma SM(_sm_fma_)
#define sm_fms SM(_sm_fms_)
#define sm_fnms SM(_sm_fnms_)
#define sm_and SM(_sm_and_)
#define sm_or SM(_sm_or_)
#define sm_xor SM(_sm_xor_)
#define sm_select SM(_sm_select_)
#define sm_iselect SM(_sm_iselect_)
#define sm_top SM(_sm_top_)
#define sm_from_top SM(_sm_from_top_)
#define sm_igt SM(_sm_igt_)
#define sm_ieq SM(_sm_ieq_)
#define sm_any SM(_sm_any_)
#define sm_same SM(_sm_same_)
#define sm_above SM(_sm_above_)
#define sm_add_ulps SM(_sm_add_ulps_)
#define sm_nearest SM(_sm_nearest_)
#define sm_from_int SM(_sm_from_int_)
#define sm_trunc SM(_sm_trunc_)
#define sm_rint SM(_sm_rint_)
#define sm_recip_estimate SM(_sm_recip_estimate_)
#define sm_rsqrt_estimate SM(_sm_rsqrt_estimate_)
#define sm_widen SM(_sm_widen_)
#define sm_narrow SM(_sm_narrow_)

/* What common.h makes of those. */
#define sm_abs SM(_sm_abs_)
#define sm_neg SM(_sm_neg_)
#define sm_sign SM(_sm_sign_)
#define sm_with_sign SM(_sm_with_sign_)
#define sm_keep SM(_sm_keep_)
#define sm_imin SM(_sm_imin_)
#define sm_imax SM(_sm_imax_)
#define sm_under SM(_sm_under_)
#define sm_clamp SM(_sm_clamp_)
#define sm_is_negative SM(_sm_is_negative_)
#define sm_is_zero SM(_sm_is_zero_)
#define sm_is_huge SM(_sm_is_huge_)
#define sm_is_nan SM(_sm_is_nan_)
#define sm_is_odd SM(_sm_is_odd_)
#define sm_huge SM(_sm_huge_)
#define sm_nan_if SM(_sm_nan_if_)
#define sm_or_special SM(_sm_or_special_)
#define sm_or_tiny SM(_sm_or_tiny_)
#define sm_power_of_two SM(_sm_power_of_two_)
#define sm_split SM(_sm_split_)
#define sm_scale SM(_sm_scale_)
#define sm_scale_any SM(_sm_scale_any_)
#define sm_add_nearest SM(_sm_add_nearest_)
#define sm_fast_two_sum SM(_sm_fast_two_sum_)
#define sm_two_sum SM(_sm_two_sum_)
#define sm_recip_near SM(_sm_recip_near_)
#define sm_rsqrt_near SM(_sm_rsqrt_near_)
#define sm_quotient SM(_sm_quotient_)
#define sm_root SM(_sm_root_)

/* What coefficients.h defines. */
#define sm_constant(name) SM(_sm_constant_##name##_)()
#define sm_polynomial(name, x) SM(_sm_polynomial_##name##_)(x)

#endif
