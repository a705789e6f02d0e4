//! What differs from device to device, as data. Nothing here changes a result.

use super::path::Forcing;
use crate::backend::interface::{Description, DeviceKind};
use crate::kernel::dtype::DType;
use crate::kernel::primitive::{DIGIT_BITS, FAN, GPU_DIGIT_BITS, RANKS};
use crate::kernel::program::{Dialect, Mode, Profile, Program, Variant};
use crate::kernel::shared::{TIER_CACHE, TIER_MEMORY, TIER_STREAMING};
use crate::kernel::span::GRAD_TILE_BYTES;

/// The figures of one kind of device. Those marked gpu or cpu concern only that profile.
#[derive(Debug)]
pub struct Figures {
    pub profile: Profile,
    /// Work-items in a group, if the device allows that many.
    pub group: i64,
    /// The groups that it takes to keep a compute unit busy and evenly loaded.
    pub groups_per_unit: i64,
    /// A share of a list has a multiple of this many items.
    pub share_grain: i64,
    /// The same for a check, whose work-items only wait for memory.
    pub check_grain: i64,
    /// cpu: fewer elements than this are not worth handing to another thread.
    pub tile_grain: i64,
    /// cpu: the tiles for each busy group.
    pub tiles_per_group: i64,
    /// cpu: a job of up to this many bytes is taken to be in the cache.
    pub cached_bytes: i64,
    /// gpu: the work-items whose accesses are merged.
    pub warp: i64,
    /// gpu: a work-item takes further turns in its row, up to `most_turns`, while the device has
    /// this many waves of groups to run.
    pub waves: i64,
    pub most_turns: i64,
    /// The words of a row mask that a group packs.
    pub mask_words: i64,
    /// A list is sorted in one launch if it is no longer than this: where its keys take one or two
    /// passes of the radix sort, and where they take more.
    pub short_list: [i64; 2],
    /// gpu: up to this length, it costs less to have every work-group count a list's digits than to launch a count.
    pub small_list: i64,
    pub sort_digit_bits: i64,
    /// A few keys are picked from a list as it is read, if it is this many times as long, and longer
    /// than the second figure.
    pub picked_list: [i64; 2],
    /// gpu: one group checks, sums and draws from up to this many weights in one launch.
    pub lone_weights: i64,
    /// The most weights for each stored total.
    pub largest_bin: i64,
    /// One work-item reads a span of up to this many terms, which is below `FAN` squared.
    pub longest_direct: i64,
    /// gpu: one work-group reads a span of one column of up to this many terms, which is below `FAN` cubed.
    pub longest_staged: i64,
    /// cpu: groups keep running states for rows of up to this many features, or for any that lie far apart.
    pub widest_running: i64,
    /// cpu: the best of each group are kept in sorted lists up to this k.
    pub longest_ranked_list: i64,
    /// The size of a tile of the gradient of all spans.
    pub gradient_tile_bytes: i64,
    /// cpu: clearing and storing this many accumulators costs as much as sorting one term of a scatter.
    pub accumulators_per_term: i64,
    /// cpu: accumulators of up to this many bytes stay in a core's own cache, and need no prefetch.
    pub near_accumulator_bytes: i64,
    /// cpu: rows of up to this many bytes cost less to accumulate than to sort, even beyond that cache.
    pub narrow_row_bytes: i64,
    /// cpu: wider rows than this cost less to sort, even where their accumulators would stay in the cache.
    pub widest_accumulated_bytes: i64,
    /// cpu: from this many bytes in a row, a thread saves more by skipping the others' rows than picking its own costs.
    pub picked_row_bytes: i64,
    /// cpu: one thread reads a column this many times as fast as a thread builds its nodes.
    pub column_advantage: i64,
    /// cpu: how many bytes of later rows to have on their way.
    pub prefetched_bytes: i64,
    /// cpu: each thread that shares the accumulators reads the whole index, so more would gain little.
    pub most_accumulating_threads: i64,
    /// cpu: the accumulators of this many rows of a plan stay in a core's own cache.
    pub few_plan_rows: i64,
    /// gpu: clearing the marks of this many rows costs less than sorting one term of a scatter.
    pub marks_per_term: i64,
    /// A work-group of the sort adds up all shares' counts itself, while it has at most this many for each entry.
    pub counts_per_entry: i64,
    /// gpu: fewer work-groups for a row of logits would not make up for the further launches.
    pub fewest_helpers: i64,
    /// gpu: each of those takes at least this many logits.
    pub logits_per_helper: i64,
    /// cpu: up to this width, joining all of a span's terms in vectors beats sharing nodes as scalars.
    pub widest_shifted: i64,
    /// cpu: this many results of one width pay for its launches.
    pub fewest_shifted: i64,
    /// cpu: fewer widths than this, each of many more rows, are a rolling window.
    pub rolling_widths: i64,
    /// From this `min_width` on, growing all spans through the narrower widths costs more than sliding nodes do.
    pub narrowest_skipped: i64,
    /// gpu: the sliding nodes of this many elements take about 32 MB, which a call on a stream takes without asking.
    pub most_elements_that_may_slide: i64,
    /// gpu: so do the slots of this many, in spans just longer than `longest_direct`.
    pub most_elements_in_short_slots: i64,
    /// A sliding node costs `FAN` joins at every row. That pays once spans cover their sequence this many times.
    pub cover_for_sliding: i64,
}

