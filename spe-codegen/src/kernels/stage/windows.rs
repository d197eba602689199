//! Sorts a kernel's `__global` accesses into *windows*: rectangles of a buffer that DMA brings into local store.
//!
//! An address is taken as `buffer + pitch × row + column`. In local store the rows lie closer, at another pitch.

use std::collections::BTreeMap;

use super::facts;
use super::polynomial::{Algebra, Atom, Polynomial};
use super::ranges::{Range, range_in};
use crate::kernels::analysis::Access;
use crate::kernels::state::{Query, row};

/// A constant factor of an index that is at least this many bytes is a pitch.
const MIN_PITCH: i32 = 256;

/// Accesses share a window if their rows and columns differ by constants of at most this much.
const MAX_ROW_DISTANCE: u32 = 16;
const MAX_COLUMN_DISTANCE: u32 = 1024;

/// Fewer rows than this are better off with a window each.
const MIN_UNROLLED_ROWS: usize = 5;

/// An access whose address has bounds.
pub(super) struct BoundedAccess {
    pub access: Access,
    pub buffer: usize,
    pub pitch: Polynomial,
    pub row: Polynomial,
    pub column: Polynomial,
    pub rows: Range,
    pub columns: Range,
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The invariant that multiplies the most of what varies, with the row and the column.
fn split_by_pitch(algebra: &Algebra<'_>, offset: &Polynomial) -> [Polynomial; 3] {
    let is_depth = |&atom: &usize| matches!(algebra.atom(atom), Atom::Value(it) if Query::of(it).is_some_and(|it| it.is_id() && it.word == 2));
    // In group id × local size, the local size is no pitch: it only places the groups side by side.
    let is_group_size = |atom: usize, monomial: &[usize]| {
        let row_of = |atom| {
            if let Atom::Value(it) = algebra.atom(atom) { Query::of(it).map(|it| it.row) } else { None }
        };
        row_of(atom) == Some(row::LOCAL_SIZE) && monomial.iter().any(|&it| row_of(it) == Some(row::GROUP_ID))
    };
    // Ids of dimension 2 choose no pitch, since a tile is only one work-item or one group deep.
    let varying = algebra.varying(offset).filter(|monomial, _| !monomial.iter().any(is_depth));
    let mut votes: BTreeMap<usize, u32> = BTreeMap::new();
    for monomial in varying.0.keys() {
        let factors = monomial.iter().filter(|&&it| !algebra.varies(it) && !is_group_size(it, monomial));
        factors.for_each(|&atom| *votes.entry(atom).or_default() += 1);
    }
    let divided = |it: &Polynomial, divisor: i32| {
        Polynomial(
            it.0.iter().map(|(monomial, coefficient)| (monomial.clone(), coefficient / divisor)).collect(),
        )
    };
    if let Some((atom, _)) = votes.into_iter().rev().max_by_key(|&(_, votes)| votes) {
        let multiples = offset.divide(atom).0;
        let scale = algebra
            .varying(&multiples)
            .0
            .values()
            .fold(0, |scale, it| gcd(scale, it.unsigned_abs()))
            .min(1 << 30) as i32;
        let (pitch, row) =
            (Polynomial::term(vec![atom], scale), divided(&multiples.filter(|_, it| it % scale == 0), scale));
        let column = offset.minus(&pitch.times(&row));
        return [pitch, row, column];
    }
    // The step from one group to the next is no pitch either, unless the work-items take a multiple of it.
    let is_group = |&atom: &usize| matches!(algebra.atom(atom), Atom::Value(it) if Query::of(it).is_some_and(|it| it.row == row::GROUP_ID));
    let steps = varying.filter(|monomial, _| !monomial.iter().any(is_group));
    let Some(pitch) = steps.0.values().map(|it| it.saturating_abs()).max().filter(|&it| it >= MIN_PITCH)
    else {
        return [Polynomial::default(), Polynomial::default(), offset.clone()];
    };
    let nearest_row = Polynomial::number((f64::from(offset.constant()) / f64::from(pitch)).round() as i32);
    let row = divided(&offset.filter(|monomial, it| !monomial.is_empty() && it % pitch == 0), pitch)
        .plus(&nearest_row);
    [Polynomial::number(pitch), row.clone(), offset.minus(&row.scaled(pitch))]
}

impl BoundedAccess {
    /// Fails with the reason why the access cannot be staged.
    pub(super) fn new(
        algebra: &Algebra<'_>,
        access: Access,
        (buffer, start): (usize, Atom),
    ) -> Result<BoundedAccess, &'static str> {
        const UNBOUNDED: &str =
            "its index has no bounds that follow from the ids, the arguments and the loops' tests";
        let (multiple, offset) = algebra.expand(access.pointer).divide(algebra.number_of(start));
        if multiple.as_number() != Some(1) || access.of.is_aggregate() {
            return Err(UNBOUNDED);
        }
        let [pitch, row, column] = split_by_pitch(algebra, &offset);
        let facts = facts::in_block(algebra.cfg, algebra.cfg.node_of(access.instruction));
        let [rows, columns] = [&row, &column].map(|it| range_in(algebra, it, &facts));
        if !rows.is_bounded() || !columns.is_bounded() {
            return Err(UNBOUNDED);
        } else if access.stored.is_some() && !rows.depends_on_ids && !columns.depends_on_ids {
            return Err("all groups may store to the same place");
        }
        Ok(BoundedAccess { access, buffer, pitch, row, column, rows, columns })
    }

