//! The conditions of breakpoints and watchpoints, which are evaluated on the SPE's own thread.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::{Error, Point, SpeState};
use crate::dwarf::{Place, Program, Target};
use crate::expr::{self, Context, Expression, Variables};
use crate::lock;

/// A condition parsed for each program and place. A program is keyed by the address of its file's bytes.
pub(super) type Parsed = FxHashMap<(usize, Option<Place>), Result<Expression, expr::Error>>;

impl Point {
    /// Fails if the condition parses at none of the point's places.
    pub(super) fn check_condition(&self, programs: &[Program]) -> Result<(), Error> {
        let Some(text) = &self.options.condition else { return Ok(()) };
        let mut result = Ok(());
        for (index, program) in programs.iter().enumerate() {
            let watched = self.watch().map(|_| self.scope.map(|scope| scope.place));
            for place in self.places_in(index).map(|at| Some(at.place)).chain(watched) {
                match Expression::parse(program, place, text) {
                    Ok(_) => return Ok(()),
                    Err(error) => result = Err(Error::Expression(error.to_string())),
                }
            }
        }
        result
    }

    /// Evaluates the condition. A point with none always stops.
    pub(super) fn condition_holds(
        &mut self,
        state: &SpeState,
        variables: &Mutex<Variables>,
    ) -> Result<bool, String> {
        let Some(text) = &self.options.condition else { return Ok(true) };
        let program = &state.program;
        let (place, frame) = match (self.watch(), self.scope) {
            (None, _) => (Some(state.place(state.pc())), state.innermost_frame()),
            (_, Some(scope)) => (Some(scope.place), program.frames(state).find(|it| it.id() == scope.frame)),
            (_, None) => (None, program.frames(state).next()),
        };
        let parsed = self.parsed.entry((program.image().bytes().as_ptr().addr(), place));
        let expression = parsed.or_insert_with(|| Expression::parse(program, place, text));
        let mut context = Context {
            program,
            target: &mut state.clone(),
            frame: frame.as_ref(),
            variables: &mut lock(variables),
        };
        expression
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|it| context.holds(it))
            .map_err(|error| error.to_string())
    }
}
