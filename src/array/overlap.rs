//! Whether views share bytes. Bounds alone would call two column windows of a matrix overlapping,
//! so this solves for an actual common byte.

use std::ops::Range;

use smallvec::SmallVec;

use super::view::{Dims, Storage, View};

/// Steps, and how often each may be taken.
type Terms = SmallVec<[(i64, i64); 8]>;

/// Views so tangled that the search needs more steps than this count as overlapping.
const MOST_STEPS: u32 = 1 << 16;

/// An address space, and the addresses in it from the view's lowest byte to its highest.
#[inline(always)]
pub fn bounds(view: &View) -> Option<(usize, Range<i64>)> {
    let (space, start) = view.origin().filter(|_| !view.is_empty())?;
    let reach = if let Storage::Host(span) = view.storage { 0..span.len() as i64 } else { view.reach() };
    Some((space, start + reach.start..start + reach.end))
}

/// A distance at which all the views repeat: the row stride of a matrix that they are windows of.
pub fn period<'a>(views: impl Iterator<Item = &'a View<'a>>) -> i64 {
    let row_stride = |view: &View| {
        let largest = view.moving_axes().map(|(_, stride)| stride.abs()).max();
        largest.filter(|&stride| stride > view.dtype.size()).unwrap_or(0)
    };
    views.map(row_stride).fold(0, gcd).max(1)
}

/// Covers the view's addresses modulo `period`, given the `lowest`. It may wrap past the end.
pub fn fold(view: &View, lowest: i64, period: i64) -> Range<i64> {
    let within = view.moving_axes().filter(|(_, stride)| stride % period != 0);
    let length = within.fold(view.dtype.size(), |length, (extent, stride)| length + (extent - 1) * stride.abs());
    if length >= period { 0..period } else { lowest % period..lowest % period + length }
}

/// Whether both views name the same element at every position.
pub fn coincide(a: &View, b: &View) -> bool {
    let first = |view: &View| view.origin().map(|(space, start)| (space, start + view.offset));
    first(a) == first(b)
        && a.dtype.size() == b.dtype.size()
        && a.shape == b.shape
        && (0..a.rank()).all(|axis| a.shape[axis] == 1 || a.strides[axis] == b.strides[axis])
}

pub fn overlap(a: &View, b: &View) -> bool {
    match (bounds(a), bounds(b)) {
        (Some((here, first)), Some((there, second))) => {
            here == there
                && first.start < second.end
                && second.start < first.end
                && share_a_byte(a, b, second.end - 1 - first.start)
        }
        _ => false,
    }
}

/// Counts up from a's lowest byte and down from b's highest, which are `distance` apart.
fn share_a_byte(a: &View, b: &View, distance: i64) -> bool {
    let axes = a.moving_axes().chain(b.moving_axes());
    let mut terms: Terms = axes.map(|(extent, stride)| (stride.abs(), extent - 1)).collect();
    terms.push((1, a.dtype.size() + b.dtype.size() - 2));
    is_sum_of(terms, distance)
}

/// Whether two positions of the view are the same element.
#[inline(always)]
pub fn overlaps_itself(view: &View) -> bool {
    let nests = |inner: i64, (&extent, &stride): (&i64, &i64)| {
        (extent == 1 || stride > inner).then(|| inner + (extent - 1) * stride)
    };
    let is_row_major = view.shape.iter().zip(&view.strides).rev().try_fold(view.dtype.size() - 1, nests).is_some();
    !is_row_major && !view.is_empty() && has_twin_positions(view)
}

