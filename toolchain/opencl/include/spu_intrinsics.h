/* The SPU's intrinsics, for clang. They suit both C and OpenCL C, where they take its vectors of 16 bytes. */
#ifndef _SPU_INTRINSICS_H
#define _SPU_INTRINSICS_H
#pragma clang system_header

#ifdef __OPENCL_C_VERSION__
#define __SPU_CHAR char
#define __SPU_LONG long
#define __SPU_AS(T, x) __builtin_astype(x, T)
#else
#define __SPU_CHAR signed char
#define __SPU_LONG long long
#define __SPU_AS(T, x) ((T)(x))
#define __vector __attribute__((vector_size(16)))
#endif

typedef __SPU_CHAR __attribute__((ext_vector_type(16))) qword, vec_char16;
typedef unsigned char __attribute__((ext_vector_type(16))) vec_uchar16;
typedef short __attribute__((ext_vector_type(8))) vec_short8;
typedef unsigned short __attribute__((ext_vector_type(8))) vec_ushort8;
typedef int __attribute__((ext_vector_type(4))) vec_int4;
typedef unsigned __attribute__((ext_vector_type(4))) vec_uint4;
typedef __SPU_LONG __attribute__((ext_vector_type(2))) vec_llong2;
typedef unsigned __SPU_LONG __attribute__((ext_vector_type(2))) vec_ullong2;
typedef float __attribute__((ext_vector_type(4))) vec_float4;
typedef double __attribute__((ext_vector_type(2))) vec_double2;

/* `si_MNEMONIC` for each instruction, and the names of the channels. spe-build writes it from the instruction table. */
#include <spu_instructions.h>

#define __SPU_INLINE static inline __attribute__((always_inline, overloadable, nodebug))
#define __SPU_Q(x) __SPU_AS(qword, x)

/* Each calls M with a vector type, that of its elements, that of its masks, and the rest. */
#define __SPU_BYTES(M, ...) M(vec_char16, __SPU_CHAR, vec_uchar16, __VA_ARGS__) M(vec_uchar16, unsigned char, vec_uchar16, __VA_ARGS__)
#define __SPU_HALVES(M, ...) M(vec_short8, short, vec_ushort8, __VA_ARGS__) M(vec_ushort8, unsigned short, vec_ushort8, __VA_ARGS__)
#define __SPU_WORDS(M, ...) M(vec_int4, int, vec_uint4, __VA_ARGS__) M(vec_uint4, unsigned, vec_uint4, __VA_ARGS__)
#define __SPU_LONGS(M, ...) M(vec_llong2, __SPU_LONG, vec_ullong2, __VA_ARGS__) M(vec_ullong2, unsigned __SPU_LONG, vec_ullong2, __VA_ARGS__)
#define __SPU_SINGLES(M, ...) M(vec_float4, float, vec_uint4, __VA_ARGS__)
#define __SPU_DOUBLES(M, ...) M(vec_double2, double, vec_ullong2, __VA_ARGS__)
#define __SPU_INTEGERS(...) __SPU_BYTES(__VA_ARGS__) __SPU_HALVES(__VA_ARGS__) __SPU_WORDS(__VA_ARGS__) __SPU_LONGS(__VA_ARGS__)
#define __SPU_ALL(...) __SPU_INTEGERS(__VA_ARGS__) __SPU_SINGLES(__VA_ARGS__) __SPU_DOUBLES(__VA_ARGS__)

/* An intrinsic that is one instruction, with the types of its result and operands. */
#define __SPU_1(name, op, R, A) __SPU_INLINE R spu_##name(A __a) { return __SPU_AS(R, si_##op(__SPU_Q(__a))); }
#define __SPU_2(name, op, R, A, B) __SPU_INLINE R spu_##name(A __a, B __b) { return __SPU_AS(R, si_##op(__SPU_Q(__a), __SPU_Q(__b))); }
#define __SPU_3(name, op, R, A, B, C) \
    __SPU_INLINE R spu_##name(A __a, B __b, C __c) { return __SPU_AS(R, si_##op(__SPU_Q(__a), __SPU_Q(__b), __SPU_Q(__c))); }