const GPU: Figures = Figures {
    profile: Profile::Gpu,
    // Every vendor offers this, and the kernels' local memory is laid out for it.
    group: 256,
    groups_per_unit: 8,
    share_grain: 16 * 256,
    check_grain: 256,
    tile_grain: 1,
    tiles_per_group: 1,
    cached_bytes: 0,
    warp: 32,
    waves: 4,
    most_turns: 8,
    mask_words: 256,
    short_list: [RANKS; 2],
    small_list: 1 << 14,
    sort_digit_bits: GPU_DIGIT_BITS,
    picked_list: [1, 128],
    lone_weights: 1 << 14,
    largest_bin: 16,
    longest_direct: 4 * FAN,
    longest_staged: 8 * FAN * FAN - 1,
    widest_running: 16,
    longest_ranked_list: 32,
    gradient_tile_bytes: GRAD_TILE_BYTES,
    accumulators_per_term: 8,
    near_accumulator_bytes: 1 << 20,
    narrow_row_bytes: 64,
    widest_accumulated_bytes: 384,
    picked_row_bytes: 64,
    column_advantage: 4,
    prefetched_bytes: 4096,
    most_accumulating_threads: 8,
    few_plan_rows: 1 << 15,
    marks_per_term: 16,
    counts_per_entry: 16,
    fewest_helpers: 8,
    logits_per_helper: 2048,
    widest_shifted: 256,
    fewest_shifted: 64,
    rolling_widths: 4,
    narrowest_skipped: 128,
    most_elements_that_may_slide: 1 << 21,
    most_elements_in_short_slots: 1 << 25,
    cover_for_sliding: FAN * 3 / 2,
};

/// From the CUDA programming guide: warps of 32, and 2,048 resident threads on a multiprocessor.
const NVIDIA: Figures = Figures { warp: 32, groups_per_unit: 2048 / 256, ..GPU };
/// From AMD's ISA guides: wavefronts of up to 64, and up to 40 of them on a compute unit.
const AMD: Figures = Figures { warp: 64, groups_per_unit: 40 * 64 / 256, ..GPU };
/// From Intel's GPU optimization guide: a compute unit is one vector engine, whose 7 or 8 threads
/// hold 16 or 32 work-items each.
const INTEL: Figures = Figures { warp: 16, groups_per_unit: 1, ..GPU };

const CPU: Figures = Figures {
    profile: Profile::Cpu,
    group: 1,
    groups_per_unit: 16,
    share_grain: 1 << 14,
    check_grain: 1 << 14,
    tile_grain: 1 << 14,
    // Tiles differ in cost, and PoCL hands them to its threads dozens at a time.
    tiles_per_group: 8,
    cached_bytes: 1 << 20,
    mask_words: 1024,
    short_list: [128, 8192],
    sort_digit_bits: DIGIT_BITS,
    picked_list: [4, 0],
    lone_weights: 0,
    largest_bin: 512,
    longest_direct: FAN * FAN - 1,
    gradient_tile_bytes: 256 << 10,
    ..GPU
};