fn has_twin_positions(view: &View) -> bool {
    if view.moving_axes().count() < view.shape.iter().filter(|&&extent| extent > 1).count() {
        return true;
    }
    let mut axes: Dims = (0..view.rank() as i64).collect();
    axes.sort_by_key(|&axis| view.strides[axis as usize].abs());
    let term = |&axis: &i64| (view.strides[axis as usize].abs(), view.shape[axis as usize] - 1);
    // Two positions have a coarsest axis in which they differ, and the finer axes must undo that.
    let mut finer_reach = 0;
    axes.iter().map(term).enumerate().filter(|&(_, (_, most))| most > 0).any(|(rank, (stride, most))| {
        let undone = finer_reach >= stride && {
            let finer = axes[..rank].iter().map(term).map(|(stride, most)| (stride, 2 * most));
            is_sum_of(finer.chain([(stride, most - 1)]).collect(), finer_reach - stride)
        };
        finer_reach += stride * most;
        undone
    })
}

/// Whether `target` is a sum in which each (step, most) of `terms` counts 0 to `most` times.
fn is_sum_of(mut terms: Terms, target: i64) -> bool {
    terms.retain(|&mut (_, most)| most > 0);
    terms.sort_unstable_by(|a, b| b.cmp(a));
    terms.dedup_by(|next, kept| {
        next.0 == kept.0 && {
            kept.1 += next.1;
            true
        }
    });
    search(&terms, target, &mut { MOST_STEPS })
}

fn search(terms: &[(i64, i64)], target: i64, steps_left: &mut u32) -> bool {
    let Some((&(step, most), finer)) = terms.split_first() else { return target == 0 };
    // The finest term is usually the bytes of an element, which would spoil a common divisor.
    let slack = terms.last().filter(|last| last.0 == 1).map_or(0, |last| last.1);
    let divisor = terms.iter().filter(|term| term.0 > 1).fold(0, |divisor, term| gcd(divisor, term.0));
    if divisor > 0 && target % divisor > slack {
        return false;
    }
    let finer_reach: i64 = finer.iter().map(|(step, most)| step * most).sum();
    let fewest = ((target - finer_reach).max(0) + step - 1) / step;
    (fewest..=most.min(target / step)).any(|times| {
        *steps_left = steps_left.saturating_sub(1);
        *steps_left == 0 || search(finer, target - times * step, steps_left)
    })
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;
    use crate::kernel::dtype::DType;

    fn meet(a: &View, b: &View) -> bool {
        let distance = b.reach().end - 1 - a.reach().start;
        distance >= 0 && share_a_byte(a, b, distance)
    }

    fn bytes(view: &View) -> Vec<i64> {
        let axes = view.shape.iter().copied().zip(view.strides.iter().copied());
        axes.chain([(view.dtype.size(), 1)]).fold(vec![view.offset], |bytes, (extent, stride)| {
            bytes.iter().flat_map(|byte| (0..extent).map(move |i| byte + i * stride)).collect()
        })
    }

    fn any_view() -> impl Strategy<Value = View<'static>> {
        let axes = prop::collection::vec((1..5i64, -13..14i64), 0..4);
        (prop::sample::select(DType::WORDS), 0..20i64, axes).prop_map(|(dtype, offset, axes)| {
            let (shape, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
            View::example(dtype, offset, &shape, &strides)
        })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(4000))]

        #[test]
        fn agrees_with_listing_every_byte(a in any_view(), b in any_view()) {
            let of_a: HashSet<_> = bytes(&a).into_iter().collect();
            prop_assert_eq!(overlaps_itself(&a), of_a.len() < bytes(&a).len());
            prop_assert_eq!(meet(&a, &b), bytes(&b).iter().any(|byte| of_a.contains(byte)));
        }
    }

    #[test]
    fn huge_interleaved_views_are_told_apart() {
        let view = |offset, shape: &[i64], strides: &[i64]| View::example(DType::F32, offset, shape, strides);
        let window = |column| view(column, &[1 << 30, 625], &[1875, 1]);
        assert!(!meet(&window(0), &window(625)));
        assert!(meet(&window(0), &window(624)));
        assert!(!meet(&view(0, &[1 << 30], &[4]), &view(1, &[1 << 30], &[6])));
    }
}
