//! Checking weights, and surveying their scale.

use half::{bf16, f16};

use crate::array::memory::Memory;
use crate::array::view::View;
use crate::error::{Error, Result, ensure, error};
use crate::kernel::declare::Pointer;
use crate::kernel::dtype::DType;
use crate::kernel::program::{Mode, Variant};
use crate::kernel::sample::{CheckPositives, CheckShortRows, SMALLEST_BIN, SurveyWeights, WEIGHTED};
use crate::kernel::shared::{Divisor, Shares};
use crate::layout::space::Space;
use crate::layout::tuning::Tuning;
use crate::ops::primitive::select::LIST_LIMIT;
use crate::runtime::call::Call;
use crate::runtime::fault::Position;

pub fn variant(tuning: &Tuning, p: &View) -> Variant {
    tuning.variant(&WEIGHTED, p.dtype, Mode::PLAIN, true)
}

/// Checks weights, and gives them as (rows, n).
pub fn as_matrix<'a>(p: &View<'a>) -> Result<View<'a>> {
    p.expect_type(DType::FLOATS)?;
    p.expect_rank(1..=2, "(n,) or (rows, n)")?;
    let n = p.shape[p.rank() - 1];
    ensure!(n < LIST_LIMIT, Value, "p has {n} weights in a row; the limit is 2^32 - 1");
    Ok(if p.rank() == 1 { p.with_axis(0, 1) } else { p.clone() })
}

fn bad_weight(position: Position, [bits, fraction_bits, _]: [i64; 3]) -> Error {
    let value = match fraction_bits {
        7 => bf16::from_bits(bits as u16).to_string(),
        10 => f16::from_bits(bits as u16).to_string(),
        23 => format!("{:?}", f32::from_bits(bits as u32)),
        _ => format!("{:?}", f64::from_bits(bits as u64)),
    };
    let row = position.flat.checked_div(position.row_length).map_or(String::new(), |row| format!(", in row {row},"));
    error!(Value, "p{position}{row} is {value}; weights must be finite and not negative")
}

fn too_few_positives(row: Position, [positives, needed, _]: [i64; 3]) -> Error {
    let place = if row.row_length == 0 { "p".to_owned() } else { format!("row {} of p", row.flat) };
    match positives {
        0 => error!(Value, "the weights in {place} are all zero"),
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

/// Stops the call unless each row of `p` has `needed` positive weights and no bad one. Messages name
/// rows if `batched`. Fills `surveys`, 8 bytes a row, which only short rows can do without.
pub fn survey(call: &mut Call, p: &View, batched: bool, needed: i64, surveys: Option<&Memory>) -> Result<()> {
    let (rows, n, variant) = (p.shape[0], p.shape[1], variant(call.tuning, p));
    surveys.map_or(Ok(()), |surveys| call.fill(surveys, rows, 0))?;
    let (check, shares) =
        (call.check(bad_weight, if batched { n } else { 0 })?, Shares::for_check(call.tuning, p.count()));
    let (weights, keep) = (Space::batched(&[p]).operand(0), surveys.is_some());
    let surveys = surveys.map_or(Pointer::UNUSED, Memory::pointer);
    let surveying = SurveyWeights { check, keep: keep.into(), shares, n: Divisor::new(n), weights, surveys };
    call.launch_groups(&variant, shares.per_list(), &surveying)?;
    let (check, shares) = (call.check(too_few_positives, batched.into())?, Shares::for_check(call.tuning, rows));
    match keep {
        true => call.launch_groups(&variant, shares.per_list(), &CheckPositives { check, shares, surveys, needed }),
        false => call.launch_groups(&variant, shares.per_list(), &CheckShortRows { check, shares, weights, n, needed }),
    }
}
