//! What `sample_logits` and `filter_logits` share: the checks of their arguments, and the launches that find the
//! tokens that each row keeps. docs/design/logits.md has the method.
//!
//! Usually that is one launch, with one work-group for each row. A GPU that has too few rows to fill it gives each
//! row many work-groups, called helpers, and then needs a launch for each pass over the rows.

use super::setting::{self, PerRow};
use crate::array::view::{Dims, View, dims};
use crate::error::{Error, Result, ensure, error};
use crate::kernel::declare::Pointer;
use crate::kernel::dtype::DType;
use crate::kernel::primitive::MOST_PICKED;
use crate::kernel::program::{Mode, Variant};
use crate::kernel::sample::{
    BAD_LOGIT, BAD_MIN_P, BAD_TEMPERATURE, BAD_TOP_K, BAD_TOP_P, DrawFromPicks, FINDINGS_WORDS, Filters, GreedyTokens,
    Help, LOGITS, LogitCut, Logits, ONLY_LOGITS, PAGE_WORDS, PickLogits, SampleLogits, Setting, Tokens, WITH_BITS,
    WITH_BOOLS,
};
use crate::kernel::shared::{Divisor, FAULT_GROUPS, Grid, Shares};
use crate::layout::grid::div_up;
use crate::layout::path::{Fit, Path};
use crate::layout::space::Space;
use crate::ops::primitive::select::as_lists;
use crate::ops::primitive::select::list_length;
use crate::runtime::call::Call;
use crate::runtime::fault::Position;

const ONE: u64 = 1f32.to_bits() as u64;

/// Each broadcasts to the batch.
#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    pub allowed: Option<&'a View<'a>>,
    pub temperature: Option<&'a View<'a>>,
    pub top_k: Option<&'a View<'a>>,
    pub top_p: Option<&'a View<'a>>,
    pub min_p: Option<&'a View<'a>>,
}

fn bad_row(Position { flat: row, .. }: Position, [flaw, value, column]: [i64; 3]) -> Error {
    let float = f32::from_bits(value as u32);
    let error = match flaw {
        BAD_TEMPERATURE => {
            error!(Value("temperature"), "temperature is {float:?} in row {row}; it must be finite and not negative")
        }
        BAD_TOP_K => {
            error!(Value("top_k"), "top_k is {value} in row {row}; it must be positive, or 0 or -1 to keep all")
        }
        BAD_TOP_P => error!(Value("top_p"), "top_p is {float:?} in row {row}; it must be from 0 to 1"),
        BAD_MIN_P => error!(Value("min_p"), "min_p is {float:?} in row {row}; it must be from 0 to 1"),
        BAD_LOGIT => {
            let logit = if value == 0 { "NaN" } else { "inf" };
            return error!(Value("logits"), "logit {column} in row {row} is {logit}").at([row, column]);
        }
        _ => error!(Value("logits"), "row {row} has nothing to draw: each of its logits is -inf or not allowed"),
    };
    error.at([row])
}

/// The arguments, checked.
pub struct Filtering<'a> {
    pub logits: View<'a>,
    pub batch: Dims,
    pub n: i64,
    allowed: View<'a>,
    holds: i64,
    settings: [PerRow<'a>; 4],
}

