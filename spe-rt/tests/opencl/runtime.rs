//! The dispatcher, the cache and the faults that they report.

use std::sync::LazyLock;

use spe_rt::{
    Args, Buffer, ClType, Device, Double16, Extent, Float3, Int, Int2, Kernel, Local, Long, NdRange, Program,
    Queue, Simulator, Uint,
};
use zerocopy::IntoBytes;

use crate::case::{build, noise};
use crate::on_both_simulators;

static PROGRAM: LazyLock<Program> = LazyLock::new(|| build(&["runtime.cl", "helpers.cl", "helpers.c"]));

fn try_run<const D: usize>(
    queue: &Queue,
    name: &str,
    range: NdRange<D>,
    args: impl Into<Args>,
) -> spe_rt::Result<()> {
    queue.launch(&Kernel::new(&PROGRAM, name)?, range, args)?.wait()
}

#[track_caller]
fn run<const D: usize>(queue: &Queue, name: &str, range: NdRange<D>, args: impl Into<Args>) {
    try_run(queue, name, range, args).unwrap();
}

pub(crate) fn filled<T: ClType>(queue: &Queue, values: impl IntoIterator<Item: Into<T>>) -> Buffer<T> {
    let values: Vec<T> = values.into_iter().map(Into::into).collect();
    let buffer = zeros(queue, values.len());
    buffer.write(0, &values).unwrap();
    buffer
}

pub(crate) fn zeros<T: ClType>(queue: &Queue, len: usize) -> Buffer<T> {
    queue.device().machine().buffer(len).unwrap()
}

pub(crate) fn native<T: ClType, N: From<T>>(buffer: &Buffer<T>) -> Vec<N> {
    buffer.to_vec().into_iter().map(N::from).collect()
}

fn check_ids<const D: usize>(queue: &Queue, size: [usize; D], offset: [usize; D], group: [usize; D])
where
    [usize; D]: Extent<D>,
{
    let range = NdRange::new(size).offset(offset).group(group);
    let widen = |sizes: [usize; D], rest| [0, 1, 2, 3].map(|axis| *sizes.get(axis).unwrap_or(&rest));
    let (size, offset, group) = (widen(size, 1), widen(offset, 0), widen(group, 1));
    let pack = |lane: &dyn Fn(usize) -> usize| (0..4).map(|axis| lane(axis) << (8 * axis)).sum::<usize>();
    let count = size.iter().product();
    let expected = (0..count).flat_map(|linear| {
        let at = [linear % size[0], linear / size[0] % size[1], linear / size[0] / size[1], 0];
        let local_id = |axis: usize| at[axis] % group[axis];
        let local_size = |axis: usize| group[axis].min(size[axis] - at[axis] + local_id(axis));
        [
            pack(&|axis| at[axis] + offset[axis]),
            pack(&local_id),
            pack(&|axis| at[axis] / group[axis]),
            pack(&local_size),
            pack(&|axis| group[axis]),
            pack(&|axis| size[axis]),
            pack(&|axis| size[axis].div_ceil(group[axis])),
            pack(&|axis| offset[axis]),
            (local_id(2) * local_size(1) + local_id(1)) * local_size(0) + local_id(0),
            D,
        ]
    });
    let expected: Vec<_> = expected.map(|word| word as u32).collect();
    for name in ["ids", "ids_after_barrier"] {
        let out = zeros::<Uint>(queue, 10 * count);
        run(queue, name, range, (&out,));
        assert!(native::<_, u32>(&out) == expected, "{name} over {range:?}");
    }
}

#[test]
fn every_work_item_runs_once_and_knows_its_place() {
    on_both_simulators(|queue| {
        check_ids(queue, [1], [0], [1]);
        check_ids(queue, [5], [9], [64]);
        check_ids(queue, [201], [7], [4]);
        check_ids(queue, [37, 21], [3, 100], [16, 16]);
        check_ids(queue, [11, 7, 9], [1, 2, 3], [4, 3, 2]);
    });
}