    /// The same access, with its distance from `origin` written as a number of rows of `pitch`.
    fn in_rows_from(self, algebra: &Algebra<'_>, origin: &Polynomial, pitch: &Polynomial) -> BoundedAccess {
        let (monomial, size) = pitch.0.first_key_value().expect("a pitch has one term");
        let row = Polynomial::number(
            self.column.minus(origin).0.get(monomial).map_or(0, |distance| distance / size),
        );
        let (column, facts) = (
            self.column.minus(&row.times(pitch)),
            facts::in_block(algebra.cfg, algebra.cfg.node_of(self.access.instruction)),
        );
        let [rows, columns] = [&row, &column].map(|it| range_in(algebra, it, &facts));
        BoundedAccess { pitch: pitch.clone(), row, column, rows, columns, ..self }
    }

    fn is_near(&self, other: &BoundedAccess) -> bool {
        let within =
            |a: &Polynomial, b, limit| a.minus(b).as_number().is_some_and(|it| it.unsigned_abs() <= limit);
        (self.buffer, &self.pitch) == (other.buffer, &other.pitch)
            && (within(&self.row, &other.row, MAX_ROW_DISTANCE)
                || self.row.as_number().and(other.row.as_number()).is_some())
            && within(&self.column, &other.column, MAX_COLUMN_DISTANCE)
    }
}

/// An id, and the invariant that multiplies it.
pub(super) type Step = (Query, Polynomial);

/// How a tile's stores fill a window: the bytes that each work-item stores, and how the ids move its row and column.
pub(super) struct Tiling {
    pub size: u32,
    pub row_steps: Vec<Step>,
    pub column_steps: Vec<Step>,
}

pub(super) struct Window {
    pub sites: Vec<BoundedAccess>,
    /// If every byte is likely to be stored, no record of them is kept. The runtime makes sure for each tile.
    pub tiling: Option<Tiling>,
}

/// An unrolled loop over rows leaves accesses whose distances are multiples of one term. Gives that, if it is so.
fn common_distance(algebra: &Algebra<'_>, sites: &[BoundedAccess]) -> Option<Polynomial> {
    let distances: Vec<_> =
        sites.iter().map(|it| it.column.minus(&sites[0].column)).filter(|it| !it.0.is_empty()).collect();
    let monomial = distances.first()?.0.keys().next()?;
    let is_fixed = sites.iter().all(|it| it.pitch.0.is_empty())
        && distances.iter().all(|it| it.0.len() == 1 && algebra.varying(it).0.is_empty());
    let size = distances
        .iter()
        .try_fold(0, |size, it| Some(gcd(size, it.0.get(monomial)?.unsigned_abs())))?
        .try_into()
        .ok()?;
    (is_fixed && distances.len() >= MIN_UNROLLED_ROWS && (size >= MIN_PITCH || !monomial.is_empty()))
        .then(|| Polynomial::term(monomial.clone(), size))
}

