//! The ops, and the table of those that are reductions. Scatters, spans, groups and `all_spans` read it.
//!
//! An op has one entry here, and one in `kernels-cl/reductions/`. The kernels' entry has the arithmetic. This
//! one says which modes of that entry to run, and what the op asks of its arguments.

use super::declare::{Shared, Type, declare};
use super::dtype::DType;
use super::program::{Mode, PLAIN, Profile, Program, Vectors};

/// Declares the API's enum of ops, and the kernels' one, which has some more.
macro_rules! ops {
    (public { $($(#[$doc:meta])* $op:ident,)+ } internal { $($(#[$own_doc:meta])* $own:ident,)+ }) => {
        pub mod public {
            /// How values are combined. Each operation lists the ones that it takes.
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            #[non_exhaustive]
            pub enum Op { $($(#[$doc])* $op,)+ }

            impl Op {
                #[inline]
                pub(crate) fn in_kernels(self) -> super::Op {
                    match self { $(Self::$op => super::Op::$op,)+ }
                }
            }
        }

        /// number.cl tests ranges of these. So a new public op goes after the other public ones.
        #[repr(i64)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op { $($op,)+ $($(#[$own_doc])* $own,)+ }

        impl Op {
            pub const PUBLIC: &[Self] = &[$(Self::$op),+];
        }
    };
}

ops! {
    public {
        /// The source replaces the destination.
        Copy,
        /// The sum. It is the same op as `Sum`.
        Add,
        /// The destination is multiplied by the source.
        Mul,
        /// The least. A NaN wins.
        Min,
        /// The greatest. A NaN wins.
        Max,
        /// The sum divided by the count, or by the sum of the weights.
        Mean,
        /// The sum, in an order that follows from the count alone.
        Sum,
        /// The logarithm of the sum of the exponentials.
        LogSumExp,
        /// The variance.
        Var,
        /// The standard deviation.
        Std,
        /// The product of the terms.
        Prod,
        /// The number of terms.
        Count,
        /// The first term.
        First,
        /// The last term.
        Last,
    }
    internal {
        /// A copy that makes every zero a -0.
        NegativeZeros,
        /// A product with a gradient, whose zeros stay zeros.
        PassOn,
        /// These two take an i64 for the bits of a u64.
        UnsignedMin,
        UnsignedMax,
    }
}

// The names by which kernels tell the ops of one mode apart.
declare! {
    constants {
        OP_COPY: Op = Op::Copy;
        OP_ADD: Op = Op::Add;
        OP_MUL: Op = Op::Mul;
        OP_MIN: Op = Op::Min;
        OP_MAX: Op = Op::Max;
        OP_MEAN: Op = Op::Mean;
        OP_SUM: Op = Op::Sum;
        OP_STD: Op = Op::Std;
        OP_FIRST: Op = Op::First;
        OP_LAST: Op = Op::Last;
        OP_NEGATIVE_ZEROS: Op = Op::NegativeZeros;
        OP_PASS_ON: Op = Op::PassOn;
        OP_UNSIGNED_MIN: Op = Op::UnsignedMin;
    }
}

// The modes of `kernels-cl/reductions/`. `extras` is the number of vector and scalar fields that the mode's
// `EACH_FIELD` lists. With too few, its kernels do not compile.
pub const SUM: Mode = Mode::named("SUM");
pub const EXTREME: Mode = Mode::named("EXTREME");
pub const ARG_EXTREME: Mode = Mode { keeps_positions: true, ..Mode::named("ARG_EXTREME") };
pub const EXTREME_GRAD: Mode = Mode { keeps_positions: true, ..Mode::named("EXTREME_GRAD") };
pub const LOG_SUM_EXP: Mode = Mode { extras: 1, ..Mode::named("LOG_SUM_EXP") };
pub const SOFTMAX_MEAN: Mode = Mode { extras: 2, extras_are_scalars: true, ..Mode::named("SOFTMAX_MEAN") };
pub const MOMENTS: Mode = Mode { extras: 3, ..Mode::named("MOMENTS") };
pub const MOMENTS_GRAD: Mode = Mode { extras: 2, ..Mode::named("MOMENTS_GRAD") };
pub const GAPPED_MOMENTS: Mode = Mode { extras: 3, ..Mode::named("GAPPED_MOMENTS") };
pub const PICKED: Mode = Mode { keeps_positions: true, extras: 1, ..Mode::named("PICKED") };
pub const PRODUCT: Mode = Mode::named("PRODUCT");
pub const PRODUCT_PARTS: Mode = Mode { extras: 2, ..Mode::named("PRODUCT_PARTS") };
pub const PRODUCT_GRAD: Mode = Mode { extras: 2, ..Mode::named("PRODUCT_GRAD") };

/// What programs built on tree.cl start from.
pub const REDUCING: Program = Program {
    types: DType::WORK,
    gpu_vector_types: DType::HALVES,
    vectors: Vectors::Strips,
    // Three strips of partials lie on the stack, of which a call is promised to need at most 64 KiB.
    cpu_strip: 112,
    avx512: &[DType::F32],
    ..PLAIN
};
pub const REDUCING_FLOATS: Program = Program { types: &[DType::F32, DType::F64], ..REDUCING };

/// What a CPU's faster reductions start from. They take dense terms of the types that programs mostly hold.
pub const BY_STORAGE: Program = Program {
    types: &[DType::F32, DType::F64, DType::I64, DType::F16, DType::BF16],
    by_storage: true,
    modes: &[SUM, EXTREME],
    vectors: Vectors::SameBytes,
    profiles: &[Profile::Cpu],
    ..PLAIN
};

/// The same program for scalars, for vectors of 16 bytes and for vectors of 64. A row of any width is then at most
/// four pieces, or else is wide enough for the largest.
pub const fn in_three_sizes(names: [&'static str; 3], program: Program) -> [Program; 3] {
    [
        Program { name: names[0], cpu_lanes: 1, ..program },
        Program { name: names[1], cpu_lanes: 4, ..program },
        Program { name: names[2], cpu_lanes: 16, avx512: program.types, ..program },
    ]
}

// These programs build the same two files, for different types. A mode is compiled only if one of them lists it,
// and that one must have every type that the op computes in: integers too, unless its `Floats` say otherwise.
pub static REDUCE: Program =
    Program { name: "span_reduce", file: "span/reduce.cl", modes: &[SUM, EXTREME, ARG_EXTREME], ..REDUCING };
pub static REDUCE_GRAD: Program =
    Program { name: "span_reduce_grad", file: "span/reduce_grad.cl", modes: &[SUM, EXTREME_GRAD], ..REDUCING };
/// For ops that work only on floats. On a GPU, vectors of f64 would overfill the registers.
pub static POOL: Program = Program {
    name: "span_pool",
    file: REDUCE.file,
    modes: &[LOG_SUM_EXP, SOFTMAX_MEAN, MOMENTS],
    vectors: Vectors::MostlyScalarOnGpu,
    gpu_vector_types: &[DType::F32, DType::F16, DType::BF16],
    ..REDUCING_FLOATS
};
static POOL_GRAD: Program = Program {
    name: "span_pool_grad",
    file: REDUCE_GRAD.file,
    modes: &[LOG_SUM_EXP, MOMENTS_GRAD],
    avx512: &[],
    ..REDUCING_FLOATS
};
/// These are too rare to have builds of their own for halves and for AVX-512.
static RARE: Program = Program {
    name: "span_rare",
    file: REDUCE.file,
    modes: &[PRODUCT, PICKED],
    gpu_vector_types: &[],
    cpu_strip: 64,
    avx512: &[],
    ..REDUCING
};
static RARE_POOL: Program =
    Program { name: "span_rare_pool", types: REDUCING_FLOATS.types, modes: &[PRODUCT_PARTS], ..RARE };
/// A GPU reads terms with gaps a lane at a time, so it would never use a variant with vectors.
static GAPPED: Program =
    Program { name: "span_gapped", modes: &[GAPPED_MOMENTS], vectors: Vectors::MostlyScalarOnGpu, ..RARE_POOL };
static RARE_GRAD: Program =
    Program { name: "span_rare_grad", file: REDUCE_GRAD.file, modes: &[PRODUCT_GRAD], ..RARE_POOL };

pub const PROGRAMS: &[&Program] = &[&REDUCE, &REDUCE_GRAD, &POOL, &POOL_GRAD, &RARE, &RARE_POOL, &RARE_GRAD, &GAPPED];

/// A program, and one of its modes.
pub type Kernels = (&'static Program, Mode);

/// When an op computes in floats, even for integers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Floats {
    /// Integers give integers, as for a sum.
    Never,
    /// The same, but only floats have a gradient.
    ForItsGradient,
    /// Integers give f64, as for a mean.
    Always,
}

/// What a reduction of no terms gives.
#[derive(Clone, Copy)]
pub enum Identity {
    Zero,
    One,
    Lowest,
    Highest,
    /// NaN, or for integers 0.
    Missing,
}

/// What the backward pass needs to know of each span. It reduces the spans again to learn that.
#[derive(Clone, Copy)]
pub enum Saved {
    /// A term's gradient follows from the span's gradient, its count and the term itself.
    Nothing,
    /// The position of the term that won, which these kernels find.
    Winner(Kernels),
    /// Up to this many vectors of these kernels' partial, `value` included. Their mode has the trait `SAVES_FIELDS`.
    Fields(Kernels, i64),
}

/// One entry of the table.
#[derive(Clone, Copy)]
pub struct Reducer {
    pub forward: Kernels,
    pub backward: Kernels,
    pub saved: Saved,
    pub identity: Identity,
    pub floats: Floats,
    /// Its result is a linear function of the terms. It then takes weights and complex numbers, and its
    /// gradient does not read x.
    pub is_linear: bool,
    /// The kernels to run in place of `forward` if the terms have scores. Without any it refuses scores.
    pub with_scores: Option<Kernels>,
    /// The kernels to run in both passes if NaNs are skipped, where the usual ones cannot leave a term out.
    pub with_gaps: Option<Kernels>,
    /// With every term skipped it gives its identity, as in pandas. Otherwise it then gives NaN.
    pub has_total_of_none: bool,
    /// The kernels that build the nodes for its scan, if it has one.
    pub scan: Option<Kernels>,
    pub takes_ddof: bool,
    /// The mode in which scatters, all_spans.cl and the programs `BY_STORAGE` run it, a term at a time. Those have
    /// only `SUM` and `EXTREME`. Without one, it takes the general path.
    pub running: Option<Mode>,
}

static SUM_OF: Reducer = Reducer {
    forward: (&REDUCE, SUM),
    backward: (&REDUCE_GRAD, SUM),
    saved: Saved::Nothing,
    identity: Identity::Zero,
    floats: Floats::Never,
    is_linear: true,
    with_scores: None,
    with_gaps: None,
    has_total_of_none: true,
    scan: Some((&REDUCE, SUM)),
    takes_ddof: false,
    running: Some(SUM),
};

/// It is a sum of terms that are each read as 1.
static COUNT_OF: Reducer = Reducer { is_linear: false, running: None, ..SUM_OF };

static MEAN_OF: Reducer = Reducer {
    floats: Floats::Always,
    with_scores: Some((&POOL, SOFTMAX_MEAN)),
    has_total_of_none: false,
    scan: None,
    ..SUM_OF
};

static MAX_OF: Reducer = Reducer {
    forward: (&REDUCE, EXTREME),
    backward: (&REDUCE_GRAD, EXTREME_GRAD),
    saved: Saved::Winner((&REDUCE, ARG_EXTREME)),
    identity: Identity::Lowest,
    floats: Floats::Never,
    is_linear: false,
    with_scores: None,
    with_gaps: Some((&RARE, PICKED)),
    has_total_of_none: false,
    scan: Some((&RARE, PICKED)),
    takes_ddof: false,
    running: Some(EXTREME),
};

static MIN_OF: Reducer = Reducer { identity: Identity::Highest, ..MAX_OF };

static LAST_OF: Reducer = Reducer {
    forward: (&RARE, PICKED),
    saved: Saved::Winner((&RARE, PICKED)),
    identity: Identity::Missing,
    running: None,
    ..MAX_OF
};

static FIRST_OF: Reducer = Reducer { scan: None, ..LAST_OF };

static LOG_SUM_EXP_OF: Reducer = Reducer {
    forward: (&POOL, LOG_SUM_EXP),
    backward: (&POOL_GRAD, LOG_SUM_EXP),
    saved: Saved::Fields((&POOL, LOG_SUM_EXP), 2),
    identity: Identity::Lowest,
    floats: Floats::Always,
    is_linear: false,
    with_scores: None,
    with_gaps: None,
    has_total_of_none: false,
    scan: Some((&POOL, LOG_SUM_EXP)),
    takes_ddof: false,
    running: None,
};

static MOMENTS_OF: Reducer = Reducer {
    forward: (&POOL, MOMENTS),
    backward: (&POOL_GRAD, MOMENTS_GRAD),
    saved: Saved::Fields((&POOL, MOMENTS), 4),
    identity: Identity::Zero,
    floats: Floats::Always,
    is_linear: false,
    with_scores: None,
    with_gaps: Some((&GAPPED, GAPPED_MOMENTS)),
    has_total_of_none: false,
    scan: None,
    takes_ddof: true,
    running: None,
};

static PRODUCT_OF: Reducer = Reducer {
    forward: (&RARE, PRODUCT),
    backward: (&RARE_GRAD, PRODUCT_GRAD),
    saved: Saved::Fields((&RARE_POOL, PRODUCT_PARTS), 3),
    identity: Identity::One,
    floats: Floats::ForItsGradient,
    is_linear: false,
    with_scores: None,
    with_gaps: None,
    has_total_of_none: true,
    scan: Some((&RARE, PRODUCT)),
    takes_ddof: false,
    running: None,
};

impl Op {
    /// Its entry, if it is a reduction. This has no default arm, so that a new op cannot compile without one.
    #[inline]
    pub fn entry(self) -> Option<&'static Reducer> {
        match self {
            Self::Sum | Self::Add => Some(&SUM_OF),
            Self::Mean => Some(&MEAN_OF),
            Self::Max | Self::UnsignedMax => Some(&MAX_OF),
            Self::Min | Self::UnsignedMin => Some(&MIN_OF),
            Self::LogSumExp => Some(&LOG_SUM_EXP_OF),
            Self::Var | Self::Std => Some(&MOMENTS_OF),
            Self::Prod => Some(&PRODUCT_OF),
            Self::Count => Some(&COUNT_OF),
            Self::First => Some(&FIRST_OF),
            Self::Last => Some(&LAST_OF),
            Self::Copy | Self::Mul | Self::NegativeZeros | Self::PassOn => None,
        }
    }

    /// For an op that is known to be a reduction.
    #[inline]
    pub fn reducer(self) -> &'static Reducer {
        self.entry().expect("a reduction")
    }

    /// For an op that a scatter takes, other than a copy.
    pub fn running_mode(self) -> Mode {
        self.reducer().running.expect("an op that runs a term at a time")
    }

    /// Whether its result is one of its terms.
    #[inline]
    pub fn is_extreme(self) -> bool {
        self.entry().is_some_and(|entry| matches!(entry.saved, Saved::Winner(_)))
    }

    #[inline]
    pub fn is_linear(self) -> bool {
        self.entry().is_some_and(|entry| entry.is_linear)
    }

    /// Whether it has a meaning only for floats.
    #[inline]
    pub fn needs_floats(self) -> bool {
        self.entry().is_some_and(|entry| entry.floats == Floats::Always)
    }
}

impl std::fmt::Display for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Shared for Op {
    const TYPE: Type = Type::Scalar("long");
}
