//! Kernel sources, their variants, and the cache of those that have been built.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::cl;
use crate::context::{Context, finish_work_at_exit};
use crate::dtype::DType;
use crate::error::Result;
use crate::tuning::Tuning;

/// Joins files of `kernels-cl/` after the prelude. Compilers then report each file's own lines.
macro_rules! sources {
    ($($file:literal),+ $(,)?) => {
        $crate::program::sources!(@join "prelude", $($file),+)
    };
    (@join $($file:literal),+) => {
        concat!($(
            "#line 1 \"", $file, ".cl\"\n",
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels-cl/", $file, ".cl")),
        )+)
    };
}
pub(crate) use sources;

/// How a program uses vectors (lanes.cl).
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vectors {
    /// Not at all.
    None,
    /// Scalars on a GPU; 16 lanes on a CPU.
    CpuOnly,
    /// 4 lanes on a GPU and 16 on a CPU, whatever the type.
    Fixed,
    /// A GPU has a scalar variant and a 16-byte one; a CPU's one variant has scalar loops too.
    Walking,
    /// Both have a scalar variant and a vector one.
    Strips,
}

/// A few kernels that are built together, and the variants that they come in.
pub struct Program {
    /// Unique among programs.
    pub name: &'static str,
    pub source: &'static str,
    pub types: &'static [DType],
    /// Each is a name to define.
    pub modes: &'static [&'static str],
    pub vectors: Vectors,
    /// The vectors that a work-item of the cpu profile holds side by side.
    pub cpu_strip: i64,
}

/// What a program takes for the fields that do not concern it.
pub const PLAIN: Program =
    Program { name: "", source: "", types: &[DType::U64], modes: &["PLAIN"], vectors: Vectors::None, cpu_strip: 1 };

#[derive(Clone, Copy)]
pub struct Variant {
    program: &'static Program,
    pub dtype: DType,
    mode: &'static str,
    pub lanes: i64,
    pub strip: i64,
}

/// Whether a 64-bit position rides with each lane.
pub fn keeps_positions(mode: &str) -> bool {
    matches!(mode, "WINNER" | "ROUTED")
}

impl Program {
    /// `wide` asks for vectors, where the program leaves that choice.
    pub fn variant(&'static self, tuning: &Tuning, dtype: DType, mode: &'static str, wide: bool) -> Variant {
        // The conformance checks cover the declared variants, so no other may run.
        assert!(self.types.contains(&dtype) && self.modes.contains(&mode), "{} has no {dtype} {mode}", self.name);
        // Eight positions would overfill the registers.
        let lane_bytes = dtype.size().max(if keeps_positions(mode) { 4 } else { 1 });
        let gpu_lanes = if wide { 16 / lane_bytes } else { 1 };
        let lanes = match self.vectors {
            Vectors::None => 1,
            Vectors::CpuOnly => tuning.pick(1, 16),
            Vectors::Fixed => tuning.pick(4, 16),
            Vectors::Walking => tuning.pick(gpu_lanes, 16),
            Vectors::Strips => tuning.pick(gpu_lanes, if wide { 16 } else { 1 }),
        };
        let strip = if tuning.is_gpu() || (self.vectors == Vectors::Strips && !wide) { 1 } else { self.cpu_strip };
        Variant { program: self, dtype, mode, lanes, strip }
    }

    /// The variant of a program that has only one.
    pub fn only(&'static self, tuning: &Tuning) -> Variant {
        self.variant(tuning, self.types[0], self.modes[0], true)
    }
}

impl Variant {
    /// The elements of a row that a work-item holds at once.
    pub fn columns(&self) -> i64 {
        self.lanes * self.strip
    }

    pub fn options(&self, tuning: &Tuning) -> String {
        let word = ["uchar", "ushort", "uint", "ulong"][self.dtype.size().ilog2() as usize];
        format!(
            "-cl-std=CL1.2 -w{} -DPROGRAM={} -DGPU={} -DGROUP={} -DBUILTINS={} -DNARROWEST={} -D{:?} -DWORD={word} -D{} -DLANES={} -DSTRIP={}",
            if tuning.rounds_division { " -cl-fp32-correctly-rounded-divide-sqrt" } else { "" },
            self.program.name,
            u8::from(tuning.is_gpu()),
            tuning.group,
            u8::from(tuning.builtins),
            tuning.narrowest,
            self.dtype,
            self.mode,
            self.lanes,
            self.strip,
        )
    }
}

struct Built {
    kernels: HashMap<&'static str, cl::Kernel>,
    program: cl::Program,
}

#[derive(Default)]
pub struct Programs {
    built: HashMap<(&'static str, DType, &'static str, i64), Built>,
}

impl Programs {
    pub fn kernel(&mut self, context: &Context, variant: Variant, name: &'static str) -> Result<&mut cl::Kernel> {
        let built = match self.built.entry((variant.program.name, variant.dtype, variant.mode, variant.lanes)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let options = variant.options(&context.tuning);
                let program = context.allocator.context.build(context.device, variant.program.source, &options)?;
                if context.asynchronous {
                    finish_work_at_exit();
                }
                entry.insert(Built { kernels: HashMap::new(), program })
            }
        };
        Ok(match built.kernels.entry(name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(built.program.kernel(name)?),
        })
    }
}
