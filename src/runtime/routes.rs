//! Decides how each array of a call reaches the device. `Placement` then does it.

use super::clashes::{Access, Array};
use super::named_rows::NamedRows;
use super::scalars::SLOT_BYTES;
use crate::array::overlap::coincide;
use crate::array::view::{Storage, View};
use crate::backend::span::HostSpan;
use crate::error::{Result, collect};
use crate::kernel::dtype::DType;

pub enum Route<'a> {
    /// Kernels reach it where it is.
    Stays,
    /// As the parameters of a launch, which needs no wait.
    Scalar(HostSpan<'a>),
    /// It lies in the loan of this number.
    Lent(usize),
    Copied(HostSpan<'a>, Access),
    /// Only these rows are copied.
    Rows(HostSpan<'a>, Vec<i64>),
    /// The index of those rows, with these elements in place of its own.
    Renumbered(HostSpan<'a>, Vec<u8>),
    /// It is the output of this number, of an operation in place, and travels once.
    Twin(usize),
}

pub struct Routes<'a> {
    pub each: Vec<Route<'a>>,
    /// Stretches of the caller's memory that the device works on.
    pub loans: Vec<HostSpan<'a>>,
}

/// What the device can do with host memory in this call.
pub struct Reach {
    /// Its kernels take host addresses.
    pub is_direct: bool,
    /// The largest stretch that it can borrow.
    pub most_lent_bytes: i64,
    pub waits: bool,
}

fn host_span<'a>(view: &View<'a>) -> Option<HostSpan<'a>> {
    if let Storage::Host(span) = view.storage { Some(span) } else { None }
}

fn is_small_scalar(&(view, access): &Array) -> bool {
    view.is_scalar && !access.writes() && view.dtype.size() <= SLOT_BYTES
}

/// Whether the array's memory is in use until the device is done.
pub fn needs_waiting(array: &Array) -> bool {
    host_span(array.0).is_some() && !is_small_scalar(array)
}

impl<'a> Routes<'a> {
    pub fn decide(arrays: &[Array<'a>], reach: Reach) -> Result<Self> {
        let plainest = |array: &Array<'a>| match host_span(array.0) {
            Some(span) if !reach.waits && is_small_scalar(array) => Route::Scalar(span),
            Some(span) if !reach.is_direct => Route::Copied(span, array.1),
            _ => Route::Stays,
        };
        let mut routes = Self { each: collect(arrays.iter().map(plainest))?, loans: Vec::new() };
        routes.lend(reach.most_lent_bytes);
        routes.pair_twins(arrays);
        routes.pick_rows(arrays).map(|()| routes)
    }

    fn copied(&self) -> Vec<(usize, HostSpan<'a>, Access)> {
        let copied = |(i, route): (usize, &Route<'a>)| match *route {
            Route::Copied(span, access) => Some((i, span, access)),
            _ => None,
        };
        self.each.iter().enumerate().filter_map(copied).collect()
    }

    /// OpenCL leaves buffers over overlapping host memory undefined, so such arrays share a loan.
    fn lend(&mut self, most_bytes: i64) {
        let mut spans = self.copied();
        spans.sort_unstable_by_key(|(_, span, _)| span.addresses().start);
        let mut rest = &spans[..];
        while let Some(&(_, mut whole, _)) = rest.first() {
            let joined = rest.iter().take_while(|(_, span, _)| {
                let touches = span.addresses().start < whole.addresses().end;
                if touches {
                    whole = whole.merged(*span);
                }
                touches
            });
            let members;
            (members, rest) = rest.split_at(joined.count());
            // A narrow window of a huge matrix may still fit as a copy.
            if whole.len() as i64 <= most_bytes {
                members.iter().for_each(|&(i, ..)| self.each[i] = Route::Lent(self.loans.len()));
                self.loans.push(whole);
            }
        }
    }

    fn pair_twins(&mut self, arrays: &[Array]) {
        let copied = self.copied();
        for &(input, ..) in copied.iter().filter(|(.., access)| *access == Access::ReadInStep) {
            let is_twin =
                |&&(i, _, access): &&(usize, _, Access)| access.writes() && coincide(arrays[input].0, arrays[i].0);
            let Some(&(output, span, access)) = copied.iter().find(is_twin) else { continue };
            self.each[input] = Route::Twin(output);
            self.each[output] = Route::Copied(span, if access == Access::Write { Access::Update } else { access });
        }
    }

    /// Where the call uses fewer rows of an array than it has, and the host can tell which.
    fn pick_rows(&mut self, arrays: &[Array<'a>]) -> Result<()> {
        for (i, span, access) in self.copied() {
            let (Access::ReadRows { wraps } | Access::UpdateRows { wraps }) = access else { continue };
            let table = arrays[i].0;
            let index = arrays[arrays.len() - 1].0;
            let is_legible = index.rank() == 1 && DType::INDEXES.contains(&index.dtype) && !index.is_swapped;
            let saves = index.count() < table.shape[0].min(1 << 31) && table.strides[0] != 0;
            if let Some(listed) = host_span(index).filter(|_| is_legible && saves && table.conversion.is_none()) {
                let NamedRows { rows, index } = NamedRows::find(index, listed, table.shape[0], wraps)?;
                self.each[i] = Route::Rows(span, rows);
                self.each[arrays.len() - 1] = Route::Renumbered(listed, index);
            } else if access.writes() {
                self.each[i] = Route::Copied(span, Access::Update);
            }
        }
        Ok(())
    }
}
