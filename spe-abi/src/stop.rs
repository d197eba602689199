//! What the code of a `stop` instruction means to Linux and libspe2.

/// The 14 bits of a `stop` instruction, decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopCode {
    /// `0x20nn`: the program exits with status `nn`.
    Exit(u8),
    /// `0x21nn`: it calls the host's handler `nn`, with the word after the `stop` as the operand.
    Call(u8),
    /// `0x220n`: the loader of an isolated program reports error `n`.
    Isolation(u8),
    /// `0x2206`: that loader has succeeded, and libspe2 resumes the program.
    IsolationLoaded,
    /// `0x3ffe`: the program has found that its stack overflowed.
    StackOverflow,
    /// `0x3fff`, which `stopd` gives too.
    Breakpoint,
    /// Any other code, whose meaning is up to the program and its host. Zeroed local store gives code 0.
    Signal(u16),
}

const EXIT: u16 = 0x2000;
const CALL: u16 = 0x2100;
const ISOLATION: u16 = 0x2200;
const ISOLATION_LOADED: u16 = 0x2206;
const STACK_OVERFLOW: u16 = 0x3FFE;
const BREAKPOINT: u16 = 0x3FFF;

impl StopCode {
    /// The meaning of `code`.
    pub const fn decode(code: u16) -> StopCode {
        match code {
            EXIT..CALL => StopCode::Exit(code as u8),
            CALL..ISOLATION => StopCode::Call(code as u8),
            ISOLATION_LOADED => StopCode::IsolationLoaded,
            ISOLATION..=0x220F => StopCode::Isolation(code as u8),
            STACK_OVERFLOW => StopCode::StackOverflow,
            BREAKPOINT => StopCode::Breakpoint,
            _ => StopCode::Signal(code),
        }
    }

    /// The bits in the instruction.
    pub const fn encode(self) -> u16 {
        match self {
            StopCode::Exit(status) => EXIT | status as u16,
            StopCode::Call(handler) => CALL | handler as u16,
            StopCode::Isolation(error) => ISOLATION | error as u16,
            StopCode::IsolationLoaded => ISOLATION_LOADED,
            StopCode::StackOverflow => STACK_OVERFLOW,
            StopCode::Breakpoint => BREAKPOINT,
            StopCode::Signal(code) => code,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::StopCode;

    #[test]
    fn every_code_survives_decoding() {
        assert!((0..0x4000).all(|code| StopCode::decode(code).encode() == code));
    }
}