#[test]
fn groups_reduce_and_meet_at_barriers_in_other_files() {
    let values: Vec<_> = noise(1, 150).map(|bits| i32::from(bits as i8)).collect();
    let mut expected = Vec::new();
    for group in values.chunks(32) {
        for index in 0..group.len() {
            let (least, most) = (*group.iter().min().unwrap(), *group.iter().max().unwrap());
            let votes = i32::from(most > 120) + 2 * i32::from(least > -120);
            let digits = (expected.len() / 6).to_string().bytes().map(|digit| i32::from(digit - b'0')).sum();
            expected.push(i64::from(3 * group.iter().sum::<i32>()) << 20);
            expected.extend([least, most, votes, group[(index + 2) % group.len()], digits].map(i64::from));
        }
    }
    on_both_simulators(|queue| {
        let (out, input) = (zeros::<Long>(queue, 900), filled::<Int>(queue, values.clone()));
        run(queue, "reductions", NdRange::new(150).group(32), (&out, &input, Local::<Int>::new(32)));
        assert_eq!(native::<_, i64>(&out), expected);
    });
}

#[test]
fn spes_that_write_bytes_of_the_same_lines_lose_none_and_touch_no_others() {
    const COUNT: usize = 100_000;
    on_both_simulators(|queue| {
        let whole = filled::<u8>(queue, vec![1; COUNT + 10]);
        run(
            queue,
            "interleave",
            NdRange::new(7).group(1),
            (&whole.slice(3..COUNT + 3).unwrap(), COUNT as u32),
        );
        let expected = [1; 3].into_iter().chain((0..COUNT).map(|at| (at % 251) as u8 + 1)).chain([1; 7]);
        assert!(whole.to_vec().into_iter().eq(expected));
    });
}

#[test]
fn spes_that_write_structs_of_the_same_quadwords_lose_none() {
    const COUNT: usize = 12_800;
    on_both_simulators(|queue| {
        let bytes = zeros::<u8>(queue, 3 * COUNT);
        run(queue, "interleave_pixels", NdRange::new(7).group(1), (&bytes, COUNT as u32));
        assert!(bytes.to_vec().into_iter().eq((0..3 * COUNT).map(|at| (at / 3 % 251) as u8)));
    });
}

#[test]
fn arguments_that_overlap_see_each_others_stores() {
    on_both_simulators(|queue| {
        let whole = zeros::<Int>(queue, 1040);
        run(
            queue,
            "distance",
            NdRange::new(1),
            (&whole.slice(0..1000).unwrap(), &whole.slice(40..1040).unwrap()),
        );
        assert!(native::<_, i32>(&whole).into_iter().eq((0..1040).map(|index| index / 40)));
    });
}

#[test]
fn a_fence_and_an_atomic_pass_data_between_groups() {
    on_both_simulators(|queue| {
        let (partial, state) = (zeros::<Uint>(queue, 500), filled::<Uint>(queue, [0, 0, 1]));
        run(queue, "last_group_sums", NdRange::new(500).group(1), (&partial, &state));
        assert_eq!(native::<_, u32>(&state), [500, 500 * 501 / 2, 1]);
    });
}

spe_rt::cl_struct! {
    struct Inner { tag: u8, spare: [u8; 7], big: Long }
    struct Outer { at: Float3, inner: [Inner; 2], rest: [Int; 100] }
}

#[test]
fn sixteen_arguments_of_every_kind_arrive() {
    let inner = |big: i64| Inner { tag: 1, spare: [2; 7], big: big.into() };
    let (at, rest) = (Float3::from([1.0, 2.0, 3.0]), [Int::new(7); 100]);
    let outer = Outer { at, inner: [inner(0), inner(-13 << 40)], rest };
    let (pair, wide) = (Int2::from([0, 11]), Double16::from([12.0; 16]));
    on_both_simulators(|queue| {
        let (out, copies) = (zeros::<Long>(queue, 14), filled::<Outer>(queue, [outer; 3]));
        let table = filled::<Inner>(queue, [0, 0, 14].map(inner)).slice(1..3).unwrap();
        let (long, ulong) = (-7i64 << 40, 8u64 << 40);
        let args = (
            &out, -1i8, 2u8, -3i16, 4u16, -5, 6u32, long, ulong, 9f32, 10f64, pair, wide, outer, &table,
            &copies,
        );
        run(queue, "sixteen", NdRange::new(1), args);
        assert_eq!(
            native::<_, i64>(&out),
            [-1, 2, -3, 4, -5, 6, long, 8 << 40, 9, 10, 11, 12, -13 << 40, 14]
        );
        let mut changed = outer;
        changed.rest[99] = 8.into();
        assert_eq!(copies.to_vec().as_bytes(), [changed, changed, outer].as_bytes());
    });
}

