//! `--check-values` on compiled C.

use ppu_host::{Error, Program, Rule, Simulator};

use crate::{marked_line, run, run_each};

#[test]
fn each_use_is_blamed_on_its_line_and_names_its_origin() {
    let line = |mark: &str| format!("values.c:{} in ", marked_line(include_str!("values.c"), mark));
    let cases = [
        ("sum", "computed from a value that nothing wrote"),
        ("branch", "a branch depends on"),
        ("bit", "a branch depends on"),
        ("address", "the address of a load depends on"),
        ("grown", "the 256 bytes that are allocated here"),
        ("dangling", "a stack frame that has ended"),
        ("mailbox", "the word for SPU_WrOutMbox"),
        ("copy", "holds nothing that was written"),
        ("list", "has a field that nothing wrote"),
        ("string", "strlen"),
    ];
    for level in ["-O0", "-O2"] {
        let lists = cases.map(|(case, _)| ["--check-values", "--", case]);
        for ((case, part), (status, text)) in
            cases.iter().zip(run_each("values.c", &format!("{level} -mstdmain"), &lists))
        {
            let parts = [line(case), format!("--> {}", line(&format!("{case} from"))), part.to_string()];
            let is_only_finding = text.matches(" on SPE 0").count() == 1;
            assert!(
                status == 125 && is_only_finding && parts.iter().all(|part| text.contains(part)),
                "{level} {case}: {text}"
            );
        }
    }
}

#[test]
fn padding_strings_and_the_allocator_are_no_findings() {
    for level in ["-O0", "-O2", "-Os"] {
        assert_eq!(run("values_right.c", level, &["--check-values"]), (0, String::new()), "{level}");
    }
}

#[test]
fn only_the_deeper_level_of_a_simulator_finds_a_sum_that_began_unwritten() -> ppu_host::Result<()> {
    let program = Program::from_assembly(
        "_start: ila $1, 0x3ffd0; ai $1, $1, -64
         lqd  $5, 32($1)
         ai   $5, $5, 1
         stqd $5, 32($1)
         ai   $6, $1, 32; wrch $MFC_LSA, $6
         rotqbyi $6, $4, 4; wrch $MFC_EAL, $6
         il $6, 16; wrch $MFC_Size, $6; il $6, 0; wrch $MFC_TagID, $6
         il $6, 0x20; wrch $MFC_Cmd, $6
         il $6, 1; wrch $MFC_WrTagMask, $6; il $6, 2; wrch $MFC_WrTagUpdate, $6; rdch $6, $MFC_RdTagStat
         stop 0x2000",
    )?;
    let run = |cell: Simulator| cell.load(&program)?.run(&cell.buffer::<u8>(16)?)?.success();
    run(Simulator::builder().check().build()?)?;
    run(Simulator::builder().check_values().allow(Rule::UninitialisedValue, "*").build()?)?;
    let Err(Error::Finding(found)) = run(Simulator::builder().check_values().build()?) else { panic!() };
    let [finding] = &found.findings[..] else { panic!("{found}") };
    assert_eq!((finding.rule, finding.location.line), (Rule::UninitialisedValue, Some(8)));
    assert_eq!(finding.conflict.as_ref().unwrap().line, Some(1));
    Ok(())
}
