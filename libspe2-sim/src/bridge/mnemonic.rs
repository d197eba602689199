//! Names the PowerPC instructions that QEMU's processors may refuse.

/// Why an instruction may be refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Category {
    /// It is one of the PPU's 64-bit instructions.
    SixtyFourBit,
    /// The PPU does not have it.
    OtherProcessor,
    Privileged,
}

use Category::{OtherProcessor, Privileged, SixtyFourBit};

/// Instructions of one primary opcode, by the extended opcode in `word >> shift & mask`.
struct Group {
    primary: u32,
    shift: u32,
    mask: u32,
    category: Category,
    names: &'static [(u32, &'static str)],
}

const fn group(
    primary: u32,
    shift: u32,
    mask: u32,
    category: Category,
    names: &'static [(u32, &'static str)],
) -> Group {
    Group { primary, shift, mask, category, names }
}

/// The first match is used, so a group that covers a whole primary opcode comes last.
#[rustfmt::skip]
const GROUPS: &[Group] = &[
    group(2, 0, 0, SixtyFourBit, &[(0, "tdi")]),
    group(30, 2, 7, SixtyFourBit, &[(0, "rldicl"), (1, "rldicr"), (2, "rldic"), (3, "rldimi")]),
    group(30, 1, 15, SixtyFourBit, &[(8, "rldcl"), (9, "rldcr")]),
    group(58, 0, 3, SixtyFourBit, &[(0, "ld"), (1, "ldu"), (2, "lwa")]),
    group(62, 0, 3, SixtyFourBit, &[(0, "std"), (1, "stdu")]),
    group(31, 1, 1023, SixtyFourBit, &[
        (9, "mulhdu"), (21, "ldx"), (27, "sld"), (53, "ldux"), (58, "cntlzd"), (68, "td"), (73, "mulhd"), (84, "ldarx"),
        (149, "stdx"), (181, "stdux"), (214, "stdcx."), (341, "lwax"), (373, "lwaux"), (532, "ldbrx"), (539, "srd"),
        (660, "stdbrx"), (794, "srad"), (826, "sradi"), (827, "sradi"), (986, "extsw"),
    ]),
    group(31, 1, 511, SixtyFourBit, &[(233, "mulld"), (457, "divdu"), (489, "divd")]),
    group(19, 1, 1023, Privileged, &[(18, "rfid"), (50, "rfi"), (274, "hrfid")]),
    group(31, 1, 1023, Privileged, &[
        (83, "mfmsr"), (146, "mtmsr"), (178, "mtmsrd"), (274, "tlbiel"), (306, "tlbie"), (339, "mfspr"), (402, "slbmte"),
        (434, "slbie"), (467, "mtspr"), (470, "dcbi"), (498, "slbia"), (566, "tlbsync"),
    ]),
    group(31, 1, 1023, OtherProcessor, &[
        (12, "lxsiwzx"), (51, "mfvsrd"), (52, "lbarx"), (59, "cntlzdm"), (76, "lxsiwax"), (115, "mfvsrwz"), (116, "lharx"),
        (122, "popcntb"), (128, "setb"), (140, "stxsiwx"), (154, "prtyw"), (155, "brw"), (156, "pdepd"), (179, "mtvsrd"),
        (182, "stqcx."), (186, "prtyd"), (187, "brd"), (188, "pextd"), (192, "cmprb"), (211, "mtvsrwa"), (219, "brh"),
        (224, "cmpeqb"), (243, "mtvsrwz"), (252, "bpermd"), (265, "modud"), (267, "moduw"), (268, "lxvx"), (276, "lqarx"),
        (307, "mfvsrld"), (332, "lxvdsx"), (378, "popcntw"), (384, "setbc"), (396, "stxvx"), (403, "mtvsrws"),
        (416, "setbcr"), (435, "mtvsrdd"), (506, "popcntd"), (508, "cmpb"), (524, "lxsspx"), (538, "cnttzw"),
        (570, "cnttzd"), (576, "mcrxrx"), (588, "lxsdx"), (652, "stxsspx"), (654, "tbegin."), (686, "tend."),
        (694, "stbcx."), (716, "stxsdx"), (726, "sthcx."), (755, "darn"), (777, "modsd"), (779, "modsw"), (780, "lxvw4x"),
        (844, "lxvd2x"), (855, "lfiwax"), (887, "lfiwzx"), (890, "extswsli"), (891, "extswsli"), (908, "stxvw4x"),
        (972, "stxvd2x"),
    ]),
    group(31, 1, 511, OtherProcessor, &[(393, "divdeu"), (395, "divweu"), (425, "divde"), (427, "divwe")]),
    group(31, 1, 31, OtherProcessor, &[(15, "isel")]),
    group(19, 1, 31, OtherProcessor, &[(2, "addpcis")]),
    group(17, 0, 3, OtherProcessor, &[(1, "scv")]),
    group(4, 0, 63, OtherProcessor, &[(48, "maddhd"), (49, "maddhdu"), (51, "maddld")]),
    group(56, 0, 0, OtherProcessor, &[(0, "lq")]),
    group(62, 0, 3, OtherProcessor, &[(2, "stq")]),
    group(59, 1, 1023, OtherProcessor, &[(26, "frsqrtes"), (846, "fcfids"), (974, "fcfidus")]),
    group(63, 1, 1023, OtherProcessor, &[
        (8, "fcpsgn"), (24, "fre"), (128, "ftdiv"), (142, "fctiwu"), (143, "fctiwuz"), (160, "ftsqrt"), (392, "frin"),
        (424, "friz"), (456, "frip"), (488, "frim"), (838, "fmrgow"), (942, "fctidu"), (943, "fctiduz"), (966, "fmrgew"),
        (974, "fcfidu"),
    ]),
    group(60, 3, 255, OtherProcessor, &[
        (32, "xsadddp"), (40, "xssubdp"), (48, "xsmuldp"), (56, "xsdivdp"), (64, "xvaddsp"), (80, "xvmulsp"),
        (96, "xvadddp"), (112, "xvmuldp"), (130, "xxland"), (146, "xxlor"), (154, "xxlxor"),
    ]),
    group(1, 0, 0, OtherProcessor, &[(0, "a prefix of POWER10")]),
    group(4, 0, 0, OtherProcessor, &[(0, "a vector instruction later than AltiVec")]),
    group(57, 0, 0, OtherProcessor, &[(0, "a VSX or paired load")]),
    group(60, 0, 0, OtherProcessor, &[(0, "a VSX instruction")]),
    group(61, 0, 0, OtherProcessor, &[(0, "a VSX or paired load or store")]),
];

/// The mnemonic of an instruction, or a description of its kind, and why it may be illegal.
pub(super) fn identify(word: u32) -> Option<(&'static str, Category)> {
    GROUPS.iter().filter(|group| group.primary == word >> 26).find_map(|group| {
        let (_, name) =
            group.names.iter().find(|(extended, _)| *extended == word >> group.shift & group.mask)?;
        Some((*name, group.category))
    })
}