#define __SPU_SAME_2(V, S, U, name, op) __SPU_2(name, op, V, V, V)
#define __SPU_SAME_3(V, S, U, name, op) __SPU_3(name, op, V, V, V, V)

/* Moves between scalars and vectors. A scalar narrower than a word lies at the right of the first word. */
#define __SPU_SLOT(S) (sizeof(S) < 4 ? 4 / sizeof(S) - 1 : 0)
#define __SPU_ELEMENTS(V, S, U, _)                                                                                  \
    __SPU_INLINE V spu_splats(S __a) { return (V)__a; }                                                             \
    __SPU_INLINE S spu_extract(V __a, int __index) { return __a[__index & (16 / sizeof(S) - 1)]; }                  \
    __SPU_INLINE V spu_insert(S __a, V __b, int __index) { return __b[__index & (16 / sizeof(S) - 1)] = __a, __b; } \
    __SPU_INLINE V spu_promote(S __a, __attribute__((unused)) int __index) { return (V)__a; }
__SPU_ALL(__SPU_ELEMENTS, )

#define __SPU_CASTS(name, V, S)                                                 \
    __SPU_INLINE qword si_from_##name(S __a) { return __SPU_Q((V)__a); }        \
    __SPU_INLINE S si_to_##name(qword __a) { return __SPU_AS(V, __a)[__SPU_SLOT(S)]; }
__SPU_CASTS(char, vec_char16, __SPU_CHAR) __SPU_CASTS(uchar, vec_uchar16, unsigned char)
__SPU_CASTS(short, vec_short8, short) __SPU_CASTS(ushort, vec_ushort8, unsigned short)
__SPU_CASTS(int, vec_int4, int) __SPU_CASTS(uint, vec_uint4, unsigned)
__SPU_CASTS(llong, vec_llong2, __SPU_LONG) __SPU_CASTS(ullong, vec_ullong2, unsigned __SPU_LONG)
__SPU_CASTS(float, vec_float4, float) __SPU_CASTS(double, vec_double2, double)
#define si_from_ptr(pointer) si_from_uint((unsigned)(pointer))
#define si_to_ptr(a) ((void *)si_to_uint(a))

#define __SPU_QUADWORD(address) (*(qword *)((address) & -16))
#define si_lqa(address) __SPU_QUADWORD(address)
#define si_lqd(a, offset) __SPU_QUADWORD(si_to_uint(a) + ((offset) & -16))
#define si_lqx(a, b) __SPU_QUADWORD(si_to_uint(a) + si_to_uint(b))
#define si_stqa(value, address) ((void)(si_lqa(address) = (value)))
#define si_stqd(value, a, offset) ((void)(si_lqd(a, offset) = (value)))
#define si_stqx(value, a, b) ((void)(si_lqx(a, b) = (value)))

/* What LLVM can reason about is written with operators. */
#define __SPU_BITS(V, S, U, name, result)                       \
    __SPU_INLINE V spu_##name(V __x, V __y)                     \
    {                                                           \
        U __a = __SPU_AS(U, __x), __b = __SPU_AS(U, __y);       \
        return __SPU_AS(V, result);                             \
    }
__SPU_ALL(__SPU_BITS, and, __a & __b) __SPU_ALL(__SPU_BITS, or, __a | __b) __SPU_ALL(__SPU_BITS, xor, __a ^ __b)
__SPU_ALL(__SPU_BITS, andc, __a & ~__b) __SPU_ALL(__SPU_BITS, orc, __a | ~__b) __SPU_ALL(__SPU_BITS, eqv, ~(__a ^ __b))
__SPU_ALL(__SPU_BITS, nand, ~(__a & __b)) __SPU_ALL(__SPU_BITS, nor, ~(__a | __b))
__SPU_INTEGERS(__SPU_BITS, add, __a + __b) __SPU_INTEGERS(__SPU_BITS, sub, __a - __b)

