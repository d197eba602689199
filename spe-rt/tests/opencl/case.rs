//! One launch, described so that it can run both on the SPEs and on PoCL.

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::kernel::ExecuteKernel;
use opencl3::{device, memory, platform, types};
use rustix::time::{ClockId, clock_gettime};
use spe_rt::{Arg, Buffer, ClType, Kernel, Local, Machine, NdRange, Program, Queue};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Two floats agree if they differ by no more than this times the larger of 1 and PoCL's. The SPU rounds
/// toward zero, so the errors of a long sum all have the same sign.
const TOLERANCE: f64 = 1e-4;
const DOUBLE_TOLERANCE: f64 = 1e-13;

/// A scalar in the host's byte order.
pub(crate) trait Lane: FromBytes + IntoBytes + Immutable + Copy + std::fmt::Debug + PartialEq {
    fn agrees(self, reference: Self) -> bool {
        self == reference
    }
}

impl Lane for u8 {}
impl Lane for i32 {}
impl Lane for u32 {}
impl Lane for i64 {}
impl Lane for u64 {}

impl Lane for f32 {
    fn agrees(self, reference: f32) -> bool {
        f64::from((self - reference).abs()) <= TOLERANCE * f64::from(reference.abs().max(1.0))
    }
}

impl Lane for f64 {
    fn agrees(self, reference: f64) -> bool {
        (self - reference).abs() <= DOUBLE_TOLERANCE * reference.abs().max(1.0)
    }
}

pub(crate) enum Param {
    Buffer(Data),
    Value(Arg, Vec<u8>),
    Local(Arg, usize),
}

/// A buffer's first contents, in the host's byte order.
pub(crate) struct Data {
    bytes: Vec<u8>,
    lane_size: usize,
    as_argument: fn(&Buffer<u8>) -> Arg,
    first_difference: fn(&[u8], &[u8]) -> Option<String>,
}

impl Data {
    /// Converts between the host's byte order and the SPU's.
    fn swap(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        if cfg!(target_endian = "little") {
            bytes.chunks_mut(self.lane_size).for_each(<[u8]>::reverse);
        }
        bytes
    }
}

/// A buffer of `T`, given lane by lane.
pub(crate) fn buffer<T: ClType, L: Lane>(lanes: impl IntoIterator<Item = L>) -> Param {
    Param::Buffer(Data {
        bytes: lanes.into_iter().collect::<Vec<_>>().as_bytes().into(),
        lane_size: size_of::<L>(),
        as_argument: |bytes| Arg::from(&bytes.cast::<T>().unwrap()),
        first_difference: |ours, theirs| {
            let lanes =
                |bytes| <[u8]>::chunks(bytes, size_of::<L>()).map(|lane| L::read_from_bytes(lane).unwrap());
            let (index, (ours, theirs)) = lanes(ours)
                .zip(lanes(theirs))
                .enumerate()
                .find(|(_, (ours, theirs))| !ours.agrees(*theirs))?;
            Some(format!("lane {index} is {ours:?}, but on PoCL {theirs:?}"))
        },
    })
}

pub(crate) fn value<L: Lane + Into<Arg>>(value: L) -> Param {
    Param::Value(value.into(), value.as_bytes().into())
}

pub(crate) fn local<T: ClType>(len: usize) -> Param {
    Param::Local(Local::<T>::new(len).into(), len * size_of::<T>())
}