/// `sites` are those of one buffer.
pub(super) fn cluster(algebra: &Algebra<'_>, mut sites: Vec<BoundedAccess>) -> Vec<Window> {
    if let Some((pitch, origin)) = common_distance(algebra, &sites).map(|it| (it, sites[0].column.clone())) {
        sites = sites.into_iter().map(|site| site.in_rows_from(algebra, &origin, &pitch)).collect();
    }
    let mut clusters: Vec<Vec<BoundedAccess>> = Vec::new();
    for site in sites {
        match clusters.iter_mut().find(|cluster| cluster[0].is_near(&site)) {
            Some(cluster) => cluster.push(site),
            None => clusters.push(vec![site]),
        }
    }
    clusters.into_iter().map(|sites| Window { tiling: tiling(algebra, &sites), sites }).collect()
}

fn tiling(algebra: &Algebra<'_>, sites: &[BoundedAccess]) -> Option<Tiling> {
    let (cfg, first) = (algebra.cfg, &sites[0]);
    let bytes = |site: &BoundedAccess| {
        let start = site.column.minus(&first.column).constant();
        start..start + site.access.of.size() as i32
    };
    let always_runs = |site: &&BoundedAccess| {
        (0..cfg.blocks.len()).all(|end| {
            !cfg.successors[end].is_empty() || cfg.dominates(cfg.node_of(site.access.instruction), end)
        })
    };
    let stores: Vec<_> =
        sites.iter().filter(|it| it.access.stored.is_some()).filter(always_runs).map(bytes).collect();
    let mut span =
        sites.iter().map(|it| bytes(it).start).min()?..sites.iter().map(|it| bytes(it).end).max()?;
    let size = span.len() as u32;
    (sites.iter().all(|it| it.row == first.row)
        && span.all(|byte| stores.iter().any(|it| it.contains(&byte))))
    .then_some(())?;

    let steps = |polynomial: &Polynomial| {
        let step = |(monomial, coefficient): (Vec<usize>, i32)| {
            let (atoms, factor): (Vec<_>, _) = monomial.into_iter().partition(|&it| algebra.varies(it));
            let (&[_], Atom::Value(id)) = (&atoms[..], algebra.atom(atoms[0])) else { return None };
            Some((Query::of(id)?, Polynomial::term(factor, coefficient)))
        };
        let mut steps = algebra.varying(polynomial).0.into_iter().map(step).collect::<Option<Vec<Step>>>()?;
        steps.sort_by_key(|(id, factor)| {
            (factor.as_number().map_or(u32::MAX, i32::unsigned_abs), id.row, id.word)
        });
        Some(steps)
    };
    let (row_steps, column_steps) = (steps(&first.row)?, steps(&first.column)?);
    let ids: Vec<_> = row_steps.iter().chain(&column_steps).map(|step| step.0).collect();
    let are_related =
        |a: &Query, b: &Query| a.word == b.word && (a.row == b.row || a.row.min(b.row) == row::GLOBAL_ID);
    let are_independent =
        (0..ids.len()).all(|index| !ids[..index].iter().any(|it| are_related(it, &ids[index])));
    let has_no_gaps = column_steps
        .first()
        .is_none_or(|(_, factor)| factor.as_number().is_none_or(|it| it.unsigned_abs() <= size));
    (are_independent && has_no_gaps).then_some(Tiling { size, row_steps, column_steps })
}

impl Window {
    pub(super) fn is_read(&self) -> bool {
        self.sites.iter().any(|it| it.access.stored.is_none())
    }

    pub(super) fn is_written(&self) -> bool {
        self.sites.iter().any(|it| it.access.stored.is_some())
    }
}
