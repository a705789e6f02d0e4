//! The compiled kernels, and which of them this processor can run.

use crate::backend::interface::Launch;
use crate::backend::sources::{self, SOURCES};

/// Runs one group of a kernel on its parameter block.
pub type Entry = unsafe extern "C" fn(block: *const u8, group: i64);

/// By program, variant and kernel: the entry for every processor, and that for AVX-512.
type Entries = &'static [&'static [&'static [[Entry; 2]]]];

static ENTRIES: Result<Entries, &str> = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

#[derive(Clone, Copy)]
pub struct Kernels {
    entries: Entries,
    avx512: bool,
}

impl Kernels {
    /// Fails with the reason that there is no built-in device.
    pub fn find(may_use_avx512: bool) -> Result<Self, &'static str> {
        let entries = ENTRIES?;
        #[cfg(target_arch = "x86_64")]
        let avx512 = {
            macro_rules! has {
                ($($feature:tt),+) => { $(is_x86_feature_detected!($feature))&&+ };
            }
            if !has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt") {
                return Err("this processor lacks AVX2");
            }
            has!("avx512f", "avx512bw", "avx512dq", "avx512vl")
        };
        #[cfg(not(target_arch = "x86_64"))]
        let avx512 = false;
        Ok(Self { entries, avx512: avx512 && may_use_avx512 })
    }

    pub fn instruction_set(self) -> &'static str {
        match self.avx512 {
            true => "AVX-512",
            false if cfg!(target_arch = "x86_64") => "AVX2",
            false => "NEON",
        }
    }

    pub fn entry(self, launch: Launch) -> Entry {
        let program = sources::number_of(launch.variant.program);
        self.entries[program][launch.variant.number][SOURCES[program].kernel_for(launch.block)]
            [usize::from(self.avx512)]
    }
}