const BUILT_IN: Figures = Figures { groups_per_unit: 8, tiles_per_group: 2, ..CPU };

struct Driver {
    /// `None` for any.
    kind: Option<DeviceKind>,
    /// Part of the platform's name.
    platform: &'static str,
    figures: &'static Figures,
    /// Known to be built on Clang, and to use host pointers without a copy at any alignment.
    native: bool,
    mends_fma: bool,
}

const ANY: Driver = Driver { kind: None, platform: "", figures: &GPU, native: false, mends_fma: false };
const ON_GPU: Driver = Driver { kind: Some(DeviceKind::Gpu), ..ANY };
const ON_CPU: Driver = Driver { kind: Some(DeviceKind::Cpu), figures: &CPU, ..ANY };

/// The first row that matches wins.
const TABLE: &[Driver] = &[
    Driver { platform: "built in", figures: &BUILT_IN, native: true, ..ON_CPU },
    Driver { platform: "Portable Computing Language", native: true, ..ON_CPU },
    Driver { platform: "Intel", native: true, ..ON_CPU },
    // Even on a CPU, Mesa compiles as for a GPU, and takes minutes over the cpu profile.
    Driver { platform: "rusticl", mends_fma: true, ..ANY },
    Driver { platform: "NVIDIA", figures: &NVIDIA, ..ON_GPU },
    Driver { platform: "CUDA", figures: &NVIDIA, ..ON_GPU },
    Driver { platform: "AMD", figures: &AMD, ..ON_GPU },
    Driver { platform: "Intel", figures: &INTEL, ..ON_GPU },
    ON_CPU,
];

#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub figures: &'static Figures,
    pub dialect: Dialect,
    /// How many groups it takes to keep the device busy and evenly loaded.
    pub busy_groups: i64,
    /// Outputs larger than this are written past the cache.
    pub(super) streaming_bytes: i64,
    /// Kernels may work directly on the caller's memory, if the driver really shares it.
    pub may_borrow: bool,
    pub paths: Forcing,
}

/// The size of output from which it pays to write past the cache.
fn streaming_bytes(device: &Description) -> i64 {
    if !device.processor.contains("Xeon") {
        // The other half is for the inputs.
        device.cache_bytes / 2
    } else if host_is_skylake() && device.compute_units <= 8 {
        // One such core fills memory half as fast again through the cache as past it, so streaming
        // pays only with enough cores to saturate the memory itself.
        i64::MAX
    } else {
        // A core of a later Xeon streams to memory faster than it writes to the last-level cache.
        device.cache_bytes / 8
    }
}

/// Device names do not tell: PoCL calls later Xeons Skylake too.
fn host_is_skylake() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512f") && !is_x86_feature_detected!("avx512vbmi");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

impl Tuning {
    pub fn new(device: &Description, forced: Option<Profile>) -> Self {
        let matches =
            |row: &&Driver| row.kind.is_none_or(|kind| kind == device.kind) && device.platform.contains(row.platform);
        let driver = TABLE.iter().find(matches).unwrap_or(&ANY);
        let figures = match forced.filter(|&profile| profile != driver.figures.profile) {
            Some(Profile::Gpu) => &GPU,
            Some(Profile::Cpu) => &CPU,
            None => driver.figures,
        };
        let is_gpu = figures.profile == Profile::Gpu;
        Self {
            figures,
            dialect: Dialect {
                narrowest: if is_gpu { device.smallest_sub_group } else { 0 },
                builtins: driver.native && !is_gpu,
                mends_fma: driver.mends_fma,
                converts_halves: device.is_embedded,
                ..Dialect::plain(figures.profile, 1 << device.max_group_size.clamp(1, figures.group).ilog2())
            },
            busy_groups: device.compute_units.max(1) * figures.groups_per_unit,
            streaming_bytes: streaming_bytes(device),
            may_borrow: driver.native && device.shares_host_memory,
            paths: Forcing::default(),
        }
    }

    pub fn for_units(self, compute_units: i64) -> Self {
        Self { busy_groups: compute_units * self.figures.groups_per_unit, ..self }
    }