#define __SPU_COMPARE(V, S, U, name, relation) __SPU_INLINE U spu_##name(V __a, V __b) { return __SPU_AS(U, __a relation __b); }
__SPU_INTEGERS(__SPU_COMPARE, cmpeq, ==) __SPU_DOUBLES(__SPU_COMPARE, cmpeq, ==) __SPU_2(cmpeq, fceq, vec_uint4, vec_float4, vec_float4)
__SPU_INTEGERS(__SPU_COMPARE, cmpgt, >) __SPU_DOUBLES(__SPU_COMPARE, cmpgt, >) __SPU_2(cmpgt, fcgt, vec_uint4, vec_float4, vec_float4)
__SPU_2(cmpabseq, fcmeq, vec_uint4, vec_float4, vec_float4) __SPU_2(cmpabsgt, fcmgt, vec_uint4, vec_float4, vec_float4)
__SPU_INLINE vec_ullong2 spu_cmpabseq(vec_double2 __a, vec_double2 __b) { return spu_cmpeq(spu_andc(__a, -0.0), spu_andc(__b, -0.0)); }
__SPU_INLINE vec_ullong2 spu_cmpabsgt(vec_double2 __a, vec_double2 __b) { return spu_cmpgt(spu_andc(__a, -0.0), spu_andc(__b, -0.0)); }

__SPU_WORDS(__SPU_SAME_2, genc, cg) __SPU_WORDS(__SPU_SAME_2, genb, bg) __SPU_WORDS(__SPU_SAME_3, gencx, cgx)
__SPU_WORDS(__SPU_SAME_3, addx, addx)
#define __SPU_BORROWS(V, S, U, _)                                                                                            \
    __SPU_INLINE V spu_subx(V __a, V __b, V __c) { return __SPU_AS(V, si_sfx(__SPU_Q(__b), __SPU_Q(__a), __SPU_Q(__c))); }   \
    __SPU_INLINE V spu_genbx(V __a, V __b, V __c) { return __SPU_AS(V, si_bgx(__SPU_Q(__b), __SPU_Q(__a), __SPU_Q(__c))); }
__SPU_WORDS(__SPU_BORROWS, )
#define spu_genb(a, b) spu_genb(b, a)

__SPU_SINGLES(__SPU_SAME_2, add, fa) __SPU_SINGLES(__SPU_SAME_2, sub, fs) __SPU_SINGLES(__SPU_SAME_2, mul, fm)
__SPU_DOUBLES(__SPU_SAME_2, add, dfa) __SPU_DOUBLES(__SPU_SAME_2, sub, dfs) __SPU_DOUBLES(__SPU_SAME_2, mul, dfm)
__SPU_SINGLES(__SPU_SAME_3, madd, fma) __SPU_SINGLES(__SPU_SAME_3, msub, fms) __SPU_SINGLES(__SPU_SAME_3, nmsub, fnms)
__SPU_DOUBLES(__SPU_SAME_3, madd, dfma) __SPU_DOUBLES(__SPU_SAME_3, msub, dfms) __SPU_DOUBLES(__SPU_SAME_3, nmsub, dfnms)
__SPU_DOUBLES(__SPU_SAME_3, nmadd, dfnma)
__SPU_INLINE vec_float4 spu_re(vec_float4 __a) { return __SPU_AS(vec_float4, si_fi(__SPU_Q(__a), si_frest(__SPU_Q(__a)))); }
__SPU_INLINE vec_float4 spu_rsqrte(vec_float4 __a) { return __SPU_AS(vec_float4, si_fi(__SPU_Q(__a), si_frsqest(__SPU_Q(__a)))); }

