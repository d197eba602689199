/* The primitives that are written alike for the SPU's floats and doubles. */

typedef vec_int4 sm_int;

SM_INLINE sm_int sm_ik(int c) { return __extension__(sm_int){c, c, c, c}; }
SM_INLINE sm_real sm_add(sm_real a, sm_real b) { return spu_add(a, b); }
SM_INLINE sm_real sm_sub(sm_real a, sm_real b) { return spu_sub(a, b); }
SM_INLINE sm_real sm_mul(sm_real a, sm_real b) { return spu_mul(a, b); }
SM_INLINE sm_real sm_fma(sm_real a, sm_real b, sm_real c) { return spu_madd(a, b, c); }
SM_INLINE sm_real sm_fms(sm_real a, sm_real b, sm_real c) { return spu_msub(a, b, c); }
SM_INLINE sm_real sm_fnms(sm_real a, sm_real b, sm_real c) { return spu_nmsub(a, b, c); }
SM_INLINE sm_real sm_and(sm_real a, sm_real b) { return (sm_real)((sm_int)a & (sm_int)b); }
SM_INLINE sm_real sm_or(sm_real a, sm_real b) { return (sm_real)((sm_int)a | (sm_int)b); }
SM_INLINE sm_real sm_xor(sm_real a, sm_real b) { return (sm_real)((sm_int)a ^ (sm_int)b); }
SM_INLINE sm_int sm_iselect(sm_int mask, sm_int a, sm_int b) { return spu_sel(b, a, (vec_uint4)mask); }
SM_INLINE sm_real sm_select(sm_int mask, sm_real a, sm_real b) { return (sm_real)sm_iselect(mask, (sm_int)a, (sm_int)b); }
SM_INLINE sm_int sm_igt(sm_int a, sm_int b) { return (sm_int)spu_cmpgt(a, b); }
SM_INLINE sm_int sm_ieq(sm_int a, sm_int b) { return (sm_int)spu_cmpeq(a, b); }
SM_INLINE int sm_any(sm_int mask) { return spu_extract(spu_gather(mask), 0) != 0; }
