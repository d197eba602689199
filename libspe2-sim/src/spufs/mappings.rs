//! `mem` and `psmap`, and where the program has mapped them.
//!
//! The program maps both with a real `mmap`, which we do not see. `mem` is the very memory of local store. `psmap`
//! is an empty file, so every access to it faults, and is emulated once the context is loaded.

use std::fs::{self, File};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::io::Errno;
use spe_isa::mfc::CommandKind;
use spe_isa::{LS_SIZE, problem_state};
use spe_sim::internal::Area;
use spe_sim::{DmaError, Ea, Fault, FaultKind};

use super::Spufs;
use super::context::Context;
use crate::call::{Attempt, Call, Cause, Function, Incomplete};
use crate::host::memory::Memory;
use crate::kernel::{self, SCHEDULE_CHANGED, registers};
use crate::lock;

/// One mapping of a file, in the program's addresses.
#[derive(Clone, Copy)]
struct Mapping {
    start: u64,
    len: u64,
    offset: u64,
}

#[derive(Default)]
struct Known {
    mappings: Vec<Mapping>,
    /// Whether the file has been opened since `mappings` were looked up.
    is_stale: bool,
    /// The addresses at which DMA reaches the area, and how many [`Window`]s keep it so.
    windows: Vec<Ea>,
    users: usize,
}

pub(super) struct MappableFile {
    pub(super) file: Arc<File>,
    area: Area,
    /// Unique, so that it identifies the file among the process's mappings.
    name: String,
    known: Mutex<Known>,
}

impl MappableFile {
    pub(super) fn new(area: Area) -> io::Result<MappableFile> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name = format!("spufs-{}", COUNT.fetch_add(1, Relaxed));
        let file = File::from(memfd_create(&name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
        file.set_len(if area == Area::LocalStore { LS_SIZE.into() } else { 0 })?;
        fcntl_add_seals(&file, SealFlags::GROW | SealFlags::SHRINK)?;
        let name = format!("/memfd:{name} (deleted)");
        Ok(MappableFile { file: Arc::new(file), area, name, known: Mutex::default() })
    }

    pub(super) fn open(&self) -> Arc<File> {
        lock(&self.known).is_stale = true;
        self.file.clone()
    }

    fn size(&self) -> u64 {
        if self.area == Area::LocalStore { LS_SIZE.into() } else { problem_state::SIZE.into() }
    }

    fn is_whole(&self, mapping: &Mapping) -> bool {
        mapping.offset == 0 && mapping.len >= self.size()
    }

    fn is_still_at(&self, memory: &Memory, Mapping { start, len, .. }: Mapping) -> bool {
        let start = memory.host_address(start);
        let target = fs::read_link(format!("/proc/self/map_files/{start:x}-{:x}", start + len));
        target.is_ok_and(|target| target.as_os_str() == &*self.name)
    }

    /// Finds this file's mappings among `maps`, the text of `/proc/self/maps`.
    fn look_up(&self, memory: &Memory, maps: &str, known: &mut Known) {
        let parse = |line: &str| {
            let mut fields = line.strip_suffix(&self.name)?.split(' ');
            let ((start, end), offset) = (fields.next()?.split_once('-')?, fields.nth(1)?);
            let number = |digits| u64::from_str_radix(digits, 16).ok();
            let (start, end, offset) = (number(start)?, number(end)?, number(offset)?);
            Some(Mapping { start: memory.program_address(start)?, len: end - start, offset })
        };
        (known.mappings, known.is_stale) = (maps.lines().filter_map(parse).collect(), false);
    }

    /// The offset in the file to which `address` leads, by the mappings that are known.
    fn offset_of(&self, memory: &Memory, address: u64) -> Option<u32> {
        let known = lock(&self.known);
        let mapping =
            *known.mappings.iter().find(|mapping| address.wrapping_sub(mapping.start) < mapping.len)?;
        let offset = address - mapping.start + mapping.offset;
        (offset < self.size() && self.is_still_at(memory, mapping)).then_some(offset as u32)
    }
}

fn read_maps() -> String {
    String::from_utf8_lossy(&fs::read("/proc/self/maps").unwrap_or_default()).into_owned()
}

/// While it lives, DMA to the program's whole mappings of one file reaches the SPE itself.
///
/// Nothing tells us of an `munmap`, so windows are open only while their context runs or is being accessed.
pub(super) struct Window<'a> {
    context: &'a Context,
    file: &'a MappableFile,
}

