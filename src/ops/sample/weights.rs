//! Checking weights, and surveying their scale.

use half::{bf16, f16};

use crate::array::view::View;
use crate::error::{Error, Result, ensure, error};
use crate::kernel::primitive::PositivesCheck;
use crate::kernel::program::{Mode, Variant};
use crate::kernel::sample::{CheckShortRows, SMALLEST_BIN, SurveyWeights, WEIGHTED};
use crate::kernel::shared::{Divisor, Region, Shares};
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::ops::primitive::select::{LIST_LIMIT, check_positives};
use crate::runtime::call::Call;
use crate::runtime::fault::Position;
use crate::runtime::zeros::Zeros;

pub fn variant(tuning: &Tuning, p: &View) -> Variant {
    tuning.variant(&WEIGHTED, p.dtype, Mode::PLAIN, true)
}

/// Checks weights, and gives them as (rows, n).
pub fn as_matrix<'a>(p: &View<'a>) -> Result<View<'a>> {
    let p = p.as_floats()?;
    p.expect_rank(1..=2, "(n,) or (rows, n)")?;
    let n = p.shape[p.rank() - 1];
    ensure!(n < LIST_LIMIT, Value("p"), "p has {n} weights in a row; the limit is 2^32 - 1");
    Ok(if p.rank() == 1 { p.with_axis(0, 1) } else { p.into_owned() })
}

pub fn bad_weight(position: Position, [bits, fraction_bits, _]: [i64; 3]) -> Error {
    let value = match fraction_bits {
        7 => bf16::from_bits(bits as u16).to_string(),
        10 => f16::from_bits(bits as u16).to_string(),
        23 => format!("{:?}", f32::from_bits(bits as u32)),
        _ => format!("{:?}", f64::from_bits(bits as u64)),
    };
    let row = position.flat.checked_div(position.row_length).map_or(String::new(), |row| format!(", in row {row},"));
    error!(Value("p"), "p{position}{row} is {value}; weights must be finite and not negative")
        .at(position.coordinates())
}

pub fn too_few_positives(row: Position, [positives, needed, _]: [i64; 3]) -> Error {
    let place = if row.row_length == 0 { "p".to_owned() } else { format!("row {} of p", row.flat) };
    match positives {
        0 => error!(Value("p"), "the weights in {place} are all zero"),
        _ => error!(
            Value,
            "only {positives} weights in {place} are positive, and drawing without replacement needs {needed}"
        ),
    }
}

/// Whether the rows are too short to be worth a survey each (short_rows.cl).
pub fn has_short_rows(p: &View) -> bool {
    p.shape[0] > 1 && p.shape[1] <= SMALLEST_BIN
}

/// For a kernel that stops the call at a bad weight. Messages name rows if `batched`. It fills
/// `surveys`, which start at zero.
pub fn surveying<'a, 'c: 'a>(
    call: &mut Call<'c>,
    p: &'a View,
    batched: bool,
    surveys: Option<Region<'a>>,
) -> Result<SurveyWeights<'a>> {
    let n = p.shape[1];
    let each = Shares::for_check(call.tuning, p.count()).each.max(call.tuning.figures.share_grain);
    Ok(SurveyWeights {
        check: call.check(bad_weight, if batched { n } else { 0 })?,
        keep: surveys.is_some().into(),
        shares: Shares::of_size(p.count(), each),
        n: Divisor::new(n),
        weights: Space::batched(&[p]).operand(0),
        surveys: surveys.unwrap_or(Region::UNUSED),
    })
}

pub fn positives_check<'a, 'c: 'a>(
    call: &mut Call<'c>,
    rows: i64,
    batched: bool,
    surveys: Region<'a>,
    needed: i64,
) -> Result<PositivesCheck<'a>> {
    let check = call.check(too_few_positives, batched.into())?;
    let shares = Shares::for_check(call.tuning, rows);
    Ok(PositivesCheck { check, shares, surveys, needed })
}

/// Stops the call unless each row of `p` has `needed` positive weights and no bad one.
pub fn check_weights(call: &mut Call, p: &View, batched: bool, needed: i64) -> Result<()> {
    let rows = p.shape[0];
    let variant = variant(call.tuning, p);
    let surveys = (!has_short_rows(p)).then(|| Zeros::new(call, rows)).transpose()?;
    let survey = surveying(call, p, batched, surveys.as_ref().map(Zeros::region))?;
    call.launch_groups(&variant, survey.shares.per_list(), &survey)?;
    let positives_check = positives_check(call, rows, batched, survey.surveys, needed)?;
    if surveys.is_some() {
        return check_positives(call, positives_check);
    }
    let checking = CheckShortRows {
        check: positives_check.check,
        shares: positives_check.shares,
        weights: survey.weights,
        n: p.shape[1],
        needed,
    };
    call.launch_groups(&variant, positives_check.shares.per_list(), &checking)
}
