//! The headers that `plain!` types give, in C and in C++.

use std::fs;

use ppu_host::{Ea, Program, Result, Simulator, be};
use spe_build::{Build, Image};
use spe_rt::{Double4, Float4, Short2};

const ROWS: usize = 2;

ppu_host::plain! {
    #[derive(Default)]
    struct Cell {
        class: i8,
        default: u8,
        default_: be::I16,
        r#struct: be::I32,
    }

    #[derive(Default)]
    struct Job {
        wide: Double4,
        colours: [Float4; ROWS],
        huge: be::U128,
        address: Ea,
        cells: [[Cell; 3]; ROWS],
        pair: Short2,
        vector: be::F32,
        nothing: (),
        results: [be::F64; 6],
    }
}

const PROGRAM: &str = r#"
#include <spu_mfcio.h>
#include <stdint.h>
#include "job.h"
static Job job;
static void move(uint64_t ea, unsigned command)
{
    __asm__ volatile("" ::: "memory");
    spu_mfcdma64(&job, mfc_ea2h(ea), mfc_ea2l(ea), sizeof job, 0, command);
    mfc_write_tag_mask(1);
    mfc_read_tag_status_all();
    __asm__ volatile("" ::: "memory");
}
int main(unsigned long long id, unsigned long long argp)
{
    move(argp, MFC_GET_CMD);
    const Cell *cell = &job.cells[1][2];
    const uint64_t *address = &job.address;
    job.results[0] = job.wide[3];
    job.results[1] = spu_extract(spu_add(job.colours[0], job.colours[1]), 2);
    job.results[2] = (unsigned)(job.huge >> 100);
    job.results[3] = *address;
    job.results[4] = cell->class_ + cell->default__ + cell->default_ + cell->struct_;
    job.results[5] = job.pair[1] * job.vector;
    move(argp, MFC_PUT_CMD);
    return 0;
}
"#;

fn build(name: &str, header: &str, flags: &[&str]) -> Result<Image, spe_build::Error> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), PROGRAM).unwrap();
    Build::new("job.elf").folder(folder.path()).file(name).header("job.h", header).flags(flags).compile()
}

#[test]
fn every_kind_of_field_means_the_same_in_c_and_in_cxx() -> Result<()> {
    let mut job = Job {
        wide: [0.0, 0.0, 0.0, 1.5].into(),
        colours: [[0.0, 0.0, 2.0, 0.0].into(), Float4::splat(0.5)],
        huge: (7 << 100).into(),
        address: Ea::new(1 << 40),
        pair: [0, -3].into(),
        vector: 2.0.into(),
        ..Job::default()
    };
    job.cells[1][2] = Cell { class: -1, default: 200, default_: (-3000).into(), r#struct: (-40000).into() };
    let header = Cell::c_declaration() + &Job::c_declaration();
    let cell = Simulator::new()?;
    for (name, standard) in [("a.c", "-std=gnu99"), ("a.cc", "-std=gnu++14"), ("a.cc", "-std=gnu++98")] {
        let image = build(name, &header, &[standard]).unwrap();
        assert_eq!(image.warnings(), "");
        let buffer = cell.buffer_from(&[job])?;
        cell.load(&Program::from_bytes(image.bytes())?)?.run(&buffer)?.success()?;
        assert_eq!(
            buffer.get(0)?.results,
            [1.5, 2.5, 7.0, (1u64 << 40) as f64, -42801.0, -6.0],
            "{standard}"
        );
    }
    Ok(())
}

#[test]
fn another_layout_or_another_struct_of_the_same_name_does_not_compile() {
    let packed = format!("#pragma pack(1)\n{}", Job::c_declaration());
    for name in ["a.c", "a.cc"] {
        let refusal = build(name, &packed, &[]).unwrap_err().to_string();
        assert!(refusal.contains("Cell has another layout on the host"), "{refusal}");
    }
    assert!(build("a.cc", &packed, &["-std=gnu++98"]).unwrap_err().to_string().contains("spe_layouts_agree"));

    let ours = Job::c_declaration();
    {
        ppu_host::plain! {
            struct Cell { class: i8, default: u8, default_: be::I16, r#struct: be::F32 }
        }
        let refusal = build("a.c", &(ours + &Cell::c_declaration()), &[]).unwrap_err().to_string();
        assert!(refusal.contains("redefinition of"), "{refusal}");
    }
}
