//! Random calls with hostile arguments. None may panic, hang or touch anything outside its reach.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use spe_abi::calls::memory::EaMemory;
use spe_abi::calls::{FileAccess, Outcome};
use spe_isa::LS_SIZE;

use super::confinement::{outside, tempting_tree};
use super::{Argument, BUFFER, C99, LIBEA, NAMES, POSIX, SYSTEM_CALL, Spe, seeded};

fn number() -> impl Strategy<Value = Argument> {
    let edges =
        select(&[0x22, 0x42, 0o777, 4096, BUFFER, 0x3FFFF, 0x40000, 0x7FFF_FFFF, 1 << 31, u32::MAX][..]);
    let wide = select(&[1, 0x1_0000, u32::MAX as u64, 1 << 63, u64::MAX][..]);
    prop_oneof![4 => (0..6u32).prop_map_into(), 3 => edges.prop_map_into(), 1 => wide.prop_map_into()]
}

fn format() -> impl Strategy<Value = Argument> {
    let parts = "% % % % * . $ 1 9$ 2147483647 99999999999 - # 0 l ll hh L d x p s c n a g f S m [ ] ^";
    vec(select(Vec::from_iter(parts.split(' '))), 0..12).prop_map(|parts| parts.concat().as_str().into())
}

fn calls(
    argument: impl Strategy<Value = Argument>,
) -> impl Strategy<Value = Vec<(&'static str, Vec<Argument>)>> {
    let names = Vec::from_iter(NAMES.iter().flat_map(|(_, names)| names.split(' ')));
    vec((select(names), vec(argument, 7)), 200)
}

#[test]
fn wild_pointers_lengths_and_formats_stay_inside_local_store() {
    let outcome =
        seeded(60).run(&(calls(prop_oneof![2 => number(), 1 => format()]), any::<u8>()), |(calls, fill)| {
            let spe = Spe::new("12 0x1p3 word\n-7", FileAccess::None);
            spe.stop.set(true);
            // With no terminator anywhere, every wild string runs to the end of local store.
            spe.ls.write(0, &vec![fill; LS_SIZE as usize]);
            for (name, arguments) in calls {
                prop_assert_eq!(spe.outcome(name, &arguments), Outcome::Done);
            }
            Ok(())
        });
    outcome.unwrap();
}

#[test]
fn any_operand_and_any_system_call_gets_an_answer() {
    let spe = Spe::sandboxed();
    spe.stop.set(true);
    let ea = spe.heap.allocate(4096, 4096).unwrap();
    let values = select(vec![0, 1, 2, 0x22, 4096, ea, ea + 4095, 1 << 31, 1 << 63, u64::MAX]);
    let cases = (0..256u64, vec(values, 6), select(&[C99, POSIX, LIBEA, SYSTEM_CALL][..]), any::<u32>());
    let outcome = seeded(20_000).run(&cases, |(number, arguments, code, operand)| {
        prop_assert!(spe.system_call(&[&[number], &arguments[..]].concat()) > -4096);
        prop_assert_eq!(spe.stop_with(code, operand), Outcome::Done);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn no_sequence_of_calls_changes_anything_outside_the_named_directory() {
    let paths =
        "own sub sub/new new up up/ up/secret relative absolute dangling .. ../secret ../new . w r+ a";
    let path = select(Vec::from_iter(paths.split(' '))).prop_map_into();
    let outcome = seeded(60).run(&calls(prop_oneof![number(), path]), |calls| {
        let outer = tempting_tree();
        let before = outside(&outer);
        let spe = Spe::below(outer.path().join("root"));
        spe.stop.set(true);
        for (name, arguments) in calls {
            // Cleared, so that the only paths in local store are those above.
            spe.ls.write(0, &vec![0; LS_SIZE as usize]);
            let _ = spe.outcome(name, &arguments);
        }
        prop_assert_eq!(outside(&outer), before);
        Ok(())
    });
    outcome.unwrap();
}