pub enum Goal<'a> {
    Tokens(Tokens<'a>),
    Cuts(Pointer<'a, LogitCut>),
}

impl<'a> Filtering<'a> {
    pub fn new(
        logits: &View<'a>,
        Settings { allowed, temperature, top_k, top_p, min_p }: Settings<'a>,
    ) -> Result<Self> {
        let logits = logits.as_floats()?.into_owned();
        let n = list_length(&logits)?;
        let batch = dims(&logits.shape[..logits.rank() - 1]);
        ensure!(
            n > 0 || batch.contains(&0),
            Value("logits"),
            "logits has no elements in a row, so there is nothing to draw"
        );
        let holds =
            allowed.map_or(ONLY_LOGITS, |allowed| if allowed.dtype.size() == 1 { WITH_BOOLS } else { WITH_BITS });
        let (each, kind) = if holds == WITH_BOOLS { (n, "booleans") } else { (div_up(n, 32), "words") };
        let own = allowed.map_or(each, |allowed| allowed.shape.last().copied().unwrap_or(0));
        let shape: Dims = batch.iter().copied().chain([own]).collect();
        let allowed = allowed.map_or(Ok(View::absent(&shape)), |allowed| {
            allowed.expect_type(&[DType::Bool, DType::U8, DType::I8, DType::I32, DType::U32])?;
            // A grammar's mask covers the vocabulary, and a model may pad its logits beyond that.
            let fits = own == each || holds == WITH_BITS && (1..each).contains(&own);
            ensure!(fits, Value("allowed"), "allowed has {own} {kind} in a row; {n} logits need {each}");
            allowed.as_type(allowed.dtype).broadcast_to(&shape)
        })?;
        let settings = [
            PerRow::of_floats(temperature, DType::F32, &batch, ONE)?,
            PerRow::new(top_k.map(View::as_indexes).transpose()?, &batch, 0)?,
            PerRow::of_floats(top_p, DType::F32, &batch, ONE)?,
            PerRow::of_floats(min_p, DType::F32, &batch, 0)?,
        ];
        Ok(Self { logits, batch, n, allowed, holds, settings })
    }

    pub fn rows(&self) -> i64 {
        self.batch.iter().product()
    }

    /// The logits come first.
    pub fn inputs(&self) -> [&View<'a>; 6] {
        let [temperature, top_k, top_p, min_p] = self.settings.each_ref().map(|each| &each.view);
        [&self.logits, &self.allowed, temperature, top_k, top_p, min_p]
    }

    pub fn variant(&self, call: &Call) -> Variant {
        call.tuning.variant(&LOGITS, self.logits.kernel_type(), Mode::PLAIN, true)
    }

    /// The space's first views are the logits and `allowed`.
    pub fn in_kernel<'s>(&self, space: &Space<'s>, grid: Grid) -> Logits<'s> {
        let allowed_words = self.allowed.shape[self.allowed.rank() - 1] as u32;
        Logits { grid, logits: space.operand(0), allowed: space.operand(1), holds: self.holds as u32, allowed_words }
    }

    /// Takes the `inputs` as the device sees them.
    pub fn search(&self, call: &mut Call, [logits, allowed, settings @ ..]: [&View; 6], goal: Goal) -> Result<()> {
        let lists = setting::as_lists(call, settings)?;
        let views = [logits, allowed].map(as_lists);
        let [temperature, top_k, top_p, min_p] = std::array::from_fn(|i| self.settings[i].in_kernel(&lists[i]));
        let filters = Filters { temperature, top_k, top_p, min_p };
        let space = Space::batched(&views.each_ref());
        let all = self.in_kernel(&space, Grid::of_elements(&space));
        let variant = self.variant(call);
        let rows = self.rows();
        let none = View::list_of(None);
        let unset = Setting { list: View::list_of(None), bits: 0 };
        let no_tokens =
            Tokens { seed: unset, start: unset, own_seeds: 0, stream: 0, first_row: 0, drawn: none, logprobs: none };
        let (tokens, stores_cuts, cuts) = match goal {
            Goal::Tokens(tokens) => (tokens, 0, Pointer::UNUSED),
            Goal::Cuts(cuts) => (no_tokens, 1, cuts),
        };
        let alone = Help {
            helpers: 0,
            groups_per_row: Divisor::new(1),
            keys: Pointer::UNUSED,
            positions: Pointer::UNUSED,
            most_picks: 0,
            pages: Pointer::UNUSED,
            findings: Pointer::UNUSED,
            most_passes: 0,
            passes: 0,
        };
        let gate = call.gate();
        let check = call.check(bad_row, 0)?;
        let shares = Shares::of_tasks(call.tuning, rows, self.n);
        let block = |help| SampleLogits { check, gate, rows: shares, all, filters, help, tokens, stores_cuts, cuts };
        let helpers = div_up(self.n, call.tuning.figures.logits_per_helper)
            .min(call.tuning.busy_groups.min(FAULT_GROUPS as i64) / rows);
        let fit = Fit::of(call.tuning.is_gpu() && helpers > 1, helpers >= call.tuning.figures.fewest_helpers);
        let (picks, most_passes) = self.most_needed(filters);
        let picks_suffice = call.tuning.is_gpu() && stores_cuts == 0 && most_passes == 0;
        let has_few_picks = picks_suffice && picks > 1 && picks <= call.group_size(&variant)?;
        let path = call.take(call.tuning.paths.first_of([
            (Path::GreedyLogits, Fit::when(picks_suffice && picks == 1)),
            (Path::PickedLogits, Fit::when(has_few_picks)),
        ]));
        let launch = |call: &Call, groups, job| match path {
            Path::GreedyLogits => call.launch_groups(&variant, groups, &GreedyTokens { job }),
            Path::PickedLogits => call.launch_groups(&variant, groups, &DrawFromPicks { job }),
            _ => call.launch_groups(&variant, groups, &job),
        };
        if !call.takes(Path::SharedLogitRows, fit) {
            return launch(call, shares.per_list(), block(alone));
        }

        // The helpers first pick the best of their stretches, and then store a pass in each launch.
        let keys = call.scratch(&[rows, helpers, picks], 8)?;
        let positions = call.scratch(&[rows, helpers, picks], 4)?;
        let pages = call.scratch(&[rows, most_passes, PAGE_WORDS], 8)?;
        let findings = call.scratch(&[rows, most_passes, FINDINGS_WORDS], 8)?;
        let help = Help {
            helpers,
            groups_per_row: Divisor::new(helpers),
            keys: keys.pointer(),
            positions: positions.pointer(),
            most_picks: helpers * picks,
            pages: pages.pointer(),
            findings: findings.pointer(),
            most_passes,
            passes: most_passes,
        };
        match path {
            Path::GreedyLogits => launch(call, rows * helpers, block(help)),
            _ => call.launch_groups(&variant, rows * helpers, &PickLogits { all, filters, help }),
        }?;
        (0..most_passes)
            .try_for_each(|passes| call.launch_groups(&variant, rows * helpers, &block(Help { passes, ..help })))?;
        launch(call, rows, block(Help { groups_per_row: alone.groups_per_row, ..help }))
    }

    /// The picks that a helper leaves, and the passes that nearly any row is done with.
    fn most_needed(&self, filters: Filters) -> (i64, i64) {
        let known = |setting: Setting| (setting.list.size == 0).then_some(setting.bits);
        let top_k =
            if known(filters.temperature) == Some(0) { Some(1) } else { known(filters.top_k).map(|k| k as i64) };
        match top_k {
            Some(k @ 1..=MOST_PICKED) if k < self.n => (k, 0),
            Some(0 | -1) if known(filters.top_p) == Some(ONE) => (1, 1),
            Some(_) => (1, 3),
            None => (MOST_PICKED, 3),
        }
    }
}
