//! Paths: the faster ways to run an operation on some of its inputs.
//!
//! Each operation has a general path, which takes every input. Every other path gives the same bits. The
//! operation says how well each of its paths fits a call, from shapes, types and tuning figures alone, and
//! `Forcing` picks one. `ROWCL_PATH` overrules that choice, for tests and for tuning.

/// Declares each path with the name that `ROWCL_PATH` knows it by.
macro_rules! paths {
    ($($(#[$doc:meta])* $path:ident = $name:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Path { $($(#[$doc])* $path,)+ }

        const NAMES: &[(Path, &str)] = &[$((Path::$path, $name)),+];
    };
}

paths! {
    General = "general",
    /// gpu: a copy, gather or where on arrays without gaps, whose addresses take 32 bits.
    DenseRows = "dense_rows",
    /// Scalars are stored in the order of their index, with no sort.
    ScatterInOrder = "scatter_in_order",
    /// cpu: a scatter or a reduction by id has an accumulator for each place, and needs no sort.
    Accumulators = "accumulators",
    /// cpu: the same for a plan with few rows, which keeps its index for this.
    PlanAccumulators = "plan_accumulators",
    /// cpu: a scan of groups, or a reduction that counts its terms, keeps a running state for each group, with no sort.
    RunningGroups = "running_groups",
    /// cpu: a scan of one column takes each span whole, with no stored nodes.
    ColumnScan = "column_scan",
    /// cpu: the best few of each group are kept in sorted lists, with no sort of the ids.
    RankedLists = "ranked_lists",
    /// gpu: a plan on one matrix that skips nothing gathers by its index, which it keeps for this.
    PlanIndex = "plan_index",
    /// gpu: a copy finds each row's last term with an atomic maximum, and no sort.
    ScatterMarks = "scatter_marks",
    /// gpu: a work-group shares out the blocks of its clusters, for sums of scalars into few places.
    ScatterColumn = "scatter_column",
    /// gpu: sums and extremes of spans or clusters, where rows are aligned vectors of one matrix.
    AlignedRuns = "aligned_runs",
    /// gpu: where duplicates abound, a work-item takes a row of the destination, and not a term.
    ScatterByKey = "scatter_by_key",
    /// gpu: a short loop adds aligned vectors.
    ScatterAligned = "scatter_aligned",
    /// A short list is sorted in one launch.
    ShortSort = "short_sort",
    /// gpu: a list of some thousands is sorted with a launch for each wide digit, and none that counts.
    SmallSort = "small_sort",
    /// gpu: spans get only the room for nodes that they need if they do not overlap. It saves memory, not time.
    ModestNodes = "modest_nodes",
    /// gpu: a work-group shares out the blocks of its spans, for sums and extremes of one dense column.
    ColumnStaged = "column_staged",
    /// cpu: each lane of a vector takes a block of one dense column.
    ColumnLanes = "column_lanes",
    /// cpu: where the order of the terms cannot matter, one dense column is read in whole vectors.
    ColumnAnyOrder = "column_any_order",
    /// cpu: sums and extremes of dense rows, in kernels that are built for their storage type.
    DenseSpans = "dense_spans",
    /// The gradient of a sum or a mean over spans that ascend is repeated along each span.
    RepeatGrad = "repeat_grad",
    /// cpu: the same for logsumexp, var and std of one dense column, a vector of rows at a time.
    ColumnGrad = "column_grad",
    /// The gradient over spans that ascend is found as that of groups is, with no blocks.
    OwnerGrad = "owner_grad",
    /// cpu: that gradient for a sum of dense rows, in the same kernels.
    DenseGrad = "dense_grad",
    /// cpu: the gradients of weights and scores, for dense rows and all their heads together.
    DenseDots = "dense_dots",
    /// cpu: a softmax of 4 to 7 features of f32.
    NarrowSoftmax = "narrow_softmax",
    /// All spans from one start grow a row at a time, and are not listed.
    RunningSpans = "running_spans",
    /// Running spans start at a large `min_width` from sliding nodes.
    SkippedWidths = "skipped_widths",
    /// cpu: all spans of one width are reduced as one span of a matrix whose rows overlap.
    ShiftedRows = "shifted_rows",
    /// cpu: `top_k` of short lists ranks its candidates by counting, in one launch.
    ShortLists = "short_lists",
    /// A few of the best keys are picked as a list is read, and the others are never stored.
    PickBest = "pick_best",
    /// Weighted draws from long spans that overlap use totals that all the spans share.
    SharedWeights = "shared_weights",
    /// gpu: one work-group checks, sums and draws from one row of weights, in one launch.
    OneLaunchDraw = "one_launch_draw",
    /// gpu: a draw that is known to be greedy only looks for the largest logit.
    GreedyLogits = "greedy_logits",
    /// gpu: a draw with a small top_k is made among the tokens that were picked, with no further pass.
    PickedLogits = "picked_logits",
    /// gpu: many work-groups share each long row of logits.
    SharedLogitRows = "shared_logit_rows",
}

/// How well a path suits a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// It cannot take these inputs.
    No,
    /// It can, but would be slower.
    Possible,
    Faster,
}

impl Fit {
    #[inline]
    pub fn of(is_possible: bool, is_faster: bool) -> Self {
        match (is_possible, is_faster) {
            (false, _) => Self::No,
            (true, false) => Self::Possible,
            (true, true) => Self::Faster,
        }
    }

    /// For a path that is faster wherever it is possible.
    #[inline]
    pub fn when(is_possible: bool) -> Self {
        Self::of(is_possible, true)
    }
}

impl Path {
    /// Its place in a set of paths.
    #[inline]
    pub fn bit(self) -> u64 {
        1 << self as u32
    }

    pub fn names_in(set: u64) -> impl Iterator<Item = &'static str> {
        NAMES.iter().filter(move |(path, _)| set & path.bit() != 0).map(|&(_, name)| name)
    }
}

