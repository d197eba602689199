//! The generator behind seeds. It is ours so that a seed means the same in every build and on every host.

/// SplitMix64.
pub(crate) struct Random(u64);

impl Random {
    /// One of the independent streams of a seed.
    pub(crate) fn new(seed: u64, stream: u64) -> Random {
        Random(Random(seed).next() ^ Random(!stream).next())
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        self.next() % bound
    }

    /// A number below `2^bits` that is as likely to be tiny as large.
    pub(crate) fn log_uniform(&mut self, bits: u64) -> u64 {
        let magnitude = self.below(bits + 1);
        self.below(1 << magnitude)
    }
}
