//! Runs the cases, and compares their digests with the known ones.

use std::sync::Arc;

use super::cases;
use super::fixture::with_fixture;
use crate::array::view::View;
use crate::error::{Result, ensure};
use crate::kernel::dtype::DType;
use crate::runtime::context::Context;

const TYPES: &[DType] = &[DType::F16, DType::BF16, DType::F32, DType::F64, DType::I32, DType::I64];

/// A line for each case: its digest for each of `TYPES`, then its name.
const ANSWERS: &str = include_str!("answers.txt");

/// Rows that are narrower than any vector, and rows that hold several. The layout changes no answer.
const LAYOUTS: [(&str, i64, bool); 3] = [("narrow", 3, false), ("wide", 40, false), ("wide", 40, true)];

fn digests(context: &Arc<Context>, dtype: DType, in_buffer: bool) -> Result<Vec<(String, String)>> {
    with_fixture(context, dtype, in_buffer, |fixture| {
        let mut found = Vec::new();
        for (rows, width, is_transposed) in LAYOUTS {
            fixture.is_transposed.set(is_transposed);
            cases::all(fixture, width, &mut |name, result| {
                found.push((format!("{name} on {rows} rows"), format!("{:08x}", fixture.digest(result)?)));
                fixture.clear();
                Ok(())
            })?;
        }
        Ok(found)
    })
}

fn divides(case: &str) -> bool {
    ["mean", "std", "var", "softmax", "logsumexp, gradient", "grad prod", "penalize"]
        .iter()
        .any(|part| case.contains(part))
}

pub fn self_test(context: &Arc<Context>, dtype: DType) -> Result<()> {
    View { dtype, ..View::named("the data") }.expect_type(TYPES)?;
    let column = TYPES.iter().take_while(|&&other| other != dtype).count();
    let known = |name: &str| {
        let mut lines = ANSWERS.lines().map(|line| line.splitn(TYPES.len() + 1, ' ').collect::<Vec<_>>());
        lines.find(|parts| parts.last() == Some(&name)).map(|parts| parts[column])
    };
    let has_two_devices = !Arc::ptr_eq(context.device_for(None)?, context.device()?);
    for in_buffer in [false, true].into_iter().filter(|&in_buffer| in_buffer || has_two_devices) {
        let device = &if in_buffer { context.device() } else { context.device_for(None) }?.description;
        let mut wrong = digests(context, dtype, in_buffer)?;
        wrong.retain(|(name, digest)| known(name) != Some(digest) && (device.rounds_division || !divides(name)));
        let names: Vec<_> = wrong.into_iter().map(|(name, _)| name).collect();
        ensure!(names.is_empty(), Runtime, "{} gives wrong {dtype} results for {}", device.name, names.join("; "));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_answers_are_those_of_the_default_device() {
        let context = Context::new(-1, false).unwrap();
        let by_type: Vec<_> = TYPES.iter().map(|&dtype| digests(&context, dtype, false).unwrap()).collect();
        let line = |(name, _): &(String, String)| {
            let digest = |found: &Vec<(String, String)>| {
                found.iter().find(|case| case.0 == *name).map_or("--------".into(), |case| case.1.clone())
            };
            format!("{} {name}\n", by_type.iter().map(digest).collect::<Vec<_>>().join(" "))
        };
        let missing: String = by_type[0].iter().map(line).filter(|line| !ANSWERS.contains(line)).collect();
        assert!(missing.is_empty(), "not in answers.txt:\n{missing}");
    }
}
