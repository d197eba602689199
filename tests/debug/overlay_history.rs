//! Going backward through the overlay manager.

use crate::transcript;

#[test]
fn reverse_next_passes_a_call_into_an_overlay_and_reverse_step_enters_it() {
    for program in ["overlays-O0.elf", "overlays-O2.elf"] {
        let arrive = "break 23\nrun\ndelete\n";
        let over = transcript(program, &format!("{arrive}{}", "reverse-next\n".repeat(3)));
        assert!(over.contains("\n21\t") && !over.contains("twice (n="), "{over}");
        let into = transcript(program, &format!("{arrive}{}", "reverse-step\n".repeat(2)));
        assert!(into.contains("twice (n="), "{into}");
    }
}
