//! The profile: the timing model's cycles by instruction, call stack, SPE and time. Its size does not grow
//! with the length of a run.

mod batch;
mod call_stack;
mod call_tree;
mod counts;
mod overlays;
mod program;
mod recorder;
mod region;
pub(crate) mod report;
mod tally;
mod timeline;

use rustc_hash::FxHashMap;
use spe_isa::Cpu;
use spe_sim::Image;

use self::counts::Counts;
use self::program::Program;
pub(crate) use self::recorder::Recorder;
use self::tally::Tallies;
use self::timeline::Timeline;

/// SPEs beyond the limit share the last row. Programs beyond the limit are counted as code with no file.
const MAX_SPES: usize = 257;
const MAX_PROGRAMS: usize = 64;

/// What one SPE did, whichever programs it ran.
#[derive(Default)]
struct SpeProfile {
    name: String,
    /// The number of its system, or `None` for the row that the SPEs beyond the limit share.
    system: Option<u32>,
    counts: Counts,
    /// Its clock when it last ran, less the cycles outside marked regions.
    end: u64,
    dma_commands: u64,
    dma_bytes: u64,
    timeline: Timeline,
}

#[derive(Default)]
pub(crate) struct Profile {
    rows: Vec<SpeProfile>,
    programs: Vec<Program>,
    /// What has yet to be added to those, by the number of the recorder.
    tallies: FxHashMap<u64, Tallies>,
    /// How many recorders there have been.
    recorders: u64,
}

impl Profile {
    /// Brings the counts of all rows and instructions up to date.
    fn expand_tallies(&mut self) {
        self.tallies.values_mut().for_each(|tallies| tallies.expand(&mut self.rows, &mut self.programs));
    }

    /// Adds one recorder's tallies to the counts, and forgets them.
    fn close_tallies(&mut self, recorder: u64) {
        if let Some(mut tallies) = self.tallies.remove(&recorder) {
            tallies.expand(&mut self.rows, &mut self.programs);
        }
    }

    fn add_row(&mut self, name: &str, system: u32) -> usize {
        if self.rows.len() < MAX_SPES {
            let (name, system) =
                if self.rows.len() + 1 == MAX_SPES { ("others", None) } else { (name, Some(system)) };
            self.rows.push(SpeProfile { name: name.into(), system, ..SpeProfile::default() });
        }
        self.rows.len() - 1
    }

    fn program(&mut self, image: Option<&Image>, cpu: Cpu) -> usize {
        let bytes = image.map(Image::bytes);
        let same =
            |program: &Program| program.cpu == cpu && program.image.as_ref().map(Image::bytes) == bytes;
        match self.programs.iter().position(same) {
            Some(index) => index,
            None if image.is_some() && self.programs.len() >= MAX_PROGRAMS => self.program(None, cpu),
            None => {
                self.programs.push(Program::new(image.cloned(), cpu));
                self.programs.len() - 1
            }
        }
    }
}