const _: () = assert!(NAMES.len() <= u64::BITS as usize);

/// What `ROWCL_PATH` asks for, as two sets of paths.
#[derive(Clone, Copy, Debug, Default)]
pub struct Forcing {
    forced: u64,
    banned: u64,
}

impl Forcing {
    /// From a list with commas. A name forces that path wherever it is possible, and a name after a minus sign
    /// bans it. "general" bans all that are not forced.
    pub fn parse(list: &str) -> Option<Self> {
        let mut forcing = Self::default();
        for item in list.split(',') {
            let name = item.trim_start_matches('-');
            let &(path, _) = NAMES.iter().find(|known| known.1 == name)?;
            match (path, name == item) {
                (Path::General, true) => forcing.banned = u64::MAX,
                (Path::General, false) => return None,
                (_, true) => forcing.forced |= path.bit(),
                (_, false) => forcing.banned |= path.bit(),
            }
        }
        Some(forcing)
    }

    #[inline]
    pub fn allows(self, path: Path, fit: Fit) -> bool {
        match fit {
            Fit::No => false,
            Fit::Possible => self.forced & path.bit() != 0,
            Fit::Faster => (self.forced | !self.banned) & path.bit() != 0,
        }
    }

    /// The first of these that is allowed, or else the general path.
    #[inline]
    pub fn first_of<const N: usize>(self, paths: [(Path, Fit); N]) -> Path {
        paths.into_iter().find(|&(path, fit)| self.allows(path, fit)).map_or(Path::General, |(path, _)| path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_forces_and_bans_paths() {
        let paths = [(Path::ColumnLanes, Fit::No), (Path::ShortSort, Fit::Possible), (Path::DenseSpans, Fit::Faster)];
        let choice = |list| Forcing::parse(list).map(|forcing| forcing.first_of(paths));
        assert_eq!(Forcing::default().first_of(paths), Path::DenseSpans);
        assert_eq!(choice("column_lanes,short_sort"), Some(Path::ShortSort));
        assert_eq!(choice("general,dense_spans"), Some(Path::DenseSpans));
        assert_eq!(["general", "-dense_spans"].map(choice), [Some(Path::General); 2]);
        assert_eq!(["fast", "-general", ""].map(choice), [None; 3]);
    }
}
