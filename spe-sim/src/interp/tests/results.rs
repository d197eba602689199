//! What the computing instructions give.

use super::TestBus;
use crate::interp::host::Portable;
use crate::interp::{BlockEnd, PLAIN, compute, execute, run, vectors};
use crate::local_store::LocalStore;
use crate::spu::Exit;

#[test]
fn every_vector_gives_its_result_in_both_loops_and_in_compute() {
    let (ls, mut bus) = (LocalStore::new().unwrap(), TestBus::default());
    for vector in vectors::all() {
        let i = vector.instruction;
        let mut expected = vector.spu();
        let (a, b, c) = (expected.regs[i.ra()], expected.regs[i.rb()], expected.regs[i.rc()]);
        assert_eq!(compute(i, a, b, c, &mut expected.fpscr), Some(vector.expected), "{vector:?}");
        (expected.regs[i.rt()], expected.pc, expected.retired) = (vector.expected, 4, 1);

        ls.write(0, &i.word().to_be_bytes());
        let (mut best, mut portable) = (vector.spu(), vector.spu());
        assert_eq!(run(&mut best, &ls, &mut bus, 1), Exit::Limit);
        assert_eq!(execute::<Portable, PLAIN>(&mut portable, &ls, &mut bus, 1), BlockEnd::Exit(Exit::Limit));
        assert!(best == expected && portable == expected, "{vector:?}");
    }
}
