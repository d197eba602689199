//! Every `spe` command line of the manual runs, among stand-ins for the reader's own files.

use crate::{Desk, ROOT, block, blocks, pages};

const HOST: &str = "#include <libspe2.h>
extern spe_program_handle_t filter;
int main(void) {
    spe_context_ptr_t spe = spe_context_create(0, 0);
    unsigned entry = SPE_DEFAULT_ENTRY;
    return spe_program_load(spe, &filter) || spe_context_run(spe, &entry, 0, 0, 0, 0);
}";

const PREPARATION: &str = "
    ln -s \"$ROOT/benches\" \"$ROOT/examples\" .
    rm -r spu && ln -s examples/spu/mandelbrot spu
    spu-elf-gcc -O2 -g filter.c -o filter.elf
    spu-elf-gcc -O2 -mstdmain filter.c -o sum.elf
    spe asm thread.s
    for copy in hello kernel program; do cp filter.elf $copy.elf; done
    truncate --size 1M memory.bin in.raw data.bin data
    spe sdk --no-library sdk
    spe embed filter filter.elf embedded.o --host powerpc
    sdk/bin/ppu32-gcc host.c embedded.o -lspe2 -o program
    for copy in old-powerpc-program powerpc-program game host; do cp program $copy; done
    powerpc-linux-gnu-gcc -static filter.c -o static-program
    echo 'int helper(void); int main(void) { return helper(); }' | clang --target=powerpc-unknown-linux-gnu -x c -S -emit-llvm - -o main.ll
    echo 'int helper(void) { return 0; }' | clang --target=powerpc-unknown-linux-gnu -x c -c -emit-llvm - -o util.bc
    clang --target=powerpc-unknown-linux-gnu -c -emit-llvm filter.c -o main.bc
    mkdir -p .local/share/bash-completion/completions";

/// A line that runs `spe`, unless it is part of a session that another test checks, or waits for a debugger.
fn command(line: &str) -> Option<&str> {
    let line = line.strip_prefix("$ ").filter(|line| line.starts_with("spe info")).unwrap_or(line);
    let waits = ["--dap", "--gdbserver", "--debug", "spe dap", "spe gdbserver"]
        .iter()
        .any(|word| line.contains(word))
        || (line.starts_with("spe debug") && !line.contains("--batch"));
    ((line.starts_with("spe ") || line.contains("do spe ")) && !waits).then_some(line)
}

#[test]
fn every_command_line_succeeds() {
    let desk = Desk::with(&[
        ("filter.c", "#line 41\nint main() { return 0; }"),
        ("host.c", HOST),
        ("blur.cl", "kernel void blur(global int *out) { *out = RADIUS; }"),
        ("answer.s", &block("reference/assembler.md", "# answer.s")),
        ("double.s", "rdch $3, $ch29; a $3, $3, $3; wrch $ch28, $3; stop 0x2000"),
        ("thread.s", "wrch $ch28, $127; stop 0x102"),
    ]);
    desk.run(&format!("ROOT='{ROOT}'{PREPARATION}"));
    let blocks: Vec<String> = pages().iter().flat_map(|page| blocks(page)).collect();
    let commands: Vec<&str> = blocks.iter().flat_map(|block| block.lines()).filter_map(command).collect();
    assert!(commands.len() > 20, "{commands:?}");
    // Only the tools that compile need the real home.
    let home = |command: &str| if command.starts_with("spe compile") { "" } else { "HOME=$PWD; " };
    let failures: Vec<String> = commands
        .iter()
        .filter_map(|command| desk.attempt(&format!("{}{command}", home(command))).err())
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
