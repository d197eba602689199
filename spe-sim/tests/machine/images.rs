//! Reading executables, and refusing other files.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use spe_abi::image::FileKind;
use spe_sim::{Convention, Image, ImageError, Options, System};

use crate::rig::program;

const SOURCE: &str = "nop\n_start: nop\nhelper: stop 0x2000\n.data\ntable: .int 7\n.section .bss\n.space 64";

fn elf() -> Vec<u8> {
    Image::from_assembly(SOURCE).unwrap().bytes().to_vec()
}

fn patched(offset: usize, bytes: &[u8]) -> Vec<u8> {
    let mut file = elf();
    file[offset..][..bytes.len()].copy_from_slice(bytes);
    file
}

#[test]
fn symbols_and_lines_name_an_address() {
    let mut spe = System::new(Options::default()).create_spe().unwrap();
    let image = Image::from_assembly(SOURCE).unwrap();
    spe.load(&image).unwrap();
    assert_eq!((spe.next_pc(), image.convention()), (4, Convention::Argp));
    assert_eq!(spe.view().word(image.symbol("table").unwrap().address), 7);
    assert_eq!(spe.view().site(8).to_string(), "input.s:3 in helper");
    assert_eq!(spe.view().site(0x30000).to_string(), "0x30000");
}

#[test]
fn the_argv_start_code_is_recognised() {
    assert_eq!(program("_start: nop; wrch $MFC_LSA, $4\nmain:").convention(), Convention::Argv);
    assert_eq!(program("_start: nop; wrch $MFC_LSA, $4").convention(), Convention::Argp);
}

#[test]
fn a_wrong_file_is_named_for_what_it_is() {
    for (bytes, kind) in [
        (vec![], FileKind::Empty),
        (patched(18, &[0, 20]), FileKind::PowerPc),
        (patched(18, &[0, 21]), FileKind::PowerPc),
        (patched(18, &[0, 62]), FileKind::X86),
        (patched(18, &[0, 40]), FileKind::OtherElf { machine: 40 }),
        (patched(16, &[0, 1]), FileKind::SpuObject),
        (b"!<arch>\n".to_vec(), FileKind::Archive),
        (b"SCE\0\0\0\0\x02".to_vec(), FileKind::SignedPs3),
        (b"#include <stdio.h>\n".to_vec(), FileKind::CSource),
        (b"il $3, 1\n".to_vec(), FileKind::Text),
        (vec![0; 100], FileKind::Unknown),
    ] {
        assert!(
            matches!(Image::from_bytes(&bytes), Err(ImageError::WrongKind(found)) if found == kind),
            "{kind:?}"
        );
    }
}

#[test]
fn every_truncation_and_a_segment_beyond_local_store_are_refused() {
    let file = elf();
    for len in 4..file.len() {
        assert!(matches!(Image::from_bytes(&file[..len]), Err(ImageError::Truncated { .. })), "{len}");
    }
    let first_address = 52 + 8;
    let beyond = Image::from_bytes(&patched(first_address, &0x3FFFCu32.to_be_bytes()));
    assert!(matches!(beyond, Err(ImageError::TooLarge { .. })));
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_is_refused_or_loads_without_a_panic(damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6)) {
        let mut file = elf();
        for (place, byte) in damage {
            *place.get_mut(&mut file) = byte;
        }
        if let Ok(image) = Image::from_bytes(&file) {
            let mut spe = System::new(Options::default()).create_spe().unwrap();
            prop_assert!(spe.load(&image).is_ok());
            prop_assert!(!spe.view().site(image.entry()).to_string().is_empty());
        }
    }
}
