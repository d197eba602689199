//! The one list of SPU instructions. Everything else about an instruction derives from its row.

use crate::spec::{Class, Format, Operand, Spec};

macro_rules! instructions {
    ($($op:ident $mnemonic:literal $format:ident $opcode:literal $class:ident [$($operand:ident),*];)*) => {
        /// An operation of SPU ISA 1.2, named by its mnemonic.
        ///
        /// Forms that differ by a feature bit alone (`bie`, `syncc`, `hbrp`) share their operation.
        /// The architecture is closed, so this list is exhaustive.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum Op {
            $(#[doc = concat!("`", $mnemonic, "`")] $op,)*
        }

        impl Op {
            /// Every operation, in the order of the manual.
            pub const ALL: &[Op] = &[$(Op::$op),*];

            /// The row of the table that describes this operation.
            #[inline]
            pub const fn spec(self) -> &'static Spec {
                const SPECS: &[Spec] = &[$(Spec {
                    mnemonic: $mnemonic,
                    format: Format::$format,
                    opcode: $opcode,
                    class: Class::$class,
                    operands: &[$(Operand::$operand),*],
                }),*];
                &SPECS[self as usize]
            }
        }
    };
}

// Opcodes are the top 11 bits of the word, with zeros where a shorter opcode leaves room for operands.
instructions! {
    // Loads and stores
    Lqd       "lqd"       Ri10 0x1a0 LoadStore     [Rt, QuadOffset];
    Lqx       "lqx"       Rr   0x1c4 LoadStore     [Rt, Ra, Rb];
    Lqa       "lqa"       Ri16 0x184 LoadStore     [Rt, Absolute];
    Lqr       "lqr"       Ri16 0x19c LoadStore     [Rt, Relative];
    Stqd      "stqd"      Ri10 0x120 LoadStore     [RtIn, QuadOffset];
    Stqx      "stqx"      Rr   0x144 LoadStore     [RtIn, Ra, Rb];
    Stqa      "stqa"      Ri16 0x104 LoadStore     [RtIn, Absolute];
    Stqr      "stqr"      Ri16 0x11c LoadStore     [RtIn, Relative];
    Cbd       "cbd"       Ri7  0x1f4 Shuffle       [Rt, ByteOffset];
    Cbx       "cbx"       Rr   0x1d4 Shuffle       [Rt, Ra, Rb];
    Chd       "chd"       Ri7  0x1f5 Shuffle       [Rt, ByteOffset];
    Chx       "chx"       Rr   0x1d5 Shuffle       [Rt, Ra, Rb];
    Cwd       "cwd"       Ri7  0x1f6 Shuffle       [Rt, ByteOffset];
    Cwx       "cwx"       Rr   0x1d6 Shuffle       [Rt, Ra, Rb];
    Cdd       "cdd"       Ri7  0x1f7 Shuffle       [Rt, ByteOffset];
    Cdx       "cdx"       Rr   0x1d7 Shuffle       [Rt, Ra, Rb];

    // Constants
    Ilh       "ilh"       Ri16 0x20c Fixed         [Rt, Bits16];
    Ilhu      "ilhu"      Ri16 0x208 Fixed         [Rt, Bits16];
    Il        "il"        Ri16 0x204 Fixed         [Rt, Signed16];
    Ila       "ila"       Ri18 0x210 Fixed         [Rt, Unsigned18];
    Iohl      "iohl"      Ri16 0x304 Fixed         [RtInOut, Bits16];
    Fsmbi     "fsmbi"     Ri16 0x194 Shuffle       [Rt, Bits16];

    // Integer and logical
    Ah        "ah"        Rr   0x0c8 Fixed         [Rt, Ra, Rb];
    Ahi       "ahi"       Ri10 0x0e8 Fixed         [Rt, Ra, Signed10];
    A         "a"         Rr   0x0c0 Fixed         [Rt, Ra, Rb];
    Ai        "ai"        Ri10 0x0e0 Fixed         [Rt, Ra, Signed10];
    Sfh       "sfh"       Rr   0x048 Fixed         [Rt, Ra, Rb];
    Sfhi      "sfhi"      Ri10 0x068 Fixed         [Rt, Ra, Signed10];
    Sf        "sf"        Rr   0x040 Fixed         [Rt, Ra, Rb];
    Sfi       "sfi"       Ri10 0x060 Fixed         [Rt, Ra, Signed10];
    Addx      "addx"      Rr   0x340 Fixed         [RtInOut, Ra, Rb];
    Cg        "cg"        Rr   0x0c2 Fixed         [Rt, Ra, Rb];
    Cgx       "cgx"       Rr   0x342 Fixed         [RtInOut, Ra, Rb];
    Sfx       "sfx"       Rr   0x341 Fixed         [RtInOut, Ra, Rb];
    Bg        "bg"        Rr   0x042 Fixed         [Rt, Ra, Rb];
    Bgx       "bgx"       Rr   0x343 Fixed         [RtInOut, Ra, Rb];
    Mpy       "mpy"       Rr   0x3c4 Multiply      [Rt, Ra, Rb];
    Mpyu      "mpyu"      Rr   0x3cc Multiply      [Rt, Ra, Rb];
    Mpyi      "mpyi"      Ri10 0x3a0 Multiply      [Rt, Ra, Signed10];
    Mpyui     "mpyui"     Ri10 0x3a8 Multiply      [Rt, Ra, Signed10];
    Mpya      "mpya"      Rrr  0x600 Multiply      [Rt, Ra, Rb, Rc];
    Mpyh      "mpyh"      Rr   0x3c5 Multiply      [Rt, Ra, Rb];
    Mpys      "mpys"      Rr   0x3c7 Multiply      [Rt, Ra, Rb];
    Mpyhh     "mpyhh"     Rr   0x3c6 Multiply      [Rt, Ra, Rb];
    Mpyhha    "mpyhha"    Rr   0x346 Multiply      [RtInOut, Ra, Rb];
    Mpyhhu    "mpyhhu"    Rr   0x3ce Multiply      [Rt, Ra, Rb];
    Mpyhhau   "mpyhhau"   Rr   0x34e Multiply      [RtInOut, Ra, Rb];
    Clz       "clz"       Rr   0x2a5 Fixed         [Rt, Ra];
    Cntb      "cntb"      Rr   0x2b4 Byte          [Rt, Ra];
    Fsmb      "fsmb"      Rr   0x1b6 Shuffle       [Rt, Ra];
    Fsmh      "fsmh"      Rr   0x1b5 Shuffle       [Rt, Ra];
    Fsm       "fsm"       Rr   0x1b4 Shuffle       [Rt, Ra];
    Gbb       "gbb"       Rr   0x1b2 Shuffle       [Rt, Ra];
    Gbh       "gbh"       Rr   0x1b1 Shuffle       [Rt, Ra];
    Gb        "gb"        Rr   0x1b0 Shuffle       [Rt, Ra];
    Avgb      "avgb"      Rr   0x0d3 Byte          [Rt, Ra, Rb];
    Absdb     "absdb"     Rr   0x053 Byte          [Rt, Ra, Rb];
    Sumb      "sumb"      Rr   0x253 Byte          [Rt, Ra, Rb];
    Xsbh      "xsbh"      Rr   0x2b6 Fixed         [Rt, Ra];
    Xshw      "xshw"      Rr   0x2ae Fixed         [Rt, Ra];
    Xswd      "xswd"      Rr   0x2a6 Fixed         [Rt, Ra];
    And       "and"       Rr   0x0c1 Fixed         [Rt, Ra, Rb];
    Andc      "andc"      Rr   0x2c1 Fixed         [Rt, Ra, Rb];
    Andbi     "andbi"     Ri10 0x0b0 Fixed         [Rt, Ra, Signed10];
    Andhi     "andhi"     Ri10 0x0a8 Fixed         [Rt, Ra, Signed10];
    Andi      "andi"      Ri10 0x0a0 Fixed         [Rt, Ra, Signed10];
    Or        "or"        Rr   0x041 Fixed         [Rt, Ra, Rb];
    Orc       "orc"       Rr   0x2c9 Fixed         [Rt, Ra, Rb];
    Orbi      "orbi"      Ri10 0x030 Fixed         [Rt, Ra, Signed10];
    Orhi      "orhi"      Ri10 0x028 Fixed         [Rt, Ra, Signed10];
    Ori       "ori"       Ri10 0x020 Fixed         [Rt, Ra, Signed10];
    Orx       "orx"       Rr   0x1f0 Shuffle       [Rt, Ra];
    Xor       "xor"       Rr   0x241 Fixed         [Rt, Ra, Rb];
    Xorbi     "xorbi"     Ri10 0x230 Fixed         [Rt, Ra, Signed10];
    Xorhi     "xorhi"     Ri10 0x228 Fixed         [Rt, Ra, Signed10];
    Xori      "xori"      Ri10 0x220 Fixed         [Rt, Ra, Signed10];
    Nand      "nand"      Rr   0x0c9 Fixed         [Rt, Ra, Rb];
    Nor       "nor"       Rr   0x049 Fixed         [Rt, Ra, Rb];
    Eqv       "eqv"       Rr   0x249 Fixed         [Rt, Ra, Rb];
    Selb      "selb"      Rrr  0x400 Fixed         [Rt, Ra, Rb, Rc];
    Shufb     "shufb"     Rrr  0x580 Shuffle       [Rt, Ra, Rb, Rc];

    // Shifts and rotates
    Shlh      "shlh"      Rr   0x05f Shift         [Rt, Ra, Rb];
    Shlhi     "shlhi"     Ri7  0x07f Shift         [Rt, Ra, Unsigned7];
    Shl       "shl"       Rr   0x05b Shift         [Rt, Ra, Rb];
    Shli      "shli"      Ri7  0x07b Shift         [Rt, Ra, Unsigned7];
    Shlqbi    "shlqbi"    Rr   0x1db Shuffle       [Rt, Ra, Rb];
    Shlqbii   "shlqbii"   Ri7  0x1fb Shuffle       [Rt, Ra, Unsigned7];
    Shlqby    "shlqby"    Rr   0x1df Shuffle       [Rt, Ra, Rb];
    Shlqbyi   "shlqbyi"   Ri7  0x1ff Shuffle       [Rt, Ra, Unsigned7];
    Shlqbybi  "shlqbybi"  Rr   0x1cf Shuffle       [Rt, Ra, Rb];
    Roth      "roth"      Rr   0x05c Shift         [Rt, Ra, Rb];
    Rothi     "rothi"     Ri7  0x07c Shift         [Rt, Ra, Modular7];
    Rot       "rot"       Rr   0x058 Shift         [Rt, Ra, Rb];
    Roti      "roti"      Ri7  0x078 Shift         [Rt, Ra, Modular7];
    Rotqby    "rotqby"    Rr   0x1dc Shuffle       [Rt, Ra, Rb];
    Rotqbyi   "rotqbyi"   Ri7  0x1fc Shuffle       [Rt, Ra, Modular7];
    Rotqbybi  "rotqbybi"  Rr   0x1cc Shuffle       [Rt, Ra, Rb];
    Rotqbi    "rotqbi"    Rr   0x1d8 Shuffle       [Rt, Ra, Rb];
    Rotqbii   "rotqbii"   Ri7  0x1f8 Shuffle       [Rt, Ra, Modular7];
    Rothm     "rothm"     Rr   0x05d Shift         [Rt, Ra, Rb];
    Rothmi    "rothmi"    Ri7  0x07d Shift         [Rt, Ra, Signed7];
    Rotm      "rotm"      Rr   0x059 Shift         [Rt, Ra, Rb];
    Rotmi     "rotmi"     Ri7  0x079 Shift         [Rt, Ra, Signed7];
    Rotqmby   "rotqmby"   Rr   0x1dd Shuffle       [Rt, Ra, Rb];
    Rotqmbyi  "rotqmbyi"  Ri7  0x1fd Shuffle       [Rt, Ra, Signed7];
    Rotqmbybi "rotqmbybi" Rr   0x1cd Shuffle       [Rt, Ra, Rb];
    Rotqmbi   "rotqmbi"   Rr   0x1d9 Shuffle       [Rt, Ra, Rb];
    Rotqmbii  "rotqmbii"  Ri7  0x1f9 Shuffle       [Rt, Ra, Modular7];
    Rotmah    "rotmah"    Rr   0x05e Shift         [Rt, Ra, Rb];
    Rotmahi   "rotmahi"   Ri7  0x07e Shift         [Rt, Ra, Signed7];
    Rotma     "rotma"     Rr   0x05a Shift         [Rt, Ra, Rb];
    Rotmai    "rotmai"    Ri7  0x07a Shift         [Rt, Ra, Signed7];

    // Compares and halts
    Heq       "heq"       Rr   0x3d8 Fixed         [RtUnused, Ra, Rb];
    Heqi      "heqi"      Ri10 0x3f8 Fixed         [RtUnused, Ra, Signed10];
    Hgt       "hgt"       Rr   0x258 Fixed         [RtUnused, Ra, Rb];
    Hgti      "hgti"      Ri10 0x278 Fixed         [RtUnused, Ra, Signed10];
    Hlgt      "hlgt"      Rr   0x2d8 Fixed         [RtUnused, Ra, Rb];
    Hlgti     "hlgti"     Ri10 0x2f8 Fixed         [RtUnused, Ra, Signed10];
    Ceqb      "ceqb"      Rr   0x3d0 Fixed         [Rt, Ra, Rb];
    Ceqbi     "ceqbi"     Ri10 0x3f0 Fixed         [Rt, Ra, Signed10];
    Ceqh      "ceqh"      Rr   0x3c8 Fixed         [Rt, Ra, Rb];
    Ceqhi     "ceqhi"     Ri10 0x3e8 Fixed         [Rt, Ra, Signed10];
    Ceq       "ceq"       Rr   0x3c0 Fixed         [Rt, Ra, Rb];
    Ceqi      "ceqi"      Ri10 0x3e0 Fixed         [Rt, Ra, Signed10];
    Cgtb      "cgtb"      Rr   0x250 Fixed         [Rt, Ra, Rb];
    Cgtbi     "cgtbi"     Ri10 0x270 Fixed         [Rt, Ra, Signed10];
    Cgth      "cgth"      Rr   0x248 Fixed         [Rt, Ra, Rb];
    Cgthi     "cgthi"     Ri10 0x268 Fixed         [Rt, Ra, Signed10];
    Cgt       "cgt"       Rr   0x240 Fixed         [Rt, Ra, Rb];
    Cgti      "cgti"      Ri10 0x260 Fixed         [Rt, Ra, Signed10];
    Clgtb     "clgtb"     Rr   0x2d0 Fixed         [Rt, Ra, Rb];
    Clgtbi    "clgtbi"    Ri10 0x2f0 Fixed         [Rt, Ra, Signed10];
    Clgth     "clgth"     Rr   0x2c8 Fixed         [Rt, Ra, Rb];
    Clgthi    "clgthi"    Ri10 0x2e8 Fixed         [Rt, Ra, Signed10];
    Clgt      "clgt"      Rr   0x2c0 Fixed         [Rt, Ra, Rb];
    Clgti     "clgti"     Ri10 0x2e0 Fixed         [Rt, Ra, Signed10];

    // Branches
    Br        "br"        Ri16 0x190 Branch        [Relative];
    Bra       "bra"       Ri16 0x180 Branch        [Absolute];
    Brsl      "brsl"      Ri16 0x198 Branch        [Rt, Relative];
    Brasl     "brasl"     Ri16 0x188 Branch        [Rt, Absolute];
    Bi        "bi"        Rr   0x1a8 Branch        [Ra];
    Iret      "iret"      Rr   0x1aa Branch        [RaUnused];
    Bisled    "bisled"    Rr   0x1ab Branch        [Rt, Ra];
    Bisl      "bisl"      Rr   0x1a9 Branch        [Rt, Ra];
    Brnz      "brnz"      Ri16 0x108 Branch        [RtIn, Relative];
    Brz       "brz"       Ri16 0x100 Branch        [RtIn, Relative];
    Brhnz     "brhnz"     Ri16 0x118 Branch        [RtIn, Relative];
    Brhz      "brhz"      Ri16 0x110 Branch        [RtIn, Relative];
    Biz       "biz"       Rr   0x128 Branch        [RtIn, Ra];
    Binz      "binz"      Rr   0x129 Branch        [RtIn, Ra];
    Bihz      "bihz"      Rr   0x12a Branch        [RtIn, Ra];
    Bihnz     "bihnz"     Rr   0x12b Branch        [RtIn, Ra];

    // Hints
    Hbr       "hbr"       Rr   0x1ac Hint          [HintedBranch, Ra];
    Hbra      "hbra"      Ri18 0x080 Hint          [HintedBranch, Absolute];
    Hbrr      "hbrr"      Ri18 0x090 Hint          [HintedBranch, Relative];

    // Floating point
    Fa        "fa"        Rr   0x2c4 Single        [Rt, Ra, Rb];
    Dfa       "dfa"       Rr   0x2cc Double        [Rt, Ra, Rb];
    Fs        "fs"        Rr   0x2c5 Single        [Rt, Ra, Rb];
    Dfs       "dfs"       Rr   0x2cd Double        [Rt, Ra, Rb];
    Fm        "fm"        Rr   0x2c6 Single        [Rt, Ra, Rb];
    Dfm       "dfm"       Rr   0x2ce Double        [Rt, Ra, Rb];
    Fma       "fma"       Rrr  0x700 Single        [Rt, Ra, Rb, Rc];
    Dfma      "dfma"      Rr   0x35c Double        [RtInOut, Ra, Rb];
    Fnms      "fnms"      Rrr  0x680 Single        [Rt, Ra, Rb, Rc];
    Dfnms     "dfnms"     Rr   0x35e Double        [RtInOut, Ra, Rb];
    Fms       "fms"       Rrr  0x780 Single        [Rt, Ra, Rb, Rc];
    Dfms      "dfms"      Rr   0x35d Double        [RtInOut, Ra, Rb];
    Dfnma     "dfnma"     Rr   0x35f Double        [RtInOut, Ra, Rb];
    Frest     "frest"     Rr   0x1b8 Shuffle       [Rt, Ra];
    Frsqest   "frsqest"   Rr   0x1b9 Shuffle       [Rt, Ra];
    Fi        "fi"        Rr   0x3d4 Multiply      [Rt, Ra, Rb];
    Csflt     "csflt"     Ri8  0x3b4 Multiply      [Rt, Ra, ScaleToFloat];
    Cflts     "cflts"     Ri8  0x3b0 Multiply      [Rt, Ra, ScaleToInteger];
    Cuflt     "cuflt"     Ri8  0x3b6 Multiply      [Rt, Ra, ScaleToFloat];
    Cfltu     "cfltu"     Ri8  0x3b2 Multiply      [Rt, Ra, ScaleToInteger];
    Frds      "frds"      Rr   0x3b9 Double        [Rt, Ra];
    Fesd      "fesd"      Rr   0x3b8 Double        [Rt, Ra];
    Dfceq     "dfceq"     Rr   0x3c3 DoubleCompare [Rt, Ra, Rb];
    Dfcmeq    "dfcmeq"    Rr   0x3cb DoubleCompare [Rt, Ra, Rb];
    Dfcgt     "dfcgt"     Rr   0x2c3 DoubleCompare [Rt, Ra, Rb];
    Dfcmgt    "dfcmgt"    Rr   0x2cb DoubleCompare [Rt, Ra, Rb];
    Dftsv     "dftsv"     Ri7  0x3bf DoubleCompare [Rt, Ra, Unsigned7];
    Fceq      "fceq"      Rr   0x3c2 Fixed         [Rt, Ra, Rb];
    Fcmeq     "fcmeq"     Rr   0x3ca Fixed         [Rt, Ra, Rb];
    Fcgt      "fcgt"      Rr   0x2c2 Fixed         [Rt, Ra, Rb];
    Fcmgt     "fcmgt"     Rr   0x2ca Fixed         [Rt, Ra, Rb];
    Fscrwr    "fscrwr"    Rr   0x3ba Multiply      [RtUnused, Ra];
    Fscrrd    "fscrrd"    Rr   0x398 Double        [Rt];

    // Control
    Stop      "stop"      Rr   0x000 Branch        [StopCode];
    Stopd     "stopd"     Rr   0x140 Branch        [RtUnused, RaUnused, RbUnused];
    Lnop      "lnop"      Rr   0x001 OddNop        [];
    Nop       "nop"       Rr   0x201 EvenNop       [RtUnused];
    Sync      "sync"      Rr   0x002 Branch        [];
    Dsync     "dsync"     Rr   0x003 Branch        [];
    Mfspr     "mfspr"     Rr   0x00c Channel       [Rt, SpecialRegister];
    Mtspr     "mtspr"     Rr   0x10c Channel       [SpecialRegister, RtIn];

    // Channels
    Rdch      "rdch"      Rr   0x00d Channel       [Rt, ChannelNumber];
    Rchcnt    "rchcnt"    Rr   0x00f Channel       [Rt, ChannelNumber];
    Wrch      "wrch"      Rr   0x10d Channel       [ChannelNumber, RtIn];
}