__SPU_3(madd, mpya, vec_int4, vec_short8, vec_short8, vec_int4) __SPU_3(mhhadd, mpyhha, vec_int4, vec_short8, vec_short8, vec_int4)
__SPU_3(mhhadd, mpyhhau, vec_uint4, vec_ushort8, vec_ushort8, vec_uint4)
__SPU_2(mule, mpyhh, vec_int4, vec_short8, vec_short8) __SPU_2(mule, mpyhhu, vec_uint4, vec_ushort8, vec_ushort8)
__SPU_2(mulo, mpy, vec_int4, vec_short8, vec_short8) __SPU_2(mulo, mpyu, vec_uint4, vec_ushort8, vec_ushort8)
__SPU_2(mulh, mpyh, vec_int4, vec_short8, vec_short8) __SPU_2(mulsr, mpys, vec_int4, vec_short8, vec_short8)
__SPU_2(absd, absdb, vec_uchar16, vec_uchar16, vec_uchar16) __SPU_2(avg, avgb, vec_uchar16, vec_uchar16, vec_uchar16)
__SPU_2(sumb, sumb, vec_ushort8, vec_uchar16, vec_uchar16)

#define __SPU_TO(V, S, U, name, op, R) __SPU_1(name, op, R, V)
__SPU_BYTES(__SPU_TO, cntb, cntb, vec_uchar16) __SPU_WORDS(__SPU_TO, cntlz, clz, vec_uint4) __SPU_SINGLES(__SPU_TO, cntlz, clz, vec_uint4)
__SPU_BYTES(__SPU_TO, gather, gbb, vec_uint4) __SPU_HALVES(__SPU_TO, gather, gbh, vec_uint4)
__SPU_WORDS(__SPU_TO, gather, gb, vec_uint4) __SPU_SINGLES(__SPU_TO, gather, gb, vec_uint4)
__SPU_1(orx, orx, vec_int4, vec_int4) __SPU_1(orx, orx, vec_uint4, vec_uint4)
__SPU_1(extend, xsbh, vec_short8, vec_char16) __SPU_1(extend, xshw, vec_int4, vec_short8) __SPU_1(extend, xswd, vec_llong2, vec_int4)
__SPU_1(extend, fesd, vec_double2, vec_float4) __SPU_1(roundtf, frds, vec_float4, vec_double2)
#define spu_maskb(bits) __SPU_AS(vec_uchar16, si_fsmb(si_from_uint(bits)))
#define spu_maskh(bits) __SPU_AS(vec_ushort8, si_fsmh(si_from_uint(bits)))
#define spu_maskw(bits) __SPU_AS(vec_uint4, si_fsm(si_from_uint(bits)))

__SPU_INLINE vec_float4 spu_convtf(vec_int4 __a, unsigned __scale) { return __SPU_AS(vec_float4, si_csflt(__SPU_Q(__a), __scale)); }
__SPU_INLINE vec_float4 spu_convtf(vec_uint4 __a, unsigned __scale) { return __SPU_AS(vec_float4, si_cuflt(__SPU_Q(__a), __scale)); }
__SPU_INLINE vec_int4 spu_convts(vec_float4 __a, unsigned __scale) { return __SPU_AS(vec_int4, si_cflts(__SPU_Q(__a), __scale)); }
__SPU_INLINE vec_uint4 spu_convtu(vec_float4 __a, unsigned __scale) { return __SPU_AS(vec_uint4, si_cfltu(__SPU_Q(__a), __scale)); }

#define __SPU_PERMUTE(V, S, U, _) __SPU_3(sel, selb, V, V, V, U) __SPU_3(shuffle, shufb, V, V, V, vec_uchar16)
__SPU_ALL(__SPU_PERMUTE, )
#define __SPU_SELECT_BYTES(V, S, U, _) __SPU_3(sel, selb, V, V, V, vec_uchar16)
__SPU_HALVES(__SPU_SELECT_BYTES, ) __SPU_WORDS(__SPU_SELECT_BYTES, ) __SPU_LONGS(__SPU_SELECT_BYTES, )
__SPU_SINGLES(__SPU_SELECT_BYTES, ) __SPU_DOUBLES(__SPU_SELECT_BYTES, )

/* Shifts and rotations of elements, by a vector or a scalar. */
#define __SPU_SHIFT(V, S, U, name, op, C, sign) \
    __SPU_INLINE V spu_##name(V __a, C __count) { return __SPU_AS(V, si_##op(__SPU_Q(__a), __SPU_Q(sign __count))); }
