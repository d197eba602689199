//! Each of the SPU's instructions that is no load, store or branch, as a function named by its mnemonic.
//!
//! The arguments are the registers that it reads, in the order of assembly text, and `I` is its immediate. One that is
//! out of range is an error when the program is compiled. [`vector`](crate::vector) has the same with types.
//!
//! ```no_run
//! use spu_std::intrinsics::{Quad, absdb, shlqbyi};
//! use spu_std::vector::U8x16;
//!
//! fn steps(pixels: U8x16) -> U8x16 {
//!     absdb(pixels.into(), shlqbyi::<1>(pixels.into())).into()
//! }
//! ```

pub use crate::vector::Quad;

/// Declares functions for instructions that have the same registers, and an immediate before or after them, or none.
macro_rules! instructions {
    ($immediate:ident $registers:tt: $($name:ident)*) => {
        $(instructions!(@$immediate $name $registers);)*
    };
    (@none $name:ident ($($register:ident),*)) => {
        instructions!(@define $name [] ($($register),*) ($($register: u128 = $register.0),*));
    };
    (@before $name:ident ($($register:ident),*)) => {
        instructions!(@define $name [I] ($($register),*) (immediate: i32 = I $(, $register: u128 = $register.0)*));
    };
    (@after $name:ident ($($register:ident),*)) => {
        instructions!(@define $name [I] ($($register),*) ($($register: u128 = $register.0,)* immediate: i32 = I));
    };
    (@define $name:ident [$($immediate:ident)?] ($($register:ident),*) ($($operand:ident: $type:ty = $value:expr),*)) => {
        #[doc = concat!("The instruction `", stringify!($name), "`.")]
        #[inline(always)]
        pub fn $name<$(const $immediate: i32)?>($($register: Quad),*) -> Quad {
            // SAFETY: the back end makes this the instruction, which only computes.
            unsafe extern "C" {
                #[link_name = concat!("__spu_", stringify!($name))]
                safe fn instruction($($operand: $type),*) -> u128;
            }
            Quad(instruction($($value),*))
        }
    };
}

instructions!(none (a):
    clz cntb fsmb fsmh fsm gbb gbh gb xsbh xshw xswd orx frest frsqest frds fesd);
instructions!(none (a, b):
    cbx chx cwx cdx ah a sfh sf cg bg mpy mpyu mpyh mpys mpyhh mpyhhu avgb absdb sumb and andc or orc xor nand
    nor eqv shlh shl shlqbi shlqby shlqbybi roth rot rotqby rotqbybi rotqbi rothm rotm rotqmby rotqmbybi rotqmbi
    rotmah rotma ceqb ceqh ceq cgtb cgth cgt clgtb clgth clgt fa dfa fs dfs fm dfm fi fceq fcmeq fcgt fcmgt);
instructions!(none (t, a, b):
    addx cgx sfx bgx mpyhha mpyhhau dfma dfnms dfms dfnma);
instructions!(none (a, b, c):
    mpya selb shufb fma fnms fms);
instructions!(before ():
    ilh ilhu il ila fsmbi);
instructions!(before (a):
    cbd chd cwd cdd);
instructions!(after (t):
    iohl);
instructions!(after (a):
    ahi ai sfhi sfi mpyi mpyui andbi andhi andi orbi orhi ori xorbi xorhi xori shlhi shli shlqbii shlqbyi rothi
    roti rotqbyi rotqbii rothmi rotmi rotqmbyi rotqmbii rotmahi rotmai ceqbi ceqhi ceqi cgtbi cgthi cgti clgtbi
    clgthi clgti csflt cflts cuflt cfltu);

/// Declares a function for an instruction that has an effect.
macro_rules! effects {
    ($(
        $(#[$doc:meta])* [$($safety:tt)?] $name:ident<$($immediate:ident)?>($($register:ident),*)
        = ($($operand:ident: $type:ty = $value:expr),*) $(-> $result:ident)?;
    )*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub $($safety)? fn $name<$(const $immediate: i32)?>($($register: Quad),*) $(-> $result)? {
            // SAFETY: the back end makes this the instruction.
            unsafe extern "C" {
                #[link_name = concat!("__spu_", stringify!($name))]
                fn instruction($($operand: $type),*) $(-> effects!(@bits $result))?;
            }
            // SAFETY: the function is itself unsafe where the instruction can do harm.
            $($result)?(unsafe { instruction($($value),*) })
        }
    )*};
    (@bits $result:ident) => { u128 };
}

effects! {
    /// Halts if the first words are equal.
    [] heq<>(a, b) = (a: u128 = a.0, b: u128 = b.0);
    /// Halts if the first word equals `I`.
    [] heqi<I>(a) = (a: u128 = a.0, immediate: i32 = I);
    /// Halts if the first word of `a` is the greater, with signs.
    [] hgt<>(a, b) = (a: u128 = a.0, b: u128 = b.0);
    /// Halts if the first word is greater than `I`, with signs.
    [] hgti<I>(a) = (a: u128 = a.0, immediate: i32 = I);
    /// Halts if the first word of `a` is the greater, without signs.
    [] hlgt<>(a, b) = (a: u128 = a.0, b: u128 = b.0);
    /// Halts if the first word is greater than `I`, without signs.
    [] hlgti<I>(a) = (a: u128 = a.0, immediate: i32 = I);
    /// Stops as a breakpoint does.
    [] stopd<>() = ();
    /// Waits until stores have reached the instructions that follow.
    [] sync<>() = ();
    /// Waits until loads, stores and channel accesses have ended.
    [] dsync<>() = ();
    /// Reads the floating-point status. The compiler may move arithmetic across this.
    [] fscrrd<>() = () -> Quad;
    /// Reads the special register `I`.
    [] mfspr<I>() = (immediate: i32 = I) -> Quad;
    /// Writes the special register `I`. The Cell has none.
    [] mtspr<I>(t) = (immediate: i32 = I, t: u128 = t.0);
    /// The count of channel `I`, in the first word.
    [] rchcnt<I>() = (immediate: i32 = I) -> Quad;
    /// Reads channel `I`.
    ///
    /// # Safety
    ///
    /// It must not take a status that a wait for DMA relies on.
    [unsafe] rdch<I>() = (immediate: i32 = I) -> Quad;
    /// Writes channel `I`.
    ///
    /// # Safety
    ///
    /// It must not start a transfer that races with the program, or leave a request for the tags' status unread.
    [unsafe] wrch<I>(t) = (immediate: i32 = I, t: u128 = t.0);
    /// Writes the floating-point status and rounding modes.
    ///
    /// # Safety
    ///
    /// Rust assumes that doubles round to nearest, so no code that relies on that may run in another mode.
    [unsafe] fscrwr<>(a) = (a: u128 = a.0);
    /// Stops, and gives the host the code `I`.
    ///
    /// # Safety
    ///
    /// It must not be a code from `0x2100` to `0x21ff`, for which the host takes the next word as an operand.
    [unsafe] stop<I>() = (immediate: i32 = I);
}
