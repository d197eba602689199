//! Code that a program stores or fetches gives the same results on both engines.

use spe_sim::{FaultKind, Options};

use crate::rig::{Rig, on_both_engines};

/// `il $5, 0` and `bi $0`, with 1 in the immediate's place beside them.
const TEMPLATE: &str = ".balign 16; template: il $5, 0; bi $0; .balign 16; one: .long 1 << 7, 0, 0, 0";
/// `fscrrd $5` and `bi $0`.
const READER: [u32; 2] = [0x7300_0005, 0x3500_0000];

/// Calls the code at `$20` often enough to have it compiled, and adds each result to `$6`.
const CALLS: &str = "il $11, 10000; 2: bisl $0, $20; a $6, $6, $5; ai $11, $11, -1; brnz $11, 2b";

#[test]
fn a_function_that_is_stored_without_sync_runs_in_its_new_form() {
    for store in ["stqd $12, 0($20)", "stqx $12, $20, $21", "stqa $12, 0x8000"] {
        let source = format!(
            "ila $20, 0x8000; il $21, 0; il $6, 0; il $10, 10; lqr $12, template; lqr $13, one
          1: {store}; {CALLS}; a $12, $12, $13; ai $10, $10, -1; brnz $10, 1b
             out $6; stop 0x2000; {TEMPLATE}"
        );
        on_both_engines(|options| assert_eq!(Rig::new(options, &source).finish(), [450_000], "{store}"));
    }
}

#[test]
fn a_compiled_loop_whose_store_reaches_code_late_changes_it_at_once() {
    // The store goes to data until the last 100 rounds, and then to the function.
    let source = format!(
        "ila $20, function; ila $21, 0x8000; il $6, 0; il $10, 20000; lqr $12, template; lqr $13, one
         a $12, $12, $13
      1: cgti $7, $10, 100; selb $8, $20, $21, $7; stqd $12, 0($8); brsl $0, function
         a $6, $6, $5; ai $10, $10, -1; brnz $10, 1b
         out $6; stop 0x2000; {TEMPLATE}; function: il $5, 0; bi $0"
    );
    on_both_engines(|options| assert_eq!(Rig::new(options, &source).finish(), [100]));
}

#[test]
fn a_loop_that_stores_into_itself_changes_at_once() {
    let source = "ila $20, 1f; ila $21, 0x8000; il $6, 0; il $10, 20000; lqr $12, other; br 1f
         .balign 16
      1: ai $6, $6, 1; nop; nop; nop
         cgti $7, $10, 100; selb $8, $20, $21, $7; stqd $12, 0($8); ai $10, $10, -1; brnz $10, 1b
         out $6; stop 0x2000
         .balign 16; other: ai $6, $6, 101; nop; nop; nop";
    on_both_engines(|options| assert_eq!(Rig::new(options, source).finish(), [20_000 + 99 * 100]));
}

/// Multiplies floats from the buffer, 16 KiB at a time, and then fetches code that reads the flags.
fn reads_flags_after(options: Options, blocks: u32) -> Rig {
    let source = format!(
        "ila $10, {blocks}
      1: dma GET, 0x8000, 0, 0x4000; wait; ila $11, 0x8000; il $12, 1024
      2: lqd $5, 0($11); fm $5, $5, $5; ai $11, $11, 16; ai $12, $12, -1; brnz $12, 2b
         ceqi $7, $10, 5; brz $7, 3f; stop 1
      3: ai $10, $10, -1; brnz $10, 1b
         dma GET, 0x4000, 0x4000; wait; sync; brasl $0, 0x4000
         .rept 4; out $5; rotqbyi $5, $5, 4; .endr"
    );
    let mut rig = Rig::new(options, &source);
    rig.buffer.write(0, &1f32.to_be_bytes().repeat(0x1000)).unwrap();
    rig.buffer.write(0x4000, &READER.map(u32::to_be_bytes).concat()).unwrap();
    rig.pause();
    rig.buffer.write(0x2004, &1e-30f32.to_be_bytes()).unwrap();
    rig
}

#[test]
fn code_that_came_by_dma_reads_the_flags_of_earlier_floats() {
    // Underflow, and a result that differs from IEEE's, in the second word alone.
    on_both_engines(|options| assert_eq!(reads_flags_after(options, 50).finish(), [0, 3, 0, 0]));
}

#[test]
fn flags_that_the_jit_cannot_work_out_are_a_fault() {
    let fault = reads_flags_after(Options::default(), 1100).fault();
    assert_eq!(fault.kind, FaultKind::FlagsLost);
}