/// Repeatable numbers that look random.
pub(crate) fn noise(seed: u64, count: usize) -> impl Iterator<Item = u64> {
    (0..count as u64).map(move |index| {
        let mix = |bits: u64| (bits ^ bits >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        mix(mix(mix(index + (seed << 32)))).rotate_left(32)
    })
}

/// Repeatable floats that look random, from 0 up to 1.
pub(crate) fn fractions(seed: u64, count: usize) -> impl Iterator<Item = f32> {
    noise(seed, count).map(|bits| f32::from(bits as u16) / 65536.0)
}

pub(crate) struct Case {
    pub(crate) kernel: &'static str,
    pub(crate) size: [usize; 2],
    pub(crate) offset: [usize; 2],
    pub(crate) group: [usize; 2],
    pub(crate) params: Vec<Param>,
}

/// What each buffer held after the first launch, and the mean CPU time, of all threads, of the repeats.
pub(crate) struct Outcome {
    pub(crate) buffers: Vec<Vec<u8>>,
    pub(crate) time: Duration,
}

/// Launches once for the results, and then repeatedly for `timing`, which must be much longer than a tick of
/// the system's clock.
fn measure(timing: Duration, launch: impl Fn(), read: impl Fn() -> Vec<Vec<u8>>) -> Outcome {
    let now = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap();
    launch();
    let (buffers, start, mut repeats) = (read(), now(), 0);
    while !timing.is_zero() && now() - start < timing {
        launch();
        repeats += 1;
    }
    Outcome { buffers, time: (now() - start) / repeats.max(1) }
}

impl Case {
    pub(crate) fn line(kernel: &'static str, size: usize, group: usize, params: Vec<Param>) -> Case {
        Case { kernel, size: [size, 1], offset: [0; 2], group: [group, 1], params }
    }

    fn data(&self) -> impl Iterator<Item = &Data> {
        self.params.iter().filter_map(|param| if let Param::Buffer(data) = param { Some(data) } else { None })
    }

    /// New buffers with the first contents.
    pub(crate) fn buffers(&self, cell: &Machine) -> Vec<Buffer<u8>> {
        self.data().map(|data| cell.buffer_from(&data.swap(data.bytes.clone())).unwrap()).collect()
    }

    pub(crate) fn outcome(&self, buffers: &[Buffer<u8>]) -> Outcome {
        let buffers = self.data().zip(buffers).map(|(data, buffer)| data.swap(buffer.to_vec())).collect();
        Outcome { buffers, time: Duration::ZERO }
    }

    pub(crate) fn run_on_spes(&self, queue: &Queue, program: &Program, timing: Duration) -> Outcome {
        let (kernel, buffers) =
            (Kernel::new(program, self.kernel).unwrap(), self.buffers(queue.device().machine()));
        let mut unused = buffers.iter();
        let argument = |param: &Param| match param {
            Param::Value(argument, _) | Param::Local(argument, _) => argument.clone(),
            Param::Buffer(data) => (data.as_argument)(unused.next().unwrap()),
        };
        let arguments: Vec<_> = self.params.iter().map(argument).collect();
        let range = NdRange::new(self.size).offset(self.offset).group(self.group);
        let launch = || queue.launch(&kernel, range, arguments.clone()).unwrap().wait().unwrap();
        measure(timing, launch, || self.outcome(&buffers).buffers)
    }

    pub(crate) fn run_on_pocl(&self, pocl: &Pocl, timing: Duration) -> Outcome {
        let kernel = opencl3::kernel::Kernel::create(&pocl.program, self.kernel).unwrap();
        let create = |data: &Data| {
            let (flags, contents) = (memory::CL_MEM_COPY_HOST_PTR, data.bytes.as_ptr().cast_mut().cast());
            // SAFETY: the contents have that length, and are only read.
            unsafe { memory::Buffer::<u8>::create(&pocl.context, flags, data.bytes.len(), contents) }.unwrap()
        };
        let buffers: Vec<_> = self.data().map(create).collect();
        let launch = || {
            let (mut call, mut buffers) = (ExecuteKernel::new(&kernel), buffers.iter());
            // SAFETY: the SPEs run the same case, and there its arguments and accesses are checked.
            unsafe {
                for param in &self.params {
                    match param {
                        Param::Buffer(_) => call.set_arg(buffers.next().unwrap()),
                        Param::Local(_, size) => call.set_arg_local_buffer(*size),
                        Param::Value(_, bytes) => match <[u8; 4]>::try_from(&bytes[..]) {
                            Ok(word) => call.set_arg(&word),
                            Err(_) => call.set_arg(&<[u8; 8]>::try_from(&bytes[..]).unwrap()),
                        },
                    };
                }
                call.set_global_work_sizes(&self.size).set_global_work_offsets(&self.offset);
                call.set_local_work_sizes(&self.group).enqueue_nd_range(&pocl.queue).unwrap().wait().unwrap();
            }
        };
        let read = |(data, buffer): (&Data, _)| {
            let mut bytes = vec![0; data.bytes.len()];
            // SAFETY: the read blocks, and the buffer has that length.
            unsafe { pocl.queue.enqueue_read_buffer(buffer, types::CL_BLOCKING, 0, &mut bytes, &[]) }
                .unwrap();
            bytes
        };
        measure(timing, launch, || self.data().zip(&buffers).map(read).collect())
    }

    pub(crate) fn changes_a_buffer(&self, outcome: &Outcome) -> bool {
        self.data().zip(&outcome.buffers).any(|(data, after)| data.bytes != *after)
    }

    /// Says where the results first differ, or that the kernel did nothing.
    pub(crate) fn disagreement(&self, spes: &Outcome, pocl: &Outcome) -> Option<String> {
        if !self.changes_a_buffer(pocl) {
            return Some(format!("{} changed no buffer", self.kernel));
        }
        let mut buffers = self.data().zip(spes.buffers.iter().zip(&pocl.buffers)).enumerate();
        buffers.find_map(|(index, (data, (ours, theirs)))| {
            Some(format!("{}, buffer {index}: {}", self.kernel, (data.first_difference)(ours, theirs)?))
        })
    }
}

/// A source file of this folder, built by PoCL.
pub(crate) struct Pocl {
    context: Context,
    queue: CommandQueue,
    program: opencl3::program::Program,
}

impl Pocl {
    pub(crate) fn build(file: &str) -> Pocl {
        // PoCL lists no device while another thread is starting it.
        static STARTING: Mutex<()> = Mutex::new(());
        let turn = STARTING.lock();
        let platforms = platform::get_platforms().unwrap_or_default();
        let is_pocl =
            |platform: &platform::Platform| platform.name().unwrap() == "Portable Computing Language";
        let platform = platforms
            .into_iter()
            .find(is_pocl)
            .expect("install PoCL (Debian's pocl-opencl-icd and ocl-icd-libopencl1)");
        let device = device::Device::new(platform.get_devices(device::CL_DEVICE_TYPE_CPU).unwrap()[0]);
        drop(turn);
        let context = Context::from_device(&device).unwrap();
        let source = std::fs::read_to_string(Path::new(FOLDER).join(file)).unwrap();
        let program =
            opencl3::program::Program::create_and_build_from_source(&context, &source, "-w").unwrap();
        Pocl { queue: CommandQueue::create_default(&context, 0).unwrap(), context, program }
    }
}

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/opencl");

/// Source files of this folder, built for the SPU. Flags may be among them.
pub(crate) fn build(words: &[&str]) -> Program {
    let mut build = spe_build::Build::new("kernels.elf");
    build.folder(FOLDER).flags(["-Werror"]);
    for word in words {
        if word.starts_with('-') {
            build.flag(word)
        } else {
            build.file(word)
        };
    }
    Program::from_bytes(build.compile().unwrap().bytes()).unwrap()
}
