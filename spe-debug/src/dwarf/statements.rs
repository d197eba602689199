//! Decides which statements are finished at a stop in optimised code, where their instructions are
//! interleaved.

use std::collections::BTreeMap;
use std::ops::Range;

use spe_abi::image::lines::{Code, Position, Row};

/// Where a statement begins in the source: its file and line, and its column.
pub(super) type Statement = (Position, u64);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Finished,
    /// The statement is in progress, or its stage is not known.
    InProgress,
    NotStarted,
}

/// The line table of one function, as seen from a stop in it.
pub(super) struct StatementOrder<'a> {
    code: Code<'a>,
    /// The rows at which each statement begins.
    starts: BTreeMap<Statement, Vec<usize>>,
    /// The statement of the function's first row, to which its prologue belongs.
    opening: Statement,
    /// Whether the table marks which rows begin statements. In unoptimised code every row is marked, even for
    /// part of an expression.
    pub(super) marks_statements: bool,
    /// The rows of the basic block around the stop.
    block: Range<usize>,
    /// The first row that has not been reached.
    now: usize,
    /// The statement in progress, if the stop is not at the start of one.
    current: Option<Statement>,
}

fn statement_of(row: &Row) -> Statement {
    (row.position, row.column)
}

fn rows_in(code: Code<'_>, addresses: Range<u64>) -> Range<usize> {
    let index = |address| code.rows.partition_point(|row| row.address < address);
    index(addresses.start)..index(addresses.end)
}

impl<'a> StatementOrder<'a> {
    /// The stop is at `pc`, in the basic block `block`. `row` is the statement that it is shown as the start
    /// of, if any.
    pub(super) fn new(
        code: Code<'a>,
        block: Range<u32>,
        pc: u32,
        row: Option<usize>,
    ) -> Option<StatementOrder<'a>> {
        let own = rows_in(code, code.function?.own.ranges.iter().find(|it| it.contains(&pc.into()))?.clone());
        let mut statements = own.clone().filter(|&index| code.rows[index].is_statement).peekable();
        let opening = statement_of(&code.rows[*statements.peek()?]);
        let mut starts = BTreeMap::<_, Vec<_>>::new();
        statements.for_each(|index| starts.entry(statement_of(&code.rows[index])).or_default().push(index));
        let mut order = StatementOrder {
            code,
            starts,
            opening,
            marks_statements: code.rows[own].iter().any(|row| !row.is_statement),
            block: rows_in(code, block.start.into()..u64::from(block.end) + 1),
            now: row.or(code.row_at(pc.into()).map(|row| row + 1))?,
            current: None,
        };
        order.current = order.statement_at(pc).filter(|_| row.is_none());
        Some(order)
    }

    /// The statement of the instruction at `address`: the last to begin at or before its line and column.
    pub(super) fn statement_at(&self, address: u32) -> Option<Statement> {
        let row = &self.code.rows[self.code.row_at(address.into())?];
        self.starts.range(((row.position.0, 0), 0)..=statement_of(row)).next_back().map(|(found, _)| *found)
    }

    /// Whether the statement of the instruction at `address` is finished at the stop, in the order of the
    /// source.
    pub(super) fn stage(&self, address: u32) -> Stage {
        let Some(statement) = self.statement_at(address) else { return Stage::InProgress };
        let starts = &self.starts[&statement];
        // In an unrolled loop a statement begins several times. An instruction most likely belongs to the
        // last start before it.
        let mut in_block = starts.iter().filter(|row| self.block.contains(row));
        let before = in_block.clone().rfind(|&&row| self.code.rows[row].address <= address.into());
        match before.or(in_block.next()) {
            _ if statement == self.opening => Stage::Finished,
            _ if !self.marks_statements || Some(statement) == self.current => Stage::InProgress,
            // The line shown is that of an instruction that may have been hoisted, so earlier statements
            // count as finished.
            _ if self.current.is_some_and(|shown| statement.0.0 == shown.0.0 && statement < shown) => {
                Stage::Finished
            }
            Some(&start) if start >= self.now => Stage::NotStarted,
            _ if starts[0] < self.now => Stage::Finished,
            _ => Stage::InProgress,
        }
    }

    /// The statements that began in the block before the stop, other than the function's opening.
    pub(super) fn begun(&self) -> impl Iterator<Item = Statement> {
        let rows = self.code.rows[self.block.start..self.now.max(self.block.start)].iter();
        let statements = rows.filter(|row| row.is_statement).map(statement_of);
        statements.filter(|&statement| statement != self.opening && Some(statement) != self.current)
    }

    /// The lines of the statements that begin at these addresses.
    pub(super) fn lines_begun_in(&self, addresses: Range<u32>) -> impl Iterator<Item = Position> {
        let rows = &self.code.rows[rows_in(self.code, addresses.start.into()..addresses.end.into())];
        rows.iter().filter(|row| row.is_statement).map(|row| row.position)
    }
}