    /// cpu: how many threads share a launch.
    pub fn threads(&self) -> i64 {
        self.busy_groups / self.figures.groups_per_unit
    }

    /// Of programs `in_three_sizes`, the variant with the largest vectors that `width` elements fill.
    pub fn filled_by(&self, programs: &'static [Program; 3], dtype: DType, mode: Mode, width: i64) -> Variant {
        let mut variants = programs.iter().rev().map(|program| self.variant(program, dtype, mode, true));
        variants.find(|variant| variant.lanes <= width.max(1)).expect("a variant for scalars")
    }

    pub fn is_gpu(&self) -> bool {
        self.figures.profile == Profile::Gpu
    }

    /// `wide` asks for vectors, where the program leaves that choice.
    #[inline(always)]
    pub fn variant(&self, program: &'static Program, dtype: DType, mode: Mode, wide: bool) -> Variant {
        program.variant(self.figures.profile, dtype, mode, wide)
    }

    /// The variant that computes in `work` on arrays with these `stored` codes. It has vectors if their
    /// lanes are `wide` enough; but a GPU's vectors take only arrays of one type.
    #[inline(always)]
    pub fn computing(
        &self,
        program: &'static Program,
        (work, mode): (DType, Mode),
        stored: &[u64],
        wide: impl Fn(&Variant) -> bool,
    ) -> Variant {
        let is_uniform = |dtype: &DType| stored.iter().all(|&code| code == 0 || code == dtype.stored().into());
        let halves = if work == DType::F32 { program.gpu_vector_types } else { &[] };
        let own = if self.is_gpu() { [work].iter().chain(halves).copied().find(is_uniform) } else { Some(work) };
        let vectors = own.map(|dtype| self.variant(program, dtype, mode, true));
        vectors.filter(wide).unwrap_or_else(|| self.variant(program, work, mode, false))
    }

    /// The variant of a program that has only one.
    #[inline(always)]
    pub fn only(&self, program: &'static Program) -> Variant {
        self.variant(program, program.types[0], program.modes[0], true)
    }

    /// The size of the stock of zeros: what the device fills in about the time of a launch.
    pub fn stock_words(&self) -> i64 {
        if self.is_gpu() { (512 * self.busy_groups).clamp(1 << 13, 1 << 19) } else { 0 }
    }

    /// The `TIER_*` of a job that goes through `bytes`, and `overwrites` them all.
    pub fn tier(&self, bytes: i64, overwrites: bool) -> i64 {
        match bytes {
            _ if overwrites && bytes > self.streaming_bytes => TIER_STREAMING,
            _ if bytes > self.figures.cached_bytes => TIER_MEMORY,
            _ => TIER_CACHE,
        }
    }

    #[cfg(test)]
    pub fn example(profile: Profile) -> Self {
        let device =
            Description { compute_units: 4, max_group_size: 1024, cache_bytes: 32 << 20, ..Description::default() };
        Self::new(&device, Some(profile))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tuning(kind: DeviceKind, platform: &str, max_group_size: i64) -> Tuning {
        let platform = platform.into();
        Tuning::new(
            &Description { kind, platform, max_group_size, shares_host_memory: true, ..Default::default() },
            None,
        )
    }

    #[test]
    fn only_known_cpu_runtimes_get_builtins_and_host_memory() {
        let native = |tuning: Tuning| (tuning.figures.profile, tuning.dialect.builtins, tuning.may_borrow);
        assert_eq!(native(tuning(DeviceKind::Cpu, "Intel(R) OpenCL", 8192)), (Profile::Cpu, true, true));
        assert_eq!(native(tuning(DeviceKind::Cpu, "Apple", 1)), (Profile::Cpu, false, false));
        assert_eq!(native(tuning(DeviceKind::Cpu, "rusticl", 32)), (Profile::Gpu, false, false));
        assert_eq!(native(tuning(DeviceKind::Gpu, "Intel(R) OpenCL", 512)), (Profile::Gpu, false, false));
    }

    #[test]
    fn a_group_is_a_power_of_two_that_the_device_allows() {
        assert_eq!([1024, 192, 1].map(|most| tuning(DeviceKind::Gpu, "", most).dialect.group), [256, 128, 1]);
    }
}
