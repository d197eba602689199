//! What must hold when the compiler moves the data, and what PoCL cannot be asked about arguments and output.

use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use spe_rt::{Arg, Device, Float4, Int, Kernel, Program, Simulator, Uchar, Uint, Uint4};

use crate::case::build;
use crate::on_both_simulators;
use crate::runtime::{filled, native, zeros};

static PROGRAM: LazyLock<Program> = LazyLock::new(|| build(&["staging.cl"]));

fn kernel(name: &str) -> Kernel {
    Kernel::new(&PROGRAM, name).unwrap()
}

#[test]
fn one_buffer_may_be_passed_as_two_arguments() {
    const COUNT: i32 = 20_001;
    on_both_simulators(|queue| {
        let (a, b) = (filled::<Int>(queue, 0..COUNT), filled::<Int>(queue, 0..COUNT));
        queue.launch(&kernel("add"), a.len(), (&b, &a, &b)).unwrap().wait().unwrap();
        assert!(native::<_, i32>(&b).into_iter().eq((0..COUNT).map(|it| 2 * (it + 1))));
        queue.launch(&kernel("add"), a.len(), (&b, &a, &a)).unwrap().wait().unwrap();
        assert!(native::<_, i32>(&b).into_iter().eq((0..COUNT).map(|it| 2 * it + 1)));
    });
}

#[test]
fn only_the_bytes_that_were_stored_are_written_back() {
    on_both_simulators(|queue| {
        let (whole, queue) =
            (zeros::<u8>(queue, 9010), queue.device().queue_builder().out_of_order().build());
        let inner = whole.slice(5..9005).unwrap();
        for which in 0..3u32 {
            queue.launch(&kernel("every_third"), inner.len(), (&inner, which)).unwrap();
        }
        queue.finish().unwrap();
        assert!(
            whole.to_vec().into_iter().eq([0; 5].into_iter().chain([1, 2, 3].repeat(3000)).chain([0; 5]))
        );
    });
}

#[test]
fn slices_of_any_alignment_are_moved_and_their_bounds_are_judged_in_bytes() {
    let line = include_str!("staging.cl").lines().position(|it| it.ends_with("/* shifted */")).unwrap() + 1;
    on_both_simulators(|queue| {
        for (start, length) in [(0, 4096), (1, 1), (7, 33), (13, 40_001)] {
            let (out, input) = (
                zeros::<u8>(queue, length + 40),
                filled::<u8>(queue, (0..length + 40).map(|it| it as u8 | 1)),
            );
            let [to, from] = [(&out, start), (&input, 20 - start)]
                .map(|(it, start)| it.slice(start..start + length).unwrap());
            queue.launch(&kernel("shift"), length, (&to, &from, 0)).unwrap().wait().unwrap();
            assert_eq!(out.to_vec(), [vec![0; start], from.to_vec(), vec![0; 40 - start]].concat());
            for (distance, index, item) in [(1, length as isize, length - 1), (-1, -1, 0)] {
                let report = queue
                    .launch(&kernel("shift"), length, (&to, &from, distance))
                    .unwrap()
                    .wait()
                    .unwrap_err()
                    .to_string();
                let parts =
                    [format!("staging.cl:{line} "), format!("`in[{index}]`"), format!("work-item [{item}]")];
                assert!(parts.iter().all(|part| report.contains(part)), "{report}");
            }
        }
    });
}

#[test]
fn atomic_additions_all_arrive_and_keep_their_order_with_plain_accesses() {
    on_both_simulators(|queue| {
        // The larger table does not fit in the cache.
        for count in [64, 32768] {
            let words = zeros::<Uint>(queue, 2 * count);
            queue.launch(&kernel("tally"), 65536, (&words, count as u32)).unwrap().wait().unwrap();
            let pair = |index| [3 * 65536 / count as u32, if index % 64 == 0 { -3i32 as u32 } else { 0 }];
            assert!(native::<_, u32>(&words).into_iter().eq((0..count).flat_map(pair)));
        }
    });
}

spe_rt::cl_struct! {
    #[derive(Default)]
    struct Node { either: [Int; 4], key: Int, is_leaf: Uchar, _padding: [u8; 11] }
}

#[test]
fn a_struct_may_have_a_bool_and_members_without_names() {
    on_both_simulators(|queue| {
        let nodes = filled::<Node>(
            queue,
            (0..50).map(|it| Node { key: it.into(), is_leaf: it as u8 % 2, ..Node::default() }),
        );
        queue.launch(&kernel("mark_leaves"), 50, (&nodes,)).unwrap().wait().unwrap();
        assert!(nodes.to_vec().iter().map(|it| it.either[3].get()).eq((0..50).map(|it| it % 2 * it)));
    });
}

#[test]
fn a_kernel_takes_over_a_hundred_arguments() {
    on_both_simulators(|queue| {
        let (out, terms) = (zeros::<Int>(queue, 1), filled::<Int>(queue, 0..56));
        let pairs =
            (0..56).flat_map(|it| [Arg::from(it as i32 + 1), Arg::from(&terms.slice(it..it + 1).unwrap())]);
        let args: Vec<_> = [Arg::from(&out), 9.into()].into_iter().chain(pairs).collect();
        queue.launch(&kernel("many_arguments"), 1, args).unwrap().wait().unwrap();
        assert_eq!(native::<_, i32>(&out), [9 + (0..56).map(|it| it * (it + 1)).sum::<i32>()]);
    });
}

#[test]
fn printf_takes_vectors() {
    let cell = Simulator::builder().capture_output().build().unwrap();
    let queue = Device::new(&cell).unwrap().queue();
    queue
        .launch(&kernel("print_vectors"), 1, (Float4::from([1.0, 2.5, -3.0, 0.0]),))
        .unwrap()
        .wait()
        .unwrap();
    assert_eq!(
        String::from_utf8(cell.take_stdout()).unwrap(),
        "1.0,2.5,-3.0,0.0 0xa,0xff 1,-2,1099511627776 end\n"
    );
}

#[test]
fn intrinsics_take_opencls_vectors() {
    on_both_simulators(|queue| {
        let data = filled::<Uint4>(queue, (0..9).map(|it| [1, 2, 3, it]));
        queue.launch(&kernel("intrinsics"), 9, (&data,)).unwrap().wait().unwrap();
        let expected =
            |it: u32| [2, 3, it, 1].map(|word| word + it).map(|word| 2 * word + 100 - word.leading_zeros());
        assert!(data.to_vec().into_iter().map(Uint4::get).eq((0..9).map(expected)));
    });
}

/// A profile is written when its process ends, so another test runs in one.
#[test]
fn the_profile_has_the_kernels_own_lines_and_says_what_was_staged() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.arg("one_buffer_may_be_passed").env("SPE_SIM", format!("--profile {}", file.path().display()));
    assert!(command.output().unwrap().status.success());
    let profile = fs::read_to_string(&file).unwrap();
    let (_, lines) = profile.split_once("Hottest lines\n").unwrap();
    assert!(lines.lines().take_while(|it| !it.is_empty()).all(|it| it.contains(" staging.cl:")), "{profile}");
    for remark in
        ["staging.cl:3  vectorised", "staging.cl:6  `a` is staged by DMA", "two arguments overlapped"]
    {
        assert!(profile.contains(remark), "{remark}: {profile}");
    }
}
