//! How compile time grows with one function, up to nearly the whole of local store.

use crate::measure::Bench;

const SIZES: [usize; 4] = [1000, 4000, 16_000, 64_000];

/// Twenty instructions of mixed code, with a branch. `a` to `c` are registers that change from piece to piece.
fn piece(n: usize) -> String {
    let [a, b, c] = [7, 11, 13].map(|stride| 10 + n * stride % 100);
    let offset = n % 16 * 16;
    format!(
        "lqd ${a},{offset}($4); rotqby ${b},${a},$3; a $3,$3,${b}; ai $3,$3,{}; roti $3,$3,5
         andi ${c},$3,8; csflt ${a},${c},0; fma $5,${a},$6,$5; brz ${c},1f
         lqd ${b},0($4); cwd ${c},4($4); shufb ${b},$3,${b},${c}; stqd ${b},0($4); xor $3,$3,$5
         1: mpyu ${a},$3,${b}; cgt ${c},${a},$3; selb $3,$3,${a},${c}; shli ${b},$3,2; sf $3,${b},$3; xori $3,$3,85
        ",
        n % 500
    )
}

pub(crate) fn tabulate(bench: &Bench) -> Result<(), String> {
    println!("| Instructions in the function | Compile ms | us/instr |\n| --: | --: | --: |");
    for size in SIZES {
        let body: String = (0..size / 20).map(piece).collect();
        let source = format!("ila $4,0x3F000; ilhu $6,0x3F80\n{body}wrch $SPU_WrOutMbox,$3; stop 0x2000\n");
        let microseconds = bench.compile_time(&source)?;
        println!("| {size} | {:.1} | {:.2} |", microseconds / 1e3, microseconds / size as f64);
    }
    println!();
    Ok(())
}