#define __SPU_SHIFTS(name, of_halves, of_words, H, W, sign) \
    __SPU_HALVES(__SPU_SHIFT, name, of_halves, H, sign) __SPU_WORDS(__SPU_SHIFT, name, of_words, W, sign)
__SPU_SHIFTS(rl, roth, rot, vec_short8, vec_int4, +) __SPU_SHIFTS(sl, shlh, shl, vec_ushort8, vec_uint4, +)
__SPU_SHIFTS(rlmask, rothm, rotm, vec_short8, vec_int4, +) __SPU_SHIFTS(rlmaska, rotmah, rotma, vec_short8, vec_int4, +)
__SPU_SHIFTS(sr, rothm, rotm, vec_ushort8, vec_uint4, -) __SPU_SHIFTS(sra, rotmah, rotma, vec_ushort8, vec_uint4, -)

/* The same of the whole quadword. */
#define __SPU_MOVE(V, S, U, name, op, count) \
    __SPU_INLINE V spu_##name(V __a, int __count) { return __SPU_AS(V, si_##op(__SPU_Q(__a), si_from_int(count))); }
__SPU_ALL(__SPU_MOVE, rlqw, rotqbi, __count) __SPU_ALL(__SPU_MOVE, rlqwbyte, rotqby, __count) __SPU_ALL(__SPU_MOVE, rlqwbytebc, rotqbybi, __count)
__SPU_ALL(__SPU_MOVE, slqw, shlqbi, __count) __SPU_ALL(__SPU_MOVE, slqwbyte, shlqby, __count) __SPU_ALL(__SPU_MOVE, slqwbytebc, shlqbybi, __count)
__SPU_ALL(__SPU_MOVE, rlmaskqw, rotqmbi, __count) __SPU_ALL(__SPU_MOVE, rlmaskqwbyte, rotqmby, __count)
__SPU_ALL(__SPU_MOVE, rlmaskqwbytebc, rotqmbybi, __count) __SPU_ALL(__SPU_MOVE, srqw, rotqmbi, -__count)
__SPU_ALL(__SPU_MOVE, srqwbyte, rotqmby, -__count) __SPU_ALL(__SPU_MOVE, srqwbytebc, rotqmbybi, 7 - __count)

#define spu_hcmpeq(a, b) si_heq(si_from_int(a), si_from_int(b))
__SPU_INLINE void spu_hcmpgt(int __a, int __b) { si_hgt(si_from_int(__a), si_from_int(__b)); }
__SPU_INLINE void spu_hcmpgt(unsigned __a, unsigned __b) { si_hlgt(si_from_uint(__a), si_from_uint(__b)); }
#define spu_stop(code) si_stop(code)
#define spu_sync() si_sync()
#define spu_dsync() si_dsync()
#define spu_mffpscr() __SPU_AS(vec_uint4, si_fscrrd())
#define spu_mtfpscr(status) si_fscrwr(__SPU_Q(status))

#define spu_readch(channel) si_to_uint(si_rdch(channel))
#define spu_readchqw(channel) __SPU_AS(vec_uint4, si_rdch(channel))
#define spu_readchcnt(channel) si_to_uint(si_rchcnt(channel))
#define spu_writech(channel, word) si_wrch(channel, si_from_uint(word))
#define spu_writechqw(channel, words) si_wrch(channel, __SPU_Q(words))
#define spu_mfcstat(condition) (spu_writech(MFC_WrTagUpdate, condition), spu_readch(MFC_RdTagStat))
#define spu_mfcdma32(local, low, size, tag, opcode)                                                 \
    (spu_writech(MFC_LSA, (unsigned)(local)), spu_writech(MFC_EAL, low), spu_writech(MFC_Size, size), \
     spu_writech(MFC_TagID, tag), spu_writech(MFC_Cmd, opcode))
#define spu_mfcdma64(local, high, low, size, tag, opcode) (spu_writech(MFC_EAH, high), spu_mfcdma32(local, low, size, tag, opcode))

#endif