#[test]
fn the_largest_group_that_the_host_accepts_runs_with_its_private_arrays_intact() {
    on_both_simulators(|queue| {
        let (out, input) = (zeros::<Uint>(queue, 128), filled::<Uint>(queue, 0..168));
        let fits = |&group: &usize| match try_run(
            queue,
            "crowded",
            NdRange::new(128).group(group),
            (&out, &input),
        ) {
            Err(error) if error.to_string().contains("262144") => false,
            outcome => outcome.map(|()| true).unwrap(),
        };
        assert!((8..128).contains(&(1..=128).rev().find(fits).unwrap()));
        assert!(native::<_, u32>(&out).into_iter().eq((0..128).map(|id| id % 40 + 41999)));
    });
}

#[test]
fn printf_takes_a_long_and_is_flushed_when_the_launch_ends() {
    let cell = Simulator::builder().capture_output().build().unwrap();
    run(&Device::new(&cell).unwrap().queue(), "speak", NdRange::new(2).group(2), (-1i64 << 40,));
    let line = "-1099511627776 100%ld 2.5";
    assert_eq!(String::from_utf8(cell.take_stdout()).unwrap(), format!("0: {line}\n1: {line}\n"));
}

#[test]
fn a_fault_names_the_users_line() {
    let queue = Device::with_spes(&Simulator::new().unwrap(), 2).unwrap().queue();
    let data = zeros::<Int>(&queue, 64);
    let expect = |outcome: spe_rt::Result<()>, comment: &str, phrase: &str| {
        let is_it = |line: &str| line.ends_with(&format!("/* {comment} */"));
        let line = include_str!("runtime.cl").lines().position(is_it).unwrap() + 1;
        let report = outcome.expect_err(comment).to_string();
        assert!(
            report.contains(&format!(" runtime.cl:{line} ")) && report.contains(phrase),
            "{comment}: {report}"
        );
    };
    let mistakes = [
        ("load", "work-item [5]"),
        ("store", "data[-100]"),
        ("atomic", "data[5000]"),
        ("copy", "32 bytes"),
        ("unreached", "only some"),
        ("different", "only some"),
        ("division", "halted"),
    ];
    for (which, (comment, phrase)) in (0..).zip(mistakes) {
        let args = (&data, Int::new(which), Local::<Int>::new(8));
        expect(try_run(&queue, "mistake", NdRange::new(8).group(8), args), comment, phrase);
    }
    let overflow = try_run(&queue, "mistake", NdRange::new(1), (&data, 7, Local::<Int>::new(8)))
        .unwrap_err()
        .to_string();
    assert!(overflow.contains("helpers.c:") && overflow.contains("descend"), "{overflow}");
    expect(try_run(&queue, "stray", NdRange::new(32).group(16), (&data,)), "stray", "work-item [21]");
    expect(try_run(&queue, "stray", NdRange::new(1), (None::<&Buffer<Int>>,)), "stray", "null");
}

#[test]
fn a_program_holds_256_kernels_whose_local_variables_share_their_room() {
    let program = build(&["many.cl"]);
    let kernels = Kernel::all(&program).unwrap();
    assert_eq!(kernels.len(), 256);
    let queue = Device::with_spes(&Simulator::new().unwrap(), 1).unwrap().queue();
    let out = zeros::<Uint>(&queue, 2);
    for kernel in kernels {
        queue.launch(&kernel, NdRange::new(2).group(2), (&out,)).unwrap().wait().unwrap();
        let number = u32::from_str_radix(&kernel.name()[1..], 4).unwrap();
        assert_eq!(native::<_, u32>(&out), [number + 1, number]);
    }
}