impl<'a> Window<'a> {
    pub(super) fn open(context: &'a Context, file: &'a MappableFile) -> Window<'a> {
        let (memory, known) = (&context.kernel.process.memory, &mut *lock(&file.known));
        if known.is_stale || !known.mappings.iter().all(|&mapping| file.is_still_at(memory, mapping)) {
            file.look_up(memory, &read_maps(), known);
        }
        let whole = known.mappings.iter().filter(|mapping| file.is_whole(mapping));
        for start in whole.map(|mapping| Ea(mapping.start)) {
            if !known.windows.contains(&start) {
                context.core.handle.map(file.area, start);
                known.windows.push(start);
            }
        }
        known.users += 1;
        Window { context, file }
    }
}

impl Drop for Window<'_> {
    fn drop(&mut self) {
        let known = &mut *lock(&self.file.known);
        known.users -= 1;
        if known.users == 0 {
            known.windows.drain(..).for_each(|start| self.context.core.handle.unmap(start));
        }
    }
}

impl Spufs {
    /// The context whose `psmap` lies at `address`, and the offset in that.
    fn find_register(&self, address: u64) -> Option<(Arc<Context>, u32)> {
        let (memory, contexts) = (&self.kernel.process.memory, self.contexts());
        let find = || {
            contexts.iter().find_map(|context| {
                Some((context.clone(), context.problem_state.offset_of(memory, address)?))
            })
        };
        find().or_else(|| {
            let maps = read_maps();
            for file in contexts.iter().map(|context| &context.problem_state) {
                file.look_up(memory, &maps, &mut lock(&file.known));
            }
            find()
        })
    }

    /// A load or a store by the program, which sleeps until the context is loaded.
    pub(super) fn access_register(&self, call: &mut Call) -> Attempt {
        let [address, size, value, ..] = call.arguments;
        let (context, offset) = self.find_register(address).ok_or(Errno::FAULT)?;
        let change = SCHEDULE_CHANGED.prepare_wait();
        if !self.kernel.scheduler.is_loaded(context.id()) {
            return Err(
                match context.sleep(call, change, "an access to a mapped register", Cause::SavedContext) {
                    // The instruction runs again after a signal's handler.
                    Incomplete::Error(_) => Errno::RESTART.into(),
                    wait => wait,
                },
            );
        }
        let spe = &context.core.handle;
        let result = match call.function {
            Function::LoadRegister => registers::load(spe, self.kernel.process.abi, offset, size as usize),
            _ => registers::store(spe, offset, size as usize, value),
        };
        context.update_readiness();
        Ok(result?)
    }

    /// Makes a transfer to the registers of a context whose window is closed a page fault, which
    /// [`Self::run`] serves.
    pub(super) fn watch_page_faults(&'static self, context: &kernel::Context) {
        let page_fault = context.page_fault.clone();
        lock(&context.spe).set_page_fault_handler(move |fault| {
            let target = register_access(fault).and_then(|ea| self.find_register(ea.0));
            let target = target.filter(|(peer, _)| {
                let file = &peer.problem_state;
                lock(&file.known).mappings.iter().all(|mapping| file.is_whole(mapping))
            });
            *lock(&page_fault) = target.as_ref().map(|(peer, _)| peer.id());
            target.is_some()
        });
    }
}

/// The address of a failed transfer, if registers there would accept it.
fn register_access(fault: &Fault) -> Option<Ea> {
    let FaultKind::Dma { command, element, error: DmaError::Protected { ea } } = fault.kind else {
        return None;
    };
    let is_queued = matches!(
        command.opcode.kind()?,
        CommandKind::Transfer(_) | CommandKind::List(_) | CommandKind::Signal
    );
    (is_queued && element.map_or(command.size, |element| element.size).is_multiple_of(4)).then_some(ea)
}
