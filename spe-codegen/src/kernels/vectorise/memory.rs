//! Loads and stores for all lanes at once.
//!
//! Local store has no protection, so a lane that is masked off may read, and write back unchanged, what lies near
//! the others' data. The runtime leaves room for that around all that DMA may be changing.

use super::{PART, Parts, Vectoriser};
use crate::kernels::analysis::{Access, Shape, private_stride, root_of};
use crate::kernels::lower::{buffer_number, transfer_row};
use crate::kernels::state::{GUARD, PRIVATE, SINK, space};
use crate::llvm::{Type, Value, opcode};

/// Lanes that are no further apart than this share the quadwords that they load, or at least their addresses.
const MAX_STRIDE: u32 = 64;

impl Vectoriser<'_> {
    /// Room for each lane's copy of a private variable.
    pub(super) fn allocate(&self, variable: Value) -> Value {
        let program = self.build.program;
        let size = private_stride(program, variable);
        let copies = self.build.variable(program.int(8).array(size * self.chunk.lanes));
        copies.rename(PRIVATE);
        copies.aligned(variable.alignment().max(16))
    }

    /// Gives the parts that are loaded, or none.
    pub(super) fn access(&self, access: Access, mask: &[Value]) -> Parts {
        let (size, alignment) = (access.of.size(), access.instruction.alignment());
        let is_private = |stride| {
            root_of(access.pointer).is_some_and(|it| {
                it.opcode() == opcode::ALLOCA && self.divergence.shape(it) != Shape::Strided(stride)
            })
        };
        match self.divergence.shape(access.pointer) {
            _ if access.is_in(space::GLOBAL) => self.through_cache(access, mask),
            _ if self.divergence.is_interleaved(access.pointer) => self.interleaved(access, mask),
            // A lane that is masked off must not rewrite what lies past the private arrays.
            Shape::Strided(stride) if access.stored.is_some() && is_private(stride) => {
                self.scattered(access, self.decompose(access.pointer), mask)
            }
            Shape::Strided(stride)
                if (size..=MAX_STRIDE.min(GUARD / self.chunk.lanes)).contains(&stride.unsigned_abs()) =>
            {
                self.reach.set(self.reach.get().max(stride.unsigned_abs() * self.chunk.lanes));
                match stride == size as i32 {
                    true => self.contiguous(access, (self.scalar(access.pointer), alignment), mask),
                    false => self.strided(access, stride, mask),
                }
            }
            _ => self.scattered(access, self.decompose(access.pointer), mask),
        }
    }

    /// The type that holds all the lanes.
    fn whole(&self, of: Type) -> Type {
        self.widened(of).vector(self.chunk.lanes * of.count())
    }

    fn contiguous(&self, access: Access, (first, alignment): (Value, u32), mask: &[Value]) -> Parts {
        let build = &self.build;
        // Only a lane with a work-item is sure to be aligned, but the others are whole elements away.
        let alignment = alignment.min(1 << access.of.size().trailing_zeros());
        let old = build.split(build.load(self.whole(access.of), first, alignment), self.part_count());
        let Some(value) = access.stored else { return old };
        build.store(build.join(&self.blend(mask, &self.parts(value), &old)), first, alignment);
        Vec::new()
    }

    /// Each part takes its lanes from the stretch of memory that spans them.
    fn strided(&self, access: Access, stride: i32, mask: &[Value]) -> Parts {
        let (build, size, step) = (&self.build, access.of.size(), stride.unsigned_abs());
        let unit = 1 << (size | step | 4).trailing_zeros();
        let (length, span) = (size / unit, ((PART - 1) * step + size) / unit);
        let [packed, stretch] = [PART * length, span].map(|count| build.program.int(8 * unit).vector(count));
        let alignment = access.instruction.alignment().min(1 << step.trailing_zeros());
        let place = |index: u32| {
            (if stride < 0 { PART - 1 - index / length } else { index / length }) * step / unit
                + index % length
        };
        let values = access.stored.map(|value| self.parts(value));
        let transfer = |part: usize| {
            let lowest = PART as i32 * part as i32 * stride + stride.min(0) * (PART as i32 - 1);
            let pointer = build.advance(self.scalar(access.pointer), lowest);
            let old = build.load(stretch, pointer, alignment);
            let own =
                build.reinterpret(build.pick(old, (0..PART * length).map(place)), self.widened(access.of));
            let Some(values) = &values else { return Some(own) };
            let new =
                build.reinterpret(self.blend(&mask[part..=part], &values[part..=part], &[own])[0], packed);
            let source = |at: u32| (0..PART * length).find(|&index| place(index) == at);
            let merged = (0..span).map(|at| if source(at).is_some() { span + at } else { at });
            build.store(
                build.shuffle(old, build.pick(new, (0..span).map(source)), merged),
                pointer,
                alignment,
            );
            None
        };
        (0..mask.len()).filter_map(transfer).collect()
    }

    /// A pointer as a uniform one, which tells LLVM what it points into, and each lane's offset from that.
    fn decompose(&self, pointer: Value) -> (Option<Value>, Parts) {
        match self.divergence.shape(pointer) {
            Shape::Strided(stride) => (Some(self.scalar(pointer)), self.sequence(self.build.word(0), stride)),
            _ if pointer.opcode() == opcode::GET_ELEMENT_PTR => {
                let (base, offsets) = self.decompose(pointer.operand(0));
                (base, self.zip(&offsets, &self.offsets(pointer), |a, b| self.build.add(a, b)))
            }
            _ => match root_of(pointer).filter(|root| root.is_argument()).map(|root| self.scalar(root)) {
                Some(base) => (
                    Some(base),
                    self.parts(pointer)
                        .into_iter()
                        .map(|it| self.build.subtract(it, self.splat(base)))
                        .collect(),
                ),
                None => (None, self.parts(pointer)),
            },
        }
    }

    /// The pointer of each lane. One that is masked off points to the sink.
    pub(super) fn lane_pointers(&self, pointer: Value, mask: &[Value]) -> Vec<Value> {
        self.pointers_from(pointer.of(), self.decompose(pointer), mask)
    }

    fn pointers_from(&self, of: Type, (base, offsets): (Option<Value>, Parts), mask: &[Value]) -> Vec<Value> {
        let build = &self.build;
        let sink =
            base.into_iter().fold(SINK.ask(build), |sink, base| build.subtract(sink, build.as_number(base)));
        let offsets = self.blend(mask, &offsets, &self.repeated(self.splat(sink)));
        let pointer =
            |offset| base.map_or_else(|| build.reinterpret(offset, of), |base| build.offset(base, offset));
        offsets.into_iter().flat_map(|part| self.lanes_of(part, build.program.int(32))).map(pointer).collect()
    }

    /// A gather, or a scatter in the order of the lanes.
    fn scattered(&self, access: Access, addresses: (Option<Value>, Parts), mask: &[Value]) -> Parts {
        let (build, alignment) = (&self.build, access.instruction.alignment());
        let pointers = self.pointers_from(access.pointer.of(), addresses, mask);
        let Some(value) = access.stored else {
            return self.parts_of(
                &pointers.into_iter().map(|it| build.load(access.of, it, alignment)).collect::<Vec<_>>(),
            );
        };
        pointers
            .into_iter()
            .zip(self.lanes(value))
            .for_each(|(pointer, value)| _ = build.store(value, pointer, alignment));
        Vec::new()
    }

    fn interleaved(&self, access: Access, mask: &[Value]) -> Parts {
        let build = &self.build;
        let array = self.scalar(root_of(access.pointer).expect("it is computed from the array alone"));
        let scale =
            |pointer, array| build.with(opcode::MUL, build.subtract(pointer, array), self.chunk.lanes.into());
        if self.divergence.is_uniform(access.pointer) {
            let offset = scale(build.as_number(self.scalar(access.pointer)), build.as_number(array));
            return self.contiguous(access, (build.offset(array, offset), 4), mask);
        }
        let offsets = self.zip(&self.parts(access.pointer), &self.sequence(build.word(0), 4), |it, own| {
            build.add(scale(it, self.splat(array)), own)
        });
        self.scattered(access, (Some(array), offsets), mask)
    }

    /// The runtime checks each lane's bounds, and moves its bytes.
    fn through_cache(&self, access: Access, mask: &[Value]) -> Parts {
        let (build, size) = (&self.build, access.of.size());
        let (buffer, words) =
            (buffer_number(build, Some(self.source), access.pointer), build.program.int(32).vector(PART));
        let is_contiguous = self.divergence.shape(access.pointer) == Shape::Strided(size as i32);
        let data = access.stored.map_or_else(
            || build.variable(self.whole(access.of)),
            |value| self.in_memory(&self.parts(value)),
        );
        if !is_contiguous && size == 4 && access.instruction.alignment() >= 4 {
            let mask: Parts = mask.iter().map(|&part| build.cast(opcode::SEXT, part, words)).collect();
            let (name, count) = (
                if access.stored.is_some() { "__cl_scatter" } else { "__cl_gather" },
                build.word(self.part_count().into()),
            );
            build.call_named(
                name,
                build.program.void(),
                &[data, self.in_memory(&self.parts(access.pointer)), self.in_memory(&mask), count, buffer],
            );
        } else {
            let (bytes, lanes) = (build.word(size.into()), self.mask_bits(mask));
            match is_contiguous {
                true => transfer_row(
                    build,
                    access,
                    [data, build.as_number(self.scalar(access.pointer)), bytes, lanes, buffer],
                ),
                false => {
                    let (addresses, is_store) = (
                        self.in_memory(&self.parts(access.pointer)),
                        build.word(access.stored.is_some().into()),
                    );
                    build.call_named(
                        "__cl_transfer_lanes",
                        build.program.void(),
                        &[data, addresses, bytes, lanes, buffer, is_store],
                    );
                }
            }
        }
        match access.stored {
            Some(_) => Vec::new(),
            None => build.split(build.load(self.whole(access.of), data, 16), self.part_count()),
        }
    }

    /// A pointer to a copy of the lanes.
    pub(super) fn in_memory(&self, parts: &[Value]) -> Value {
        let whole = self.build.join(parts);
        let place = self.build.variable(whole.of());
        self.build.store(whole, place, 16);
        place
    }
}
