//! The inputs of the kernels in `streams.cl` and `groups.cl`.

use spe_rt::{Float, Float4, Int, Uchar, Uint, Ulong};

use crate::case::{Case, Param, buffer, fractions, local, noise, value};

fn floats(seed: u64, count: usize) -> Param {
    buffer::<Float, _>(fractions(seed, count))
}

fn words(seed: u64, count: usize) -> Param {
    buffer::<Uint, _>(noise(seed, count).map(|bits| bits as u32))
}

/// The cases of each file. Each has about `side` squared elements. `side` is a multiple of 64.
pub(crate) fn cases(side: usize) -> [(&'static str, Vec<Case>); 2] {
    let (count, width) = (side * side, side as i32);
    let square =
        |kernel, side, params| Case { kernel, size: [side; 2], offset: [0; 2], group: [16; 2], params };
    let (matrix, bodies, rows) = (side / 4, side * 2, count / 8);
    let row_starts: Vec<_> = noise(1, rows + 1)
        .scan(0, |start, bits| Some(std::mem::replace(start, *start + bits as u32 % 17)))
        .collect();
    let entries = row_starts[rows] as usize;
    // A band around the diagonal, as from a mesh.
    let columns = noise(2, entries).zip(0..).map(|(bits, at)| (at / 8 + bits as u32 % 2048) % rows as u32);
    let product = |seed| floats(seed, matrix * matrix);
    let four_lanes = |seed| buffer::<Float4, _>(fractions(seed, 4 * bodies));
    let integers = |count| buffer::<Int, _>(noise(1, count).map(|bits| i32::from(bits as i8)));
    let bytes = buffer::<Uchar, _>(noise(2, 4 * count).map(|bits| bits as u8 & (bits >> 8) as u8));
    let all = vec![
        Case::line("saxpy", count, 256, vec![floats(1, count), floats(2, count), value(1.5f32)]),
        square("matmul", matrix, vec![product(1), product(2), product(3), value(matrix as i32)]),
        Case::line(
            "scan",
            count / 2,
            64,
            vec![words(1, count), words(2, count / 128), words(3, count), local::<Uint>(128)],
        ),
        Case::line("histogram", count / 32, 64, vec![words(1, 256), bytes, value(128u32)]),
        Case {
            offset: [1; 2],
            group: [side / 2 - 1, 2],
            ..square("stencil", side - 2, vec![floats(1, count), floats(2, count), value(width)])
        },
        Case::line("reduce", count, 64, vec![integers(1), integers(count), local::<Int>(64)]),
        square("transpose", side, vec![words(1, count), words(2, count), value(width)]),
        Case::line("nbody", bodies, 64, vec![four_lanes(1), four_lanes(2), local::<Float4>(64)]),
        Case::line(
            "options",
            count,
            256,
            vec![floats(1, count), floats(2, count), floats(3, count), value(0.05f32)],
        ),
        Case::line(
            "fir",
            count,
            256,
            vec![floats(1, count), floats(2, count + 15), floats(3, 16), value(16)],
        ),
        Case::line(
            "spmv",
            rows,
            64,
            vec![
                floats(1, rows),
                buffer::<Uint, _>(row_starts),
                buffer::<Uint, _>(columns),
                floats(2, entries),
                floats(3, rows),
            ],
        ),
        Case::line("hash64", count, 256, vec![buffer::<Ulong, _>(noise(1, count)), value(u64::MAX / 3)]),
        square("by_rows", matrix, vec![product(1), product(2), product(3), value(matrix as i32)]),
        square("by_columns", matrix, vec![product(1), product(2), product(3), value(matrix as i32)]),
        Case::line(
            "triad",
            count,
            256,
            vec![
                floats(1, count - 5),
                floats(2, count - 5),
                floats(3, count - 5),
                value(1.5f32),
                value(count as i32 - 5),
            ],
        ),
        square("blur", side, vec![floats(1, count), floats(2, count), value(width), value(width)]),
        Case::line(
            "fields",
            rows,
            256,
            vec![floats(1, rows), floats(2, count), value(rows as i32), value(8)],
        ),
        Case::line("peak", count / 64, 256, vec![floats(1, count / 64), value(0.25f32)]),
    ];
    let is_stream = |case: &Case| include_str!("streams.cl").contains(&format!("void {}(", case.kernel));
    let (streams, groups) = all.into_iter().partition(is_stream);
    [("streams.cl", streams), ("groups.cl", groups)]
}
