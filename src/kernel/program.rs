//! Programs, and the variants that they are built in.

use super::dtype::DType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// Neighbouring work-items take neighbouring 16-byte pieces, and cooperate in local memory.
    Gpu,
    /// A work-item takes a long stretch in 64-byte vectors, and there are no barriers.
    Cpu,
}

/// What a device's compiler is given besides a variant. None of it changes a result.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub profile: Profile,
    /// Work-items in a group, unless a program needs fewer.
    pub group: i64,
    /// The sub-group size that heavy kernels ask for, or 0 to leave it to the compiler.
    pub narrowest: i64,
    /// The compiler takes Clang's builtins. Never probe for this: a wrong guess kills some runtimes.
    pub builtins: bool,
    /// Its `fma` may get the sign of a zero wrong.
    pub mends_fma: bool,
    /// Its own conversions of f16 may flush denormals.
    pub converts_halves: bool,
}

/// That of the PTX in the library.
pub const CUDA: Dialect = Dialect::plain(Profile::Gpu, 256);

impl Dialect {
    pub const fn plain(profile: Profile, group: i64) -> Self {
        Self { profile, group, narrowest: 0, builtins: false, mends_fma: false, converts_halves: false }
    }

    /// The names that prelude.cl expects.
    pub fn defines(&self) -> [String; 6] {
        [
            format!("GPU={}", u8::from(self.profile == Profile::Gpu)),
            format!("GROUP={}", self.group),
            format!("BUILTINS={}", u8::from(self.builtins)),
            format!("NARROWEST={}", self.narrowest),
            format!("MENDS_FMA={}", u8::from(self.mends_fma)),
            format!("CONVERTS_HALVES={}", u8::from(self.converts_halves)),
        ]
    }
}

/// How a program uses vectors (lanes.cl).
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vectors {
    /// Not at all.
    None,
    /// Scalars on a GPU; 16 lanes on a CPU.
    CpuOnly,
    /// 4 lanes on a GPU and 16 on a CPU, whatever the type.
    Fixed,
    /// The same, but 2 lanes of a 64-bit type on a GPU, where 4 would overfill the registers.
    Thrifty,
    /// A GPU has a scalar variant and a 16-byte one; a CPU's one variant has scalar loops too.
    Walking,
    /// Both have a scalar variant and a vector one.
    Strips,
    /// The same on a CPU. A GPU has scalars, and vectors only for the program's `gpu_vector_types`.
    MostlyScalarOnGpu,
    /// cpu: vectors of one size in bytes, so with half the lanes for a 64-bit type.
    SameBytes,
}

/// One of the things that a program can be built to do.
#[derive(Clone, Copy)]
pub struct Mode {
    /// The name to define.
    pub name: &'static str,
    /// A partial has a 64-bit position in each lane.
    pub keeps_positions: bool,
    /// The fields that a partial has besides its value and its position (reductions/interface.cl).
    pub extras: i64,
    /// They are all scalars, and so together take the room of one vector.
    pub extras_are_scalars: bool,
}

impl Mode {
    pub const PLAIN: Self = Self::named("PLAIN");

    pub const fn named(name: &'static str) -> Self {
        Self { name, keeps_positions: false, extras: 0, extras_are_scalars: false }
    }
}

/// The same text nearly always lies at the same address.
pub fn same_name(a: &str, b: &str) -> bool {
    std::ptr::eq(a, b) || a == b
}

/// The kernels of one file of `kernels-cl/`, which are built together.
pub struct Program {
    /// Unique among programs.
    pub name: &'static str,
    pub file: &'static str,
    pub types: &'static [DType],
    /// Types for which a GPU has a vector variant beyond those that `types` and `vectors` give it.
    pub gpu_vector_types: &'static [DType],
    /// Its types are those in which the terms are stored (stored.cl). Each computes in its own work type.
    pub by_storage: bool,
    pub modes: &'static [Mode],
    pub vectors: Vectors,
    pub cpu_lanes: i64,
    /// The vectors that a work-item of the cpu profile holds side by side, if they are of f32.
    pub cpu_strip: i64,
    /// The types for which the built-in device gains enough from AVX-512 to carry a second build.
    pub avx512: &'static [DType],
    pub profiles: &'static [Profile],
}

/// What a program takes for the fields that do not concern it.
pub const PLAIN: Program = Program {
    name: "",
    file: "",
    types: &[DType::U64],
    gpu_vector_types: &[],
    by_storage: false,
    modes: &[Mode::PLAIN],
    vectors: Vectors::None,
    cpu_lanes: 16,
    cpu_strip: 1,
    avx512: &[],
    profiles: &[Profile::Gpu, Profile::Cpu],
};

#[derive(Clone, Copy)]
pub struct Variant {
    pub program: &'static Program,
    /// Its place in `Program::variants`.
    pub number: usize,
    pub dtype: DType,
    pub mode: Mode,
    pub lanes: i64,
    pub strip: i64,
}

