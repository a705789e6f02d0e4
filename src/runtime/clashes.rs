//! Which arrays of a call share memory with its outputs.

use std::ops::Range;

use smallvec::SmallVec;

use super::turns::Claim;
use crate::array::overlap::{bounds, coincide, fold, overlap, overlaps_itself, period};
use crate::array::view::View;
use crate::error::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Each element is read only to compute the output's element at the same position.
    ReadInStep,
    /// Only the rows that the call's last array names are read. Negative names may count from the end.
    ReadRows {
        wraps: bool,
    },
    /// Every element is overwritten.
    Write,
    /// Every element is read and overwritten.
    Modify,
    /// Some elements are modified. The others belong to someone else.
    Update,
    /// Only the rows that the call's last array names are modified.
    UpdateRows {
        wraps: bool,
    },
    /// A list, of which `Call::prefix` elements are overwritten.
    Prefix,
    /// Written even by a call that fails on its data.
    Report,
}

impl Access {
    /// Whether what the array holds must reach the device.
    pub fn reads(self) -> bool {
        !matches!(self, Self::Write | Self::Prefix | Self::Report)
    }

    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::ReadInStep | Self::ReadRows { .. })
    }
}

pub type Array<'a> = (&'a View<'a>, Access);

#[derive(Default)]
pub struct Clashes {
    /// What each array covers, and its number.
    covered: SmallVec<[(Claim, usize); 6]>,
    /// The inputs that overlap an output.
    pub inputs: Vec<usize>,
}

impl Clashes {
    /// Refuses outputs that overlap themselves or each other.
    pub fn find(&mut self, arrays: &[Array]) -> Result<()> {
        let covered = &mut self.covered;
        for (number, &(view, access)) in arrays.iter().enumerate() {
            let Some((space, addresses)) = bounds(view) else { continue };
            let writes = access.writes();
            covered.push((Claim { space, addresses, writes }, number));
            if writes {
                let name = view.name;
                let writable = view.memory().is_none_or(|memory| memory.writable);
                ensure!(
                    !overlaps_itself(view),
                    Value(name),
                    "{name} is written, but its strides make some of its elements overlap"
                );
                ensure!(writable, Value(name), "{name} is written, but its cl_mem is read-only");
            }
        }
        // Most calls have a few arrays, well apart.
        let mut rest = &covered[..];
        while let (false, [(claim, _), later @ ..]) = (covered.spilled(), rest)
            && !later.iter().any(|(other, _)| claim.excludes(other))
        {
            rest = later;
        }
        if rest.is_empty() { Ok(()) } else { self.search(arrays) }
    }

    #[inline(never)]
    fn search(&mut self, arrays: &[Array]) -> Result<()> {
        let Self { covered, inputs } = self;
        covered.sort_unstable_by_key(|(claim, _)| (claim.space, claim.addresses.start));
        let mut rest = &covered[..];
        while let Some(((first, _), later)) = rest.split_first() {
            let mut end = first.addresses.end;
            let touching = later.iter().take_while(|(next, _)| {
                let touches = next.space == first.space && next.addresses.start < end;
                end = end.max(next.addresses.end);
                touches
            });
            let chain;
            (chain, rest) = rest.split_at(1 + touching.count());
            if chain.len() > 1 && chain.iter().any(|(claim, _)| claim.writes) {
                search_chain(arrays, chain, inputs)?;
            }
        }
        inputs.sort_unstable();
        inputs.dedup();
        Ok(())
    }

    pub fn claims(&self) -> impl Iterator<Item = Claim> {
        self.covered.iter().map(|(claim, _)| claim.clone())
    }
}

/// The arrays of a chain have bounds that overlap. A plan may bring thousands of column windows of
/// one matrix, so they are folded onto one of its rows, where only neighbours need comparing.
fn search_chain(arrays: &[Array], chain: &[(Claim, usize)], inputs: &mut Vec<usize>) -> Result<()> {
    let period = period(chain.iter().map(|&(_, number)| arrays[number].0));
    let mut folded = SmallVec::<[(Range<i64>, usize); 6]>::new();
    for &(Claim { ref addresses, .. }, number) in chain {
        let bytes = fold(arrays[number].0, addresses.start, period);
        if bytes.end > period {
            folded.push((bytes.start - period..bytes.end - period, number));
        }
        folded.push((bytes, number));
    }
    folded.sort_unstable_by_key(|(bytes, _)| bytes.start);
    for (rank, (bytes, i)) in folded.iter().enumerate() {
        for (_, j) in folded[rank + 1..].iter().take_while(|(next, _)| next.start < bytes.end).filter(|(_, j)| j != i) {
            let (output, other) = if arrays[*i].1.writes() { (*i, *j) } else { (*j, *i) };
            let (out, out_access) = arrays[output];
            let (view, access) = arrays[other];
            let harmless = !out_access.writes() || access == Access::ReadInStep && coincide(view, out);
            if harmless || !overlap(view, out) {
                continue;
            }
            let first = out.name;
            let second = view.name;
            let [low, high] = [output.min(other), output.max(other)];
            ensure!(
                !access.writes() || first != second,
                Value,
                "matrices {low} and {high} of {first} overlap each other"
            );
            ensure!(!access.writes(), Value, "the outputs {first} and {second} overlap each other");
            inputs.push(other);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::array::view::Storage;
    use crate::backend::span::HostSpan;
    use crate::kernel::dtype::DType;

    proptest! {
        #![proptest_config(crate::testing::seeded(4000))]

        #[test]
        fn folding_misses_no_clash(windows in prop::collection::vec((0..60i64, 1..4i64, 1..5i64, 1..3i64, 1..3i64), 2..6)) {
            let memory = [0u16; 200];
            let window = |&(offset, rows, columns, row_step, step)| {
                let view = View::example(DType::U16, 0, &[rows, columns], &[10 * row_step, step]);
                let span = HostSpan::of(&memory).part(2 * offset as usize, view.reach().end as usize);
                View { storage: Storage::Host(span), ..view }
            };
            let views: Vec<_> = windows.iter().map(window).collect();
            let access = |number| if number == 0 { Access::Write } else { Access::Read };
            let arrays: Vec<_> = views.iter().enumerate().map(|(number, view)| (view, access(number))).collect();
            let wanted: Vec<_> = (1..views.len()).filter(|&number| overlap(&views[0], &views[number])).collect();
            let mut clashes = Clashes::default();
            clashes.find(&arrays).unwrap();
            prop_assert_eq!(clashes.inputs, wanted);
        }
    }
}
