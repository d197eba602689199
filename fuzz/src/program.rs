//! Builds programs from instruction words, and reads local store after they have run.

use std::sync::LazyLock;

use spe_isa::{LS_SIZE, Op, encode};
use spe_sim::{Image, SpeHandle};

/// The most instructions in a program.
const CAPACITY: usize = 2048;
/// The register through which constants go to channels.
const SCRATCH: i32 = 100;

/// Code for address 0.
#[derive(Default)]
pub struct Program {
    /// The instructions so far.
    pub words: Vec<u32>,
}

impl Program {
    /// Adds an instruction, whose operands must be in range.
    pub fn add(&mut self, op: Op, operands: &[i32]) {
        self.words.push(encode(op, operands).unwrap());
    }

    /// Adds code that writes `value` to `channel`.
    pub fn write_channel(&mut self, channel: u8, value: u32) {
        self.add(Op::Ilhu, &[SCRATCH, (value >> 16) as i32]);
        self.add(Op::Iohl, &[SCRATCH, (value & 0xFFFF) as i32]);
        self.add(Op::Wrch, &[channel.into(), SCRATCH]);
    }

    /// Adds code that reads `channel`.
    pub fn read_channel(&mut self, channel: u8) {
        self.add(Op::Rdch, &[SCRATCH, channel.into()]);
    }

    /// The executable. Zeroes follow the code, and decode as `stop`.
    pub fn image(&self) -> Image {
        static BLANK: LazyLock<Image> =
            LazyLock::new(|| Image::from_assembly(&format!(".fill {CAPACITY} + 1, 4, 0")).unwrap());
        let code: Vec<u8> = self.words.iter().take(CAPACITY).flat_map(|word| word.to_be_bytes()).collect();
        let mut file = BLANK.bytes().to_vec();
        file[BLANK.segments()[0].file_offset as usize..][..code.len()].copy_from_slice(&code);
        Image::from_bytes(&file).unwrap()
    }
}

/// A copy of all of local store.
pub fn local_store(spe: &SpeHandle) -> Vec<u8> {
    let mut bytes = vec![0; LS_SIZE as usize];
    spe.read_ls(0, &mut bytes);
    bytes
}