impl Program {
    /// `wide` asks for vectors, where the program leaves that choice.
    #[inline(always)] // Most of it is known at each call site.
    pub fn variant(&'static self, profile: Profile, dtype: DType, mode: Mode, wide: bool) -> Variant {
        let chooses = self.chooses_width(profile);
        let place = |types: &[DType]| types.iter().position(|&known| known == dtype);
        let further = if wide && profile == Profile::Gpu { place(self.gpu_vector_types) } else { None };
        let lanes = match (self.vectors, profile) {
            _ if chooses && !wide => 1,
            (Vectors::None, _) | (Vectors::CpuOnly, Profile::Gpu) => 1,
            (Vectors::MostlyScalarOnGpu, Profile::Gpu) if further.is_none() => 1,
            (Vectors::SameBytes, _) if dtype.size() == 8 => (self.cpu_lanes / 2).max(1),
            (_, Profile::Cpu) => self.cpu_lanes,
            (Vectors::Thrifty, Profile::Gpu) if dtype.size() == 8 => 2,
            (Vectors::Fixed | Vectors::Thrifty, Profile::Gpu) => 4,
            // Eight positions or extras would overfill the registers.
            (_, Profile::Gpu) => {
                16 / if mode.keeps_positions || mode.extras > 0 { dtype.number_size() } else { dtype.size() }
            }
        };
        let strip = match self.vectors {
            _ if profile == Profile::Gpu => 1,
            // Enough for a row that is narrower than a vector.
            _ if chooses && !wide => 16,
            // These lie on the stack, where positions are aligned to their own size.
            Vectors::Walking | Vectors::Strips | Vectors::MostlyScalarOnGpu => {
                let vectors = 1 + if mode.extras_are_scalars { 1 } else { mode.extras };
                let lane_bytes = if mode.keeps_positions { 16 } else { dtype.number_size() * vectors };
                (4 * self.cpu_strip / lane_bytes).max(1)
            }
            _ => self.cpu_strip,
        };
        // Only the declared variants are built in and checked, so no other may run.
        let by_mode =
            self.modes.iter().position(|known| same_name(known.name, mode.name)).expect("a mode of the program");
        let modes = self.modes.len();
        let widths = 1 + usize::from(chooses);
        let number = match further {
            Some(by_type) => (self.types.len() * widths + by_type) * modes + by_mode,
            None => {
                let by_type = place(self.types).expect("a type of the program");
                (by_type * modes + by_mode) * widths + usize::from(chooses && wide)
            }
        };
        Variant { program: self, number, dtype, mode, lanes, strip }
    }

    pub fn variants(&'static self, profile: Profile) -> Vec<Variant> {
        let widths: &[bool] = match self.vectors {
            _ if self.chooses_width(profile) => &[false, true],
            // A GPU's few vector variants of such a program come last, from `gpu_vector_types`.
            Vectors::MostlyScalarOnGpu => &[false],
            _ => &[true],
        };
        let further = if profile == Profile::Gpu { self.gpu_vector_types } else { &[] };
        let mut variants = Vec::new();
        for (types, widths) in [(self.types, widths), (further, &[true])] {
            for &dtype in types.iter().filter(|_| self.profiles.contains(&profile)) {
                for &mode in self.modes {
                    variants.extend(widths.iter().map(|&wide| self.variant(profile, dtype, mode, wide)));
                }
            }
        }
        variants
    }

    /// For a program `by_storage`, its type for terms with this `stored` code, if it computes them in `work`.
    #[inline]
    pub fn type_for(&self, stored: u32, work: DType) -> Option<DType> {
        self.types.iter().copied().find(|dtype| dtype.stored() == stored && dtype.work_type() == work)
    }

    #[inline]
    pub fn has_mode(&self, mode: Mode) -> bool {
        self.modes.iter().any(|known| same_name(known.name, mode.name))
    }

    fn chooses_width(&self, profile: Profile) -> bool {
        matches!(
            (self.vectors, profile),
            (Vectors::Strips, _) | (Vectors::Walking, Profile::Gpu) | (Vectors::MostlyScalarOnGpu, Profile::Cpu)
        )
    }
}

impl Variant {
    /// The elements of a row that a work-item holds at once.
    pub fn columns(&self) -> i64 {
        self.lanes * self.strip
    }

    pub fn defines(&self) -> Vec<String> {
        let word_for = |dtype: DType| ["uchar", "ushort", "uint", "ulong"][dtype.size().ilog2() as usize];
        let dtype = if self.program.by_storage { self.dtype.work_type() } else { self.dtype };
        let mut defines = vec![
            format!("PROGRAM={}", self.program.name),
            format!("{dtype:?}"),
            format!("WORD={}", word_for(dtype)),
            self.mode.name.to_owned(),
            format!("LANES={}", self.lanes),
            format!("STRIP={}", self.strip),
            format!("ROOM_FOR_EXTRAS={}", self.mode.extras),
        ];
        if self.program.by_storage {
            defines.extend([format!("STORED={}", self.dtype.stored()), format!("ELEMENT={}", word_for(self.dtype))]);
        }
        defines
    }
}
